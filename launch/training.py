"""From a job to a running trainer, and back again after each preemption."""

import sys
import time

from launch import workers
from launch.cloud import Cloud, Tpu
from launch.errors import CloudError, LaunchError, WorkerError

# Ended from outside, by SIGTERM or a reboot, or never begun. Any other end would come again.
INTERRUPTED = {"exit 143", "lost", "new"}
UNDER_WAY = {"running", "exit 0"}
WORKER_ATTEMPTS = 5


def say(message: str) -> None:
    print(f"[{time.strftime('%H:%M:%S')}] {message}", file=sys.stderr, flush=True)


def launch(cloud: Cloud, poll: float) -> None:
    """Does whatever is still needed for training to run."""
    tpu = _provide(cloud, poll)
    states = set(workers.states(cloud, tpu))
    if "running" in states:
        if states <= UNDER_WAY:
            say("Training is already running.")
            return
        workers.stop(cloud)  # The hosts of a slice can only start together.
    say("Installing, and looking for the TPU's chips.")
    workers.install(cloud)
    workers.copy_files(cloud, tpu)
    _heed_halt(cloud)
    workers.start(cloud, tpu)


def _provide(cloud: Cloud, poll: float) -> Tpu:
    name, tpu = cloud.job.machine.name, cloud.look()
    created, said = False, ""
    while not (tpu and tpu.ready):
        _heed_halt(cloud)
        if tpu and not tpu.dead:
            if tpu.state != said:
                say(f"Waiting: {name} is {(said := tpu.state)}.")
            time.sleep(0 if cloud.dry_run else poll)
        elif created:
            raise CloudError(f"{name} is {tpu.state if tpu else 'gone'} and was never ready.")
        else:
            if tpu:
                say(f"{name} is {tpu.state}: deleting it.")
                cloud.delete()
            say(f"Creating {name}.")
            cloud.create()
            created = True
        if cloud.dry_run:
            say("Shown for one host. On several, scfa also gets --distributed.")
            return Tpu("READY", workers=1)
        try:
            tpu = cloud.look()
        except CloudError as error:  # Giving up would leave a request that is billed once met.
            say(str(error))
            tpu = Tpu("out of reach", workers=0)
    return tpu


def _heed_halt(cloud: Cloud) -> None:
    if cloud.job.halt.exists() and not cloud.dry_run:
        raise LaunchError("Another command stopped this job.")


def confirm(cloud: Cloud, poll: float) -> None:
    """Most mistakes in scfa's arguments show in its first seconds, while the user is still here."""
    time.sleep(poll)
    if not (states := _states(cloud)):
        raise CloudError("The TPU was lost as training began. `resume` tries again.")
    if not states <= UNDER_WAY:
        workers.show_logs(cloud)
        raise WorkerError(_failure(states))
    say(f"Training has started; the run is in {cloud.job.workdir}")


def watch(cloud: Cloud, poll: float) -> None:
    """Returns when training has finished."""
    say("Watching. Ctrl-C leaves training running.")
    troubles, suspect = 0, False
    while True:
        time.sleep(poll)
        _heed_halt(cloud)
        try:
            states = _states(cloud)
            interrupted = not states or bool(states & INTERRUPTED)
            failed = not interrupted and not states <= UNDER_WAY
            if interrupted:
                say("Training was interrupted: resuming.")
                launch(cloud, poll)
            # A host that loses its peers fails before the cloud admits the preemption.
            elif states == {"exit 0"} or (failed and suspect):
                workers.show_logs(cloud)
                break
            troubles, suspect = 0, failed
        except (CloudError, WorkerError) as error:
            troubles = troubles + 1 if isinstance(error, WorkerError) else 0
            if troubles == WORKER_ATTEMPTS:
                raise
            say(f"{error} Trying again.")
    if failed:
        raise WorkerError(_failure(states))
    say(f"Training has finished; the run is in {cloud.job.workdir}")


def _states(cloud: Cloud) -> set[str]:
    """Empty if the TPU is not there to ask."""
    tpu = cloud.look()
    return set(workers.states(cloud, tpu)) if tpu and tpu.ready else set()


def _failure(states: set[str]) -> str:
    return f"Training failed ({', '.join(sorted(states))}); the end of its log is above."
