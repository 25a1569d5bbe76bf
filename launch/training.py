"""From a job to a running trainer, and back again after each preemption."""

import contextlib
import sys
import time
from collections.abc import Callable

from launch import workers
from launch.cloud import Cloud, Tpu, creation_error
from launch.errors import CloudError, NotOursError, WorkerError

# Ended from outside, by SIGTERM or a reboot, or never begun. Any other end would come again.
INTERRUPTED = {"exit 143", "lost", "new"}
UNDER_WAY = {"running", "exit 0"}
ATTEMPTS = 5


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
            state, cause = (tpu.state, tpu.cause) if tpu else ("gone", "")
            raise creation_error(f"{name} is {state} and was never ready.\n{cause}".strip())
        else:
            if tpu:
                say(f"{name} is {tpu.state}: deleting it.")
                remove(cloud, poll)
                _heed_halt(cloud)  # Deleting takes minutes.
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
        raise NotOursError("Another command stopped this job.")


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
    """Launches, and returns when training has finished."""
    _persist(cloud, poll, lambda: launch(cloud, poll))
    say("Watching. Ctrl-C leaves training running.")
    failed = False
    while True:
        time.sleep(poll)
        states, failed_before = _persist(cloud, poll, lambda: _states(cloud)), failed
        interrupted = not states or bool(states & INTERRUPTED)
        failed = not interrupted and not states <= UNDER_WAY
        if interrupted:
            say("Training was interrupted: resuming.")
            _persist(cloud, poll, lambda: launch(cloud, poll))
        # A host that loses its peers fails before the cloud admits the preemption.
        elif states == {"exit 0"} or (failed and failed_before):
            break
    with contextlib.suppress(WorkerError):  # The outcome stands, even if the TPU is lost now.
        workers.show_logs(cloud)
    if failed:
        raise WorkerError(_failure(states))
    say(f"Training has finished; the run is in {cloud.job.workdir}")


def _persist[Result](cloud: Cloud, poll: float, action: Callable[[], Result]) -> Result:
    """Tries without end while the cloud fails, but only a few times on a TPU that is billed."""
    troubles = 0
    while True:
        _heed_halt(cloud)
        try:
            return action()
        except (CloudError, WorkerError) as error:
            troubles = troubles + 1 if isinstance(error, WorkerError) else 0
            if troubles == ATTEMPTS:
                raise
            say(f"{error} Trying again.")
        time.sleep(poll)


def remove(cloud: Cloud, poll: float) -> None:
    """Deletes the TPU. One that is being provisioned cannot be, and is billed once it arrives."""
    troubles, said = 0, ""
    while True:
        try:
            if not (tpu := cloud.delete()):
                return
            if tpu.state != said:
                say(f"Waiting: {cloud.job.machine.name} cannot be deleted while {tpu.state}.")
            troubles, said = 0, tpu.state
        except CloudError as error:  # Also if its state changed between the look and the request.
            if (troubles := troubles + 1) == ATTEMPTS:
                raise
            say(f"{error} Trying again.")
        time.sleep(poll)


def _states(cloud: Cloud) -> set[str]:
    """Empty if the TPU is not there to ask."""
    tpu = cloud.look()
    return set(workers.states(cloud, tpu)) if tpu and tpu.ready else set()


def _failure(states: set[str]) -> str:
    return f"Training failed ({', '.join(sorted(states))}); the end of its log is above."
