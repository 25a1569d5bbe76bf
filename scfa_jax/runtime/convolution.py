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
    return _pool_and_measure(y.astype(jnp.float32), real)


@jax.custom_vjp
def _pool_and_measure(y: Array, real: Array) -> tuple[Array, Array]:
    a, b, c, d = _corners(y)
    early, late = jnp.maximum(a, b), jnp.maximum(c, d)
    pooled = jnp.where(real[:, 1::2], jnp.maximum(early, late), early)
    by_frame = jnp.stack([y.mean(2), (y * y).mean(2)])
    return pooled, jnp.where(real[..., 0], by_frame, 0).sum((1, 2))


def _corners(y: Array) -> list[Array]:
    return [y[:, i::2, j : y.shape[2] // 2 * 2 : 2] for i in range(2) for j in range(2)]


def _forward(y: Array, real: Array) -> tuple[tuple[Array, Array], tuple[Array, Array, Array]]:
    pooled, moments = _pool_and_measure(y, real)
    return (pooled, moments), (y, real, pooled)


def _backward(kept: tuple[Array, Array, Array], grads: tuple[Array, Array]) -> tuple[Array, None]:
    (y, real, pooled), (dpooled, (dfirst, dsecond)) = kept, grads
    mels = y.shape[2]

    def spread(x: Array) -> Array:
        return jnp.pad(x.repeat(2, 1).repeat(2, 2), ((0, 0), (0, 0), (0, mels % 2), (0, 0)))

    # Equal maxima, as in digital silence, share the gradient.
    masked = jnp.where(real, y, jnp.nan)
    ties = sum((corner == pooled).astype(y.dtype) for corner in _corners(masked))
    dy = jnp.where(y == spread(pooled), spread(dpooled / jnp.maximum(ties, 1)), 0)
    return jnp.where(real, dy + (dfirst + 2 * dsecond * y) / mels, 0), None


_pool_and_measure.defvjp(_forward, _backward)
