"""The devices: how a batch is spread over them, and what is fast on them."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from scfa_jax.allocator import keep_freed_memory
from scfa_jax.batch import Batch, layout
from scfa_jax.cache import cache_folder
from scfa_jax.errors import UserError

MOST_WORKERS = 8  # Each has its own scratch memory.

Result = TypeVar("Result")


def shardings(devices: Sequence[jax.Device]) -> tuple[NamedSharding, Batch]:
    """Where the weights lie, and where a batch does."""
    mesh = Mesh(devices, ("rows",))
    whole = NamedSharding(mesh, PartitionSpec())
    return whole, layout(whole=whole, by_rows=NamedSharding(mesh, PartitionSpec("rows")))


def compute_dtype(precision: str) -> Any:
    low = _bfloat16_pays() if precision == "auto" else precision == "bfloat16"
    return jnp.bfloat16 if low else jnp.float32


def products_in(dtype: Any) -> contextlib.AbstractContextManager[None]:
    """Accelerators round the inputs of a float32 product unless they are told not to."""
    exact = dtype == jnp.float32
    return jax.default_matmul_precision("highest") if exact else contextlib.nullcontext()


def _bfloat16_pays() -> bool:
    device = jax.devices()[0]
    if device.platform == "cpu":
        features = Path("/proc/cpuinfo")
        return features.exists() and "bf16" in features.read_text()
    # NVIDIA's cards have it from Ampere on. Other accelerators give no such number.
    major = str(getattr(device, "compute_capability", "")).partition(".")[0]
    return not major.isdigit() or int(major) >= 8


def start_devices() -> None:
    """Asks by name for the first of JAX_PLATFORMS: JAX would skip an absent GPU in silence."""
    try:
        jax.devices(os.environ.get("JAX_PLATFORMS", "").partition(",")[0] or None)
    except RuntimeError as error:
        raise UserError(f"JAX could not start its devices: {error}") from error


def tune_process() -> None:
    """Process-wide settings, so for the command to choose and not for a library call."""
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        # The cache only saves time, so a read-only home goes without it.
        with contextlib.suppress(OSError):
            if os.access(folder := cache_folder("compiled"), os.W_OK):
                jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    keep_freed_memory()


def refuse_forked_process() -> None:
    """JAX's threads do not survive a fork, so a child of a process that used it would hang."""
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
    """Before JAX starts. Cores share a tile's small operations badly, and a step's rows well."""
    is_set = jax.config.values["jax_num_cpu_devices"] > 0
    if not (is_set or "device_count" in os.environ.get("XLA_FLAGS", "")):
        jax.config.update("jax_num_cpu_devices", _workers())


def scoring_devices() -> Sequence[jax.Device]:
    """On the CPU, threads share the work instead."""
    return jax.local_devices()[: 1 if on_cpu() else None]


def side_by_side(call: Callable[[Any], Result], jobs: Iterable[Any]) -> Iterator[Result]:
    """In order. Accelerators take one call at a time, while the next ones are being made."""
    workers, wait = (_workers(), jax.block_until_ready) if on_cpu() else (1, lambda result: result)
    with ThreadPoolExecutor(workers) as pool:
        yield from map(jax.device_get, pool.map(lambda job: wait(call(job)), jobs))


def _workers() -> int:
    import joblib  # Slow to import. It knows a container's quota, and a job's share of a node.

    return min(joblib.cpu_count(), MOST_WORKERS)
