"""The devices: how a batch is spread over them, and what is fast on them."""

import contextlib
import functools
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from scfa_jax.batch import Batch, batch_prefix
from scfa_jax.errors import UserError
from scfa_jax.runtime.allocator import keep_freed_memory
from scfa_jax.storage.cache import cache_folder

MOST_WORKERS = 8  # Each has its own scratch memory.


def shardings(devices: Sequence[jax.Device]) -> tuple[NamedSharding, Batch]:
    """The sharding of the weights, which every device holds whole, and that of a batch."""
    mesh = Mesh(devices, ("rows",))
    whole = NamedSharding(mesh, PartitionSpec())
    return whole, batch_prefix(turns=whole, rows=NamedSharding(mesh, PartitionSpec("rows")))


def start_devices(*, cpu_only: bool = False) -> None:
    """Starts the first of JAX_PLATFORMS by name, because JAX silently skips an absent GPU."""
    if cpu_only:
        jax.config.update("jax_platforms", "cpu")
    try:
        jax.devices((jax.config.values["jax_platforms"] or "").partition(",")[0] or None)
    except RuntimeError as error:
        raise UserError(f"JAX could not start its devices: {error}") from error


def tune_process(*, distributed: bool = False) -> None:
    """Sets up the compilation cache and the allocator. Only the command should call this."""
    # Only process 0 writes the cache. Without a shared folder it alone would skip compiling, and
    # other GPU hosts would wait for its share of the autotuning.
    if not (distributed or "JAX_COMPILATION_CACHE_DIR" in os.environ):
        # The cache only saves time, so a read-only home goes without it.
        with contextlib.suppress(OSError):
            if os.access(folder := cache_folder("compiled"), os.W_OK):
                jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    keep_freed_memory()
    logging.getLogger("absl").setLevel(logging.ERROR)


def refuse_forked_process() -> None:
    """Raises in a forked child, where JAX would hang because its threads are gone."""
    if _first_process() != os.getpid():
        raise UserError(
            "This process was forked from one that had loaded a Recognizer, and JAX cannot run in "
            "it. Load the model after the fork only, or use multiprocessing's 'spawn' method."
        )


@functools.cache
def _first_process() -> int:
    return os.getpid()


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def make_cores_devices() -> None:
    """Exposes each CPU core as a JAX device, if JAX has not started yet.

    Data parallelism is faster than XLA's threading for the CNN's many small operations.
    """
    is_set = jax.config.values["jax_num_cpu_devices"] > 0
    if not (is_set or "device_count" in os.environ.get("XLA_FLAGS", "")):
        with contextlib.suppress(RuntimeError):  # A user's own code may have started JAX.
            jax.config.update("jax_num_cpu_devices", _workers())


def scoring_devices() -> Sequence[jax.Device]:
    """All local accelerators, or one CPU device, where threads share the work instead."""
    return jax.local_devices()[: 1 if on_cpu() else None]


def map_in_parallel[Result](call: Callable[[Any], Result], jobs: Iterable[Any]) -> Iterator[Result]:
    """Runs `call` on each job, and yields the results in order as NumPy arrays.

    On the CPU each core takes a job. An accelerator runs one while the next is being sent.
    """
    workers, wait = (_workers(), jax.block_until_ready) if on_cpu() else (1, lambda result: result)
    with ThreadPoolExecutor(workers) as pool:
        yield from map(jax.device_get, pool.map(lambda job: wait(call(job)), jobs))


def _workers() -> int:
    import joblib  # Slow to import. It knows a container's quota, and a job's share of a node.

    return min(joblib.cpu_count(), MOST_WORKERS)
