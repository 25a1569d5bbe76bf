"""Two ways to convolve one tile of two frames with a 3x3 kernel, each with its gradient.

A tile comes with a border of one cell.
"""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from scfa_jax.runtime.cpu_matmul import packed_product

MANY_CHANNELS = 16

type Tile = Float[Array, "before 4 mels+2 lanes"]
type Output = Float[Array, "after 2 mels lanes"]


class Patches:
    """One product of the kernel with every cell's neighbourhood. Both may be `packed`."""

    SHIFTS = tuple(np.ndindex(3, 3))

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


class Winograd:
    """F(2x2, 3x3) of Lavin and Gray (2016): 16 products for four cells, where `Patches` has 36."""

    # The paper's G, B' and A'. A Kronecker product applies one to both frames and mels.
    KERNEL, INPUT, OUTPUT = (
        np.kron(each, each).astype(np.float32)
        for each in (
            np.array([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]]),
            np.array([[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]]),
            np.array([[1, 1, 1, 0], [0, 1, -1, -1]]),
        )
    )

    @classmethod
    def weights(cls, kernel: Array) -> Array:
        return jnp.einsum("ps,sba->pab", cls.KERNEL, kernel.reshape(9, *kernel.shape[2:]))

    @classmethod
    def kernel_gradient(cls, dweights: Array) -> Array:
        return jnp.einsum("ijp,pab->ijba", cls.KERNEL.T.reshape(3, 3, -1), dweights)

    @classmethod
    def convolve(cls, weights: Array, tile: Tile) -> Output:
        products = _product(weights, cls._transformed(tile))
        return _interleaved(_mixed(cls.OUTPUT, products), tile.shape[2] - 2)

    @classmethod
    def gradients(cls, weights: Array, tile: Tile, dy: Output) -> tuple[Tile, Array]:
        dproducts = jnp.stack(_mixed(cls.OUTPUT.T, _squares(dy, 2)))
        dsquares, mels = _mixed(cls.INPUT.T, _product(weights.mT, dproducts)), dy.shape[2]
        # Neighbouring squares share two mels.
        cells = [
            jnp.pad(dsquares[4 * i + j], ((0, 0), (0, 1), (0, 0)))
            + jnp.pad(dsquares[4 * i + j + 2], ((0, 0), (1, 0), (0, 0)))
            for i, j in np.ndindex(4, 2)
        ]
        dtile = _interleaved(cells, mels + 2)
        return dtile, _flat(dproducts) @ _flat(cls._transformed(tile)).mT

    @classmethod
    def _transformed(cls, tile: Tile) -> Array:
        return jnp.stack(_mixed(cls.INPUT, _squares(tile, 4)))


def fastest_method(x: Array) -> type[Patches | Winograd]:
    """Winograd's extra sums pay only where products are slow: in float32, over many channels."""
    return Winograd if x.dtype == jnp.float32 and len(x) >= MANY_CHANNELS else Patches


def _squares(x: Array, size: int) -> list[Array]:
    """Cuts a square at every second mel. For each cell of a square, its values in all of them."""
    x = jnp.pad(x, ((0, 0), (0, 0), (0, x.shape[2] % 2), (0, 0)))
    span = x.shape[2] - size + 2
    return [x[:, i, j : j + span - 1 : 2] for i, j in np.ndindex(size, size)]


def _flat(x: Array) -> Array:
    return x.reshape(*x.shape[:2], -1)


def _product(weights: Array, x: Array) -> Array:
    return (weights @ _flat(x)).reshape(*weights.shape[:2], *x.shape[2:])


def _interleaved(cells: Sequence[Array] | Array, mels: int) -> Array:
    """Joins each frame's even and odd mels, which follow one another in `cells`."""
    frames = [jnp.stack(pair, 2) for pair in zip(cells[::2], cells[1::2], strict=True)]
    joined = jnp.stack(frames, 1)
    return joined.reshape(*joined.shape[:2], -1, joined.shape[-1])[:, :, :mels]


def _mixed(matrix: np.ndarray, parts: Sequence[Array] | Array) -> list[Any]:
    """The rows of `matrix @ parts`, as sums that skip the matrix's zeros."""
    return [sum(factor * parts[i] for i, factor in enumerate(row) if factor) for row in matrix]
