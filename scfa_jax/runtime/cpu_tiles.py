"""Two ways to convolve one tile of a few frames with a 3x3 kernel, each with its gradient.

A tile comes with a border of one cell.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from scfa_jax.runtime.cpu_matmul import packed_product

MANY_CHANNELS = 16

type Tile = Float[Array, "before frames+2 mels+2 lanes"]
type Output = Float[Array, "after frames mels lanes"]


class Patches:
    """One product of the kernel with every cell's neighbourhood. Both may be `packed`."""

    SHIFTS = tuple(np.ndindex(3, 3))
    frames = 2

    @staticmethod
    def weights(kernel: Array) -> Array:
        return kernel.reshape(-1, kernel.shape[-1])

    @staticmethod
    def kernel_gradient(dweights: Array) -> Array:
        return dweights.reshape(3, 3, -1, dweights.shape[-1])

    @classmethod
    def convolve(cls, weights: Array, tile: Tile) -> Output:
        y = packed_product(weights.T, cls._patches(tile))
        return y.reshape(len(y), 2, -1, tile.shape[-1])

    @classmethod
    def gradients(cls, weights: Array, tile: Tile, dy: Output) -> tuple[Tile, Array]:
        flat = dy.reshape(len(dy), -1)
        dpatches = packed_product(weights, flat).reshape(9, -1, *dy.shape[1:])
        dtile: Any = sum(
            jnp.pad(part, ((0, 0), (i, 2 - i), (j, 2 - j), (0, 0)))
            for part, (i, j) in zip(dpatches, cls.SHIFTS, strict=True)
        )
        return dtile, packed_product(cls._patches(tile), flat, "mk,nk->mn")

    @classmethod
    def _patches(cls, tile: Tile) -> Array:
        mels = tile.shape[2] - 2
        shifted = jnp.stack([tile[:, i : i + 2, j : j + mels] for i, j in cls.SHIFTS])
        return shifted.reshape(9 * len(tile), -1)


class Transforms(NamedTuple):
    """G, B' and A' of Lavin and Gray (2016), which convolve along one axis."""

    kernel: np.ndarray
    input: np.ndarray
    output: np.ndarray


# By the number of cells that they compute at once, from two more products than cells.
TRANSFORMS = {
    2: Transforms(
        np.array([[2, 0, 0], [1, 1, 1], [1, -1, 1], [0, 0, 2]]) / 2,
        np.array([[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]]),
        np.array([[1, 1, 1, 0], [0, 1, -1, -1]]),
    ),
    4: Transforms(
        np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24,
        np.array(
            [
                [4, 0, -5, 0, 1, 0],
                [0, -4, -4, 1, 1, 0],
                [0, 4, -4, -1, 1, 0],
                [0, -2, -1, 2, 1, 0],
                [0, 2, -1, -2, 1, 0],
                [0, 4, 0, -5, 0, 1],
            ]
        ),
        np.array(
            [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
        ),
    ),
}


class Winograd:
    """Winograd's method: 24 products for four frames by two mels, where `Patches` has 72."""

    def __init__(self, frames: int) -> None:
        self.frames, self._by_frame, self._by_mel = frames, TRANSFORMS[frames], TRANSFORMS[2]

    def weights(self, kernel: Array) -> Array:
        transforms = self._by_frame.kernel, self._by_mel.kernel
        return lax.optimization_barrier(jnp.einsum("pi,qj,ijba->qpab", *transforms, kernel))

    def kernel_gradient(self, dweights: Array) -> Array:
        return jnp.einsum("pi,qj,qpab->ijba", self._by_frame.kernel, self._by_mel.kernel, dweights)

    def convolve(self, weights: Array, tile: Tile) -> Output:
        products = _product(weights, _spread(self._by_frame.input, self._by_mel.input, tile))
        pairs = _mixed(self._by_mel.output, list(products), 3)
        return _gathered(self._by_frame.output, pairs, tile.shape[2] - 2)

    def gradients(self, weights: Array, tile: Tile, dy: Output) -> tuple[Tile, Array]:
        dproducts = _spread(self._by_frame.output.T, self._by_mel.output.T, dy)
        dspread = _product(weights.mT, dproducts)
        # Each pair of mels was read twice: with the pair after it, and with the pair before.
        parts = [
            jnp.pad(part, ((0, 0), (0, 0), edges, (0, 0)))
            for edges in ((0, 1), (1, 0))
            for part in dspread
        ]
        pairs = _mixed(np.hstack(np.split(self._by_mel.input.T, 2)), parts, 3)
        dtile = _gathered(self._by_frame.input.T, pairs, tile.shape[2])
        spread = _spread(self._by_frame.input, self._by_mel.input, tile)
        return dtile, _flat(dproducts) @ _flat(spread).mT


def fastest_method(x: Float[Array, "before frames+2 mels+2 lanes"]) -> Patches | Winograd:
    """Winograd's extra sums pay only where products are slow: in float32, over many channels."""
    if x.dtype == jnp.float32 and len(x) >= MANY_CHANNELS:
        return Winograd(math.gcd(x.shape[1] - 2, 4))
    return Patches()


def _spread(by_frame: np.ndarray, by_mel: np.ndarray, x: Array) -> Array:
    """Transforms the frames, and a few mels from every second one, onto two new first axes."""
    # XLA makes slow code of a loop that both cuts the tile out and transforms it.
    x = lax.optimization_barrier(jnp.pad(x, ((0, 0), (0, 0), (0, x.shape[2] % 2), (0, 0))))
    x, size = _mixed(by_frame, jnp.unstack(x, axis=1), 0), by_mel.shape[1]
    span = x.shape[2] - size + 1
    return _mixed(by_mel, [x[:, :, j : j + span : 2] for j in range(size)], 0)


def _gathered(by_frame: np.ndarray, pairs: Array, mels: int) -> Array:
    """Joins the pairs of mels, and transforms the first axis back into frames."""
    joined = pairs.reshape(*pairs.shape[:2], -1, pairs.shape[-1])[:, :, :mels]
    return _mixed(by_frame, list(joined), 1)


def _mixed(matrix: np.ndarray, parts: Sequence[Array], axis: int) -> Array:
    """`matrix @ parts` along a new axis, as one vector loop. XLA's product would be slower."""
    shape = -1, *[1] * (parts[0].ndim - axis)
    terms = zip(matrix.T.astype(np.float32), parts, strict=True)
    total = sum(column.reshape(shape) * jnp.expand_dims(part, axis) for column, part in terms)
    # Fused into the next transform, each sum would be computed several times.
    return lax.optimization_barrier(total)


def _flat(x: Array) -> Array:
    return lax.collapse(x, 3)


def _product(weights: Array, x: Array) -> Array:
    return (weights @ _flat(x)).reshape(*weights.shape[:3], *x.shape[3:])
