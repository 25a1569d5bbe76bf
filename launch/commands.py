"""The commands, a function each."""

import contextlib
import os
import secrets
from argparse import Namespace
from collections import Counter
from datetime import datetime

from launch import training, workers
from launch.archives import pack_project
from launch.cloud import Cloud
from launch.errors import CloudError, LaunchError, NotOursError, WorkerError
from launch.job import Job, Machine, check_job, default_runtime, find_job, is_remote
from launch.ssh_key import check_ssh_key
from launch.training import say


def start(options: Namespace) -> None:
    earlier = find_job(options.name)
    job = _new_job(options, mark=earlier.mark if earlier else secrets.token_hex(8))
    check_job(job)
    _check_ssh(job)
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


def _check_ssh(job: Job) -> None:
    if job.machine.has_several_hosts:
        check_ssh_key()


def resume(options: Namespace) -> None:
    cloud = _open(options)
    _check_ssh(cloud.job)
    _train(cloud, options)


def _train(cloud: Cloud, options: Namespace) -> None:
    if not cloud.dry_run:
        cloud.job.halt.unlink(missing_ok=True)
    try:
        if options.watch and not cloud.dry_run:
            training.watch(cloud, options.poll)
        else:
            training.launch(cloud, options.poll)
            if not cloud.dry_run:
                training.confirm(cloud, options.poll)
    except NotOursError:
        raise
    except (LaunchError, OSError):
        try:
            _leave(cloud, options)
        except LaunchError as error:  # The first error is the one to end with.
            say(str(error))
        raise
    _leave(cloud, options)


def _leave(cloud: Cloud, options: Namespace) -> None:
    if options.delete:
        _delete(cloud, options.poll)
        return
    with contextlib.suppress(CloudError):
        if not cloud.look():
            return
    _mention_bill(cloud)


def _mention_bill(cloud: Cloud) -> None:
    if not cloud.dry_run:
        say(f"The TPU is billed until: python3 -m launch delete {cloud.job.machine.name}")


def status(options: Namespace) -> None:
    cloud = _open(options)
    tpu = cloud.look()
    print(f"TPU: {tpu.state if tpu else 'none'}\nRun: {cloud.job.workdir}")
    if tpu and tpu.cause:
        print(f"Cause: {tpu.cause}")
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
    _delete(_open(options), options.poll)


def _delete(cloud: Cloud, poll: float) -> None:
    try:
        _halt(cloud)
    except (
        CloudError,
        WorkerError,
    ) as error:  # A TPU that does not answer must still be deletable.
        say(f"{error} The run keeps its last regular save.")
    try:
        training.remove(cloud, poll)
    except CloudError:
        _mention_bill(cloud)
        raise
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
