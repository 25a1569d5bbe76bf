"""The commands, a function each."""

import os
import secrets
from argparse import Namespace
from collections import Counter
from datetime import datetime

from launch import training, workers
from launch.archives import pack_project
from launch.cloud import Cloud
from launch.errors import LaunchError, WorkerError
from launch.job import Job, Machine, check_job, default_runtime, find_job, is_remote
from launch.training import say


def start(options: Namespace) -> None:
    earlier = find_job(options.name)
    job = _new_job(options, mark=earlier.mark if earlier else secrets.token_hex(8))
    check_job(job)
    if earlier:
        _check_replaceable(Cloud(earlier, options.dry_run), job)
    cloud = Cloud(job, options.dry_run)
    cloud.look()  # A name that is someone else's should leave no record here.
    if not options.dry_run:
        job.folder.mkdir(parents=True, exist_ok=True)
        pack_project(job.snapshot)
        job.save()  # Before anything is created, so that `delete` can always find it.
    _train(cloud, options)


def _new_job(options: Namespace, mark: str) -> Job:
    machine = Machine(
        name=options.name,
        project=options.project,
        zone=options.zone,
        type=options.type,
        runtime=options.runtime or default_runtime(options.type),
        spot=options.spot,
        queued=options.queued,
        create_flags=options.create_flag,
    )
    copies = [
        # Path.resolve would rename a link to what it points at.
        source.rstrip("/") if is_remote(source) else os.path.abspath(os.path.expanduser(source))  # noqa: PTH100, PTH111
        for source in options.copy
    ]
    started = datetime.now().astimezone().isoformat()
    return Job(machine, mark, started, options.workdir, copies, options.arguments)


def _check_replaceable(earlier: Cloud, job: Job) -> None:
    name = job.machine.name
    if not (tpu := earlier.look()):
        return
    if earlier.job.machine != job.machine:
        raise LaunchError(f"{name} exists with other TPU settings. `delete` it first.")
    if tpu.ready and "running" in workers.states(earlier, tpu):
        raise LaunchError(f"{name} is training. `stop` it first, or start under another name.")


def resume(options: Namespace) -> None:
    _train(_open(options), options)


def _train(cloud: Cloud, options: Namespace) -> None:
    if not cloud.dry_run:
        cloud.job.halt.unlink(missing_ok=True)
    try:
        training.launch(cloud, options.poll)
        if not cloud.dry_run:
            (training.watch if options.watch else training.confirm)(cloud, options.poll)
    except WorkerError:
        _leave(cloud, options)
        raise
    _leave(cloud, options)


def _leave(cloud: Cloud, options: Namespace) -> None:
    if options.delete:
        _delete(cloud)
    else:
        _mention_bill(cloud)


def _mention_bill(cloud: Cloud) -> None:
    if not cloud.dry_run:
        say(f"The TPU is billed until: python3 -m launch delete {cloud.job.machine.name}")


def status(options: Namespace) -> None:
    cloud = _open(options)
    tpu = cloud.look()
    print(f"TPU: {tpu.state if tpu else 'none'}\nRun: {cloud.job.workdir}")
    if tpu and tpu.ready:
        states = Counter(workers.states(cloud, tpu))
        if not cloud.dry_run:
            print("Workers:", ", ".join(f"{state} ({n})" for state, n in states.items()))


def logs(options: Namespace) -> None:
    cloud = _open(options)
    if not ((tpu := cloud.look()) and tpu.ready):
        raise LaunchError(f"The log is on the TPU, which is {tpu.state if tpu else 'gone'}.")
    workers.show_logs(cloud, options.lines, worker=options.worker, follow=options.follow)


def stop(options: Namespace) -> None:
    cloud = _open(options)
    if _halt(cloud):
        _mention_bill(cloud)


def delete(options: Namespace) -> None:
    _delete(_open(options))


def _delete(cloud: Cloud) -> None:
    try:
        _halt(cloud)
    except WorkerError as error:  # A TPU that does not answer must still be deletable.
        say(f"{error} The run keeps its last regular save.")
    cloud.delete()
    if not cloud.dry_run:
        say(f"{cloud.job.machine.name} is gone. {cloud.job.workdir} is untouched.")


def _halt(cloud: Cloud) -> bool:
    """Has the trainer save and stop, and says whether there is a TPU."""
    if not cloud.dry_run:
        cloud.job.halt.touch()
    if (tpu := cloud.look()) and tpu.ready:
        workers.stop(cloud)
    return tpu is not None


def _open(options: Namespace) -> Cloud:
    if not (job := find_job(options.name)):
        raise LaunchError(f"No job named {options.name} was started from here.")
    return Cloud(job, options.dry_run)
