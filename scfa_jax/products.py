"""Matrix products of bfloat16 inputs with a float32 result, fast on every platform."""

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import DTypeLike
from jaxtyping import Array, Float, UInt16


def bits(x: Array) -> UInt16[Array, "..."]:
    """As bfloat16. XLA's CPU code moves that type by way of float32, but integers as they are."""
    return x.astype(jnp.bfloat16).view(jnp.uint16)


def bits_product(a: UInt16[Array, "m k"], b: UInt16[Array, "k n"]) -> Float[Array, "m n"]:
    # XLA would fold transposes into the product, for which the CPU has a slow kernel or none.
    a, b = lax.optimization_barrier((a.view(jnp.bfloat16), b.view(jnp.bfloat16)))
    return lax.optimization_barrier(jnp.dot(a, b, preferred_element_type=jnp.float32))


def matmul(
    x: Float[Array, "... k"], w: Float[Array, "k n"], dtype: DTypeLike
) -> Float[Array, "... n"]:
    """The inputs are rounded to `dtype`, in the gradient's products too."""
    if dtype != jnp.bfloat16:
        return x @ w

    def plain(x: Array, w: Array) -> Array:
        return (x.astype(dtype) @ w.astype(dtype)).astype(jnp.float32)

    y = lax.platform_dependent(x.reshape(-1, len(w)), w, cpu=_row_by_row, default=plain)
    return y.reshape(*x.shape[:-1], -1)


@jax.custom_vjp
def _row_by_row(x: Array, w: Array) -> Array:
    return bits_product(bits(x), bits(w))


def _forward(x: Array, w: Array) -> tuple[Array, tuple[Array, Array]]:
    return _row_by_row(x, w), (bits(x), bits(w))


def _backward(kept: tuple[Array, Array], dy: Array) -> tuple[Array, Array]:
    x, w = kept
    return bits_product(bits(dy), w.T), bits_product(x.T, bits(dy))


_row_by_row.defvjp(_forward, _backward)
