"""Processes that each have one accelerator or one CPU core, and share out a list of jobs."""

import contextlib
import gc
import io
import logging
import multiprocessing
import multiprocessing.connection
import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from scfa_jax.errors import Stopped, UserError
from scfa_jax.runtime.allocator import will_use_cpu
from scfa_jax.runtime.stopping import stop_requests

BYTES_PER_CPU_WORKER = 4 * 2**30  # The paper's model peaks at about 3 GB on IEMOCAP.
# Chips, and not cores, are what a process can be given. Before TPU v4 a chip has two devices.
PROBE = (
    "import jax; found = jax.local_devices(); "
    "print(found[0].platform, len({str(getattr(each, 'coords', each.id)) for each in found}))"
)

Job = tuple[str, Callable[[], Any]]  # A name, and the work.


class Slot(NamedTuple):
    """The part of the machine that one worker has."""

    environment: dict[str, str]
    core: int | None = None

    @property
    def is_cpu(self) -> bool:
        return "JAX_NUM_CPU_DEVICES" in self.environment

    def claim(self) -> None:
        """Limits this process to the slot. JAX must not have started yet."""
        os.environ.update(self.environment)
        if self.core is not None:
            os.sched_setaffinity(0, {self.core})


def local_slots(count: int | None) -> list[Slot]:
    """So many slots, or one for each accelerator or core. They take the devices in turn."""
    platform, chips = "cpu", "0"
    if not will_use_cpu():
        # In another process, because one that has looked at a TPU keeps all others from using it.
        probe = subprocess.run([sys.executable, "-c", PROBE], capture_output=True, text=True)
        platform, chips = probe.stdout.split()[-2:] if probe.returncode == 0 else ("none", "1")
    slots = _cpu_slots() if platform == "cpu" else _accelerator_slots(platform, int(chips))
    if not count:
        return slots[: max(_memory() // BYTES_PER_CPU_WORKER, 1) if platform == "cpu" else None]
    if count > len(slots) and platform == "tpu":
        raise UserError(f"A TPU chip takes one process. Give --workers={len(slots)} or fewer.")
    sharing = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"} if count > len(slots) else {}
    chosen = (slots[i % len(slots)] for i in range(count))
    return [slot._replace(environment=slot.environment | sharing) for slot in chosen]


def _memory() -> int:
    """The machine's bytes of memory, or the lower limit of a container or a Slurm job."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    with contextlib.suppress(OSError, ValueError):  # With no limit, the file says "max".
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    limits.append(int(os.environ.get("SLURM_MEM_PER_NODE", 0)) * 2**20)
    return min(filter(None, limits))


def _cpu_slots() -> list[Slot]:
    import joblib  # Slow to import. It knows a container's quota, and a job's share of a node.

    cores = sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else []
    # Under a quota the cores are shared with other programs, so none is any worker's own.
    own: Sequence[int | None] = cores if len(cores) == joblib.cpu_count() else ()
    return [Slot({"JAX_NUM_CPU_DEVICES": "1"}, core) for core in own or [None] * joblib.cpu_count()]


def _accelerator_slots(platform: str, chips: int) -> list[Slot]:
    variable, others = "CUDA_VISIBLE_DEVICES", {}
    if platform == "tpu":
        variable = "TPU_VISIBLE_CHIPS"
        others = {"TPU_CHIPS_PER_PROCESS_BOUNDS": "1,1,1", "TPU_PROCESS_BOUNDS": "1,1,1"}
    names = os.environ[variable].split(",") if os.environ.get(variable) else map(str, range(chips))
    return [Slot({variable: name} | others) for name in names]


def run_in_workers(jobs: Sequence[Job], slots: Sequence[Slot]) -> None:
    """Runs each named job in one of the workers. After a fault, no further job starts.

    SIGTERM and Ctrl-C are passed on, so that each running job can save its state.
    """
    context = multiprocessing.get_context("spawn")
    taken, messages = context.Value("i", 0), context.SimpleQueue()
    workers = [
        context.Process(
            target=_work, args=(slot, gc.get_threshold(), pickle.dumps(jobs), taken, messages)
        )
        for slot in slots[: len(jobs)]
    ]
    faults: list[BaseException] = []
    with stop_requests() as requested:
        for worker in workers:
            worker.start()
        running, has_told = workers, False
        while running:
            multiprocessing.connection.wait([each.sentinel for each in running], timeout=0.1)
            running = [each for each in running if each.is_alive()]
            while not messages.empty():
                if isinstance(message := messages.get(), logging.LogRecord):
                    logging.getLogger(message.name).handle(message)
                else:
                    faults.append(message)
            if requested() or faults or any(each.exitcode for each in workers):
                taken.value = len(jobs)
            if requested() and not has_told:
                has_told = True
                for worker in running:
                    worker.terminate()
        if requested():
            raise Stopped(requested())
    if faults:
        raise faults[0]
    if codes := [each.exitcode for each in workers if each.exitcode]:
        raise UserError(
            f"A worker ended with status {codes[0]}. If memory ran out, give fewer --workers; "
            "the same command resumes the sweep."
        )


class _Forward(logging.Handler):
    """Sends a worker's log to its parent, with the name of the job before each line."""

    def __init__(self, messages: Any) -> None:
        super().__init__()
        self._messages, self.job = messages, ""

    def emit(self, record: logging.LogRecord) -> None:
        record.msg, record.args = f"{self.job}: {record.getMessage()}", None
        self._messages.put(record)


class _NoTerminal(io.TextIOWrapper):
    def isatty(self) -> bool:
        """Several workers' progress bars would write over one another."""
        return False


def _work(
    slot: Slot, thresholds: tuple[int, ...], pickled: bytes, taken: Any, messages: Any
) -> None:
    """The jobs come as bytes, because their imports must follow the claim of the slot."""
    slot.claim()
    from scfa_jax.runtime.devices import tune_process

    tune_process()
    gc.set_threshold(*thresholds)
    jobs: Sequence[Job] = pickle.loads(pickled)
    sys.stderr = _NoTerminal(os.fdopen(os.dup(2), "wb"), line_buffering=True)
    log = logging.getLogger("scfa_jax")
    log.handlers, log.propagate = [handler := _Forward(messages)], False
    log.setLevel(logging.INFO)
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    try:
        while True:
            with taken.get_lock():
                number, taken.value = taken.value, taken.value + 1
            if number >= len(jobs):
                return
            handler.job, job = jobs[number]
            job()
    except (UserError, OSError) as error:
        messages.put(UserError(f"{handler.job}: {error}"))
    except RuntimeError:  # The command tells from its text whether memory ran out.
        messages.put(RuntimeError(f"{handler.job}: {traceback.format_exc()}"))
    except (Stopped, KeyboardInterrupt) as stop:
        messages.put(stop)


def _stop_with_parent() -> None:
    """A worker whose parent was killed would otherwise keep its run locked."""
    if parent := multiprocessing.parent_process():
        parent.join()
        logging.disable()  # Nothing reads the log any more.
        os.kill(os.getpid(), signal.SIGTERM)
