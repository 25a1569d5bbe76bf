"""The floating-point precision of matrix products."""

import contextlib
import functools
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp


def compute_dtype(precision: str) -> Any:
    low = _has_fast_bfloat16() if precision == "auto" else precision == "bfloat16"
    return jnp.bfloat16 if low else jnp.float32


def matmul_precision(dtype: Any) -> contextlib.AbstractContextManager[None]:
    """Keeps float32 products exact. By default, accelerators round their inputs."""
    exact = dtype == jnp.float32
    return jax.default_matmul_precision("highest") if exact else contextlib.nullcontext()


@functools.cache
def cpu_has_bfloat16() -> bool:
    features = Path("/proc/cpuinfo")
    return features.exists() and "bf16" in features.read_text()


def _has_fast_bfloat16() -> bool:
    device = jax.devices()[0]
    if device.platform == "cpu":
        return cpu_has_bfloat16()
    # NVIDIA's cards have it from Ampere on. Other accelerators give no such number.
    major = str(getattr(device, "compute_capability", "")).partition(".")[0]
    return not major.isdigit() or int(major) >= 8
