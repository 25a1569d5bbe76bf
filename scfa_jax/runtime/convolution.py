"""The CNN's 3x3 convolution, fused with its max-pool and with the sums for its batch norm.

The convolution's output is the model's largest array. Automatic differentiation would keep several
more arrays of that size, and the gradient here keeps none.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float

from scfa_jax.runtime import cpu_conv
from scfa_jax.runtime.devices import on_cpu
from scfa_jax.runtime.pooling import max_pool, unpool


class Convolution(NamedTuple):
    """An implementation of `convolve_and_pool`, with the layout of the arrays that it works on."""

    convolve_and_pool: Callable[..., tuple[Array, Array]]
    channel_axis: int = 3
    to_layout: Callable[[Array, int], Array] = lambda x, block: x
    from_layout: Callable[[Array], Array] = lambda x: x


def fastest_convolution(rows: int) -> Convolution:
    """The CPU's own kernel takes one row. Several rows are there for `jit` to split by device."""
    if on_cpu() and rows == 1:
        return Convolution(cpu_conv.convolve_and_pool, 0, cpu_conv.to_lanes, cpu_conv.from_lanes)
    return Convolution(convolve_and_pool)


def convolve_and_pool(
    x: Float[Array, "rows frames mels before"],
    kernel: Float[Array, "3 3 before after"],
    real: Bool[Array, "rows frames 1 1"],
    dtype: DTypeLike,
) -> tuple[Float[Array, "rows frames//2 mels//2 after"], Float[Array, "2 after"]]:
    """The 2x2 maxima of real frames; and their sums of `y` and `y**2`, averaged over mels."""
    axes = ("NHWC", "HWIO", "NHWC")
    y = lax.conv_general_dilated(
        x.astype(dtype), kernel.astype(dtype), (1, 1), "SAME", dimension_numbers=axes
    )
    return _pool_and_measure(y, real)


@jax.custom_vjp
def _pool_and_measure(y: Array, real: Array) -> tuple[Array, Array]:
    return _forward(y, real)[0]


def _forward(y: Array, real: Array) -> tuple[tuple[Array, Array], tuple[Array, Array, Array]]:
    # The winning corner is kept, because XLA may hold `y` and its maxima at different precisions,
    # and the gradient could then not find the winner by comparing them.
    exact = y.astype(jnp.float32)
    pooled, corner = max_pool(exact, real)
    by_frame = jnp.stack([exact.mean(2), (exact * exact).mean(2)])
    return (pooled, jnp.where(real[..., 0], by_frame, 0).sum((1, 2))), (y, real, corner)


def _backward(kept: tuple[Array, Array, Array], grads: tuple[Array, Array]) -> tuple[Array, None]:
    (y, real, corner), (dpooled, (dfirst, dsecond)) = kept, grads
    dy = unpool(dpooled, corner, y.shape[2]) + (dfirst + 2 * dsecond * y) / y.shape[2]
    return jnp.where(real, dy, 0).astype(y.dtype), None


_pool_and_measure.defvjp(_forward, _backward)
