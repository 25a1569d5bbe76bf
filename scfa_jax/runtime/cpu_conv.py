"""`convolve_and_pool` for the CPU, as matrix products over tiles that stay in the cache.

XLA's CPU convolution ignores bfloat16, its kernel gradient is slow, and its output goes through
main memory several times. Here the row is cut into strips that lie side by side on the last axis,
so every shift and pool moves whole vectors, and no product needs a transpose.
"""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

from scfa_jax.runtime.cpu_matmul import packed, unpacked
from scfa_jax.runtime.cpu_tiles import fastest_method
from scfa_jax.runtime.pooling import max_pool, unpool

LANES = 32


def to_lanes(x: Float[Array, "1 frames mels channels"], block: int) -> Array:
    """Cuts the row into strips of whole blocks, giving the axes "channels frames mels lanes".

    The row must end in padding, because its two ends become neighbours.
    """
    return x.reshape(math.gcd(x.shape[1] // block, LANES), -1, *x.shape[2:]).swapaxes(0, 3)


def from_lanes(x: Array) -> Float[Array, "1 frames mels channels"]:
    return x.swapaxes(0, 3).reshape(1, -1, x.shape[2], x.shape[0])


@functools.partial(jax.custom_vjp, nondiff_argnums=(3,))
def convolve_and_pool(
    x: Float[Array, "before frames mels lanes"],
    kernel: Float[Array, "3 3 before after"],
    real: Bool[Array, "1 frames 1 lanes"],
    dtype: Any,
) -> tuple[Float[Array, "after frames//2 mels//2 lanes"], Float[Array, "2 after"]]:
    return _forward(x, kernel, real, dtype)[0]


def _bordered(x: Array) -> Array:
    """Zeros beyond the mels, and the neighbouring strips' frames before and after."""
    x = jnp.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0)))
    x = x.at[:, 0].set(jnp.roll(x[:, -2], 1, -1))
    return x.at[:, -1].set(jnp.roll(x[:, 1], -1, -1))


def _tile(bordered: Array, tile: Array, frames: int) -> Array:
    return lax.dynamic_slice_in_dim(bordered, frames * tile, frames + 2, 1)


def _take(x: Array, tile: Array, frames: int) -> Array:
    return lax.dynamic_slice_in_dim(x, frames * tile, frames, 1)


def _put(x: Array, tile: Array, part: Array) -> Array:
    return lax.dynamic_update_slice_in_dim(x, part, part.shape[1] * tile, 1)


def _forward(x: Array, kernel: Array, real: Array, dtype: Any) -> tuple[Any, Any]:
    (_, frames, mels, lanes), after = x.shape, kernel.shape[-1]
    method = fastest_method(bordered := _bordered(packed(x, dtype)))
    weights, size = method.weights(packed(kernel, dtype)), method.frames
    real = real.astype(x.dtype)  # XLA makes no vector code of a mask of booleans.

    def step(tile: Array, results: Any) -> Any:
        moments, *arrays = results
        y = method.convolve(weights, _tile(bordered, tile, size))
        here = _take(real, tile, size)
        seen = (y * here).reshape(after, -1)
        parts = *max_pool(y, here), packed(y, dtype)
        moments += jnp.stack([seen.sum(1), (seen * seen).sum(1)]) / mels
        return moments, *(
            _put(whole, tile, part) for whole, part in zip(arrays, parts, strict=True)
        )

    half = after, frames // 2, mels // 2, lanes
    arrays = (half, x.dtype), (half, jnp.uint8), ((after, *x.shape[1:]), bordered.dtype)
    start = jnp.zeros((2, after)), *(lax.empty(*each) for each in arrays)
    moments, pooled, *kept = lax.fori_loop(0, frames // size, step, start)
    return (pooled, moments), (bordered, weights, real, *kept)


def _backward(dtype: Any, kept: Any, grads: Any) -> tuple[Array, Array, None]:
    (bordered, weights, real, corners, outputs), (dpooled, dmoments) = kept, grads
    method, (frames, mels) = fastest_method(bordered), outputs.shape[1:3]
    (dfirst, dsecond), size = dmoments[..., None, None, None] / mels, method.frames

    def output_gradient(tile: Any) -> Array:
        dy = unpool(_take(dpooled, tile, size // 2), _take(corners, tile, size // 2), mels)
        dy += dfirst + 2 * dsecond * unpacked(_take(outputs, tile, size))
        return packed(dy * _take(real, tile, size), dtype)

    def step(tile: Array, carried: Any) -> Any:
        # `dy` is made a step ahead. Fused with its reshape, its loop would divide for each index.
        dx, dweights, dy = carried
        dtile, change = method.gradients(weights, _tile(bordered, tile, size), dy)
        dx = lax.dynamic_update_slice_in_dim(dx, _tile(dx, tile, size) + dtile, size * tile, 1)
        return dx, dweights + change, output_gradient(tile + 1)

    start = jnp.zeros(bordered.shape), jnp.zeros(weights.shape), output_gradient(0)
    dx, dweights, _ = lax.fori_loop(0, frames // size, step, start)
    dx = dx.at[:, -2].add(jnp.roll(dx[:, 0], -1, -1))
    dx = dx.at[:, 1].add(jnp.roll(dx[:, -1], 1, -1))
    return dx[:, 1:-1, 1:-1], method.kernel_gradient(dweights), None


convolve_and_pool.defvjp(_forward, _backward)
