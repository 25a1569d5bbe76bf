"""The 3x3 convolution, with a faster form for bfloat16 on the CPU.

XLA's CPU convolution ignores bfloat16, and its kernel gradient is slow. Matrix products over
tiles that fit the cache have neither fault.
"""

import math

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from scfa_jax.products import bits, bits_product

TILE_FRAMES = 64


def convolve(
    x: Float[Array, "rows frames mels before"],
    kernel: Float[Array, "3 3 before after"],
    dtype: DTypeLike,
) -> Float[Array, "rows frames mels after"]:
    """Stride 1, zeros beyond the edges, products in `dtype`, and a float32 result."""

    def plain(x: Array, kernel: Array) -> Array:
        axes = ("NHWC", "HWIO", "NHWC")
        y = lax.conv_general_dilated(
            x.astype(dtype), kernel.astype(dtype), (1, 1), "SAME", dimension_numbers=axes
        )
        return y.astype(jnp.float32)

    if dtype != jnp.bfloat16:
        return plain(x, kernel)
    return lax.platform_dependent(x, kernel, cpu=_tiled, default=plain)


def _padded(x: Array) -> tuple[Array, Array]:
    """The bits of `x` inside a border of zeros, and the numbers of its tiles."""
    tiles = x.shape[0] * x.shape[1] // math.gcd(x.shape[1], TILE_FRAMES)
    return jnp.pad(bits(x), ((0, 0), (1, 1), (1, 1), (0, 0))), jnp.arange(tiles)


def _patches(padded: Array, tile: Array) -> Array:
    """A row for each cell of the tile, holding the cell's 3x3 neighbourhood."""
    _, frames, mels, channels = padded.shape
    length = math.gcd(frames - 2, TILE_FRAMES)
    row, start = divmod(tile * length, frames - 2)
    part = lax.dynamic_slice(padded, (row, start, 0, 0), (1, length + 2, mels, channels))[0]
    shifted = [part[i : i + length, j : j + mels - 2] for i in range(3) for j in range(3)]
    return jnp.concatenate(shifted, -1).reshape(-1, 9 * channels)


@jax.custom_vjp
def _tiled(x: Array, kernel: Array) -> Array:
    padded, tiles = _padded(x)
    matrix = bits(kernel).reshape(-1, kernel.shape[-1])
    y = lax.map(lambda tile: bits_product(_patches(padded, tile), matrix), tiles)
    return y.reshape(*x.shape[:-1], -1)


def _tiled_gradient(inputs: tuple[Array, Array], dy: Array) -> tuple[Array, Array]:
    x, kernel = inputs
    padded, tiles = _padded(x)
    # Transposed beforehand: the product is fast only with both operands row by row.
    dy_tiles = bits(dy).reshape(len(tiles), -1, dy.shape[-1]).swapaxes(1, 2)
    dkernel, _ = lax.scan(
        lambda total, part: (total + bits_product(part[0], _patches(padded, part[1])), None),
        jnp.zeros((dy.shape[-1], 9 * x.shape[-1])),
        (dy_tiles, tiles),
    )
    return _tiled(dy, kernel[::-1, ::-1].swapaxes(2, 3)), dkernel.T.reshape(kernel.shape)


_tiled.defvjp(lambda x, kernel: (_tiled(x, kernel), (x, kernel)), _tiled_gradient)
