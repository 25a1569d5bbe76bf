"""Matrix products of bfloat16 inputs with a float32 result, fast on every platform."""

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental.layout import Layout, with_layout_constraint
from jax.typing import DTypeLike
from jaxtyping import Array, Float, UInt16


def bits(x: Array) -> UInt16[Array, "..."]:
    """As bfloat16. XLA's CPU code moves that type by way of float32, but integers as they are."""
    return x.astype(jnp.bfloat16).view(jnp.uint16)


def bits_product(a: UInt16[Array, "m k"], b: UInt16[Array, "k n"]) -> Float[Array, "m n"]:
    a, b = (_row_major(x).view(jnp.bfloat16) for x in (a, b))
    return _row_major(jnp.dot(a, b, preferred_element_type=jnp.float32))


def _row_major(x: Array) -> Array:
    """Keeps XLA from folding a transpose into a product: its CPU kernel is then slow, or absent."""
    return with_layout_constraint(x, Layout((0, 1)))


def matmul(
    x: Float[Array, "... k"], w: Float[Array, "k n"], dtype: DTypeLike
) -> Float[Array, "... n"]:
    """The inputs are rounded to `dtype`, in the gradient's products too."""
    if dtype != jnp.bfloat16:
        return x @ w

    def plain(x: Array, w: Array) -> Array:
        return (x.astype(dtype) @ w.astype(dtype)).astype(jnp.float32)

    y = lax.platform_dependent(x.reshape(-1, len(w)), w, cpu=_cpu_product, default=plain)
    return y.reshape(*x.shape[:-1], -1)


@jax.custom_vjp
def _cpu_product(x: Array, w: Array) -> Array:
    return bits_product(bits(x), bits(w))


def _forward(x: Array, w: Array) -> tuple[Array, tuple[Array, Array]]:
    return _cpu_product(x, w), (bits(x), bits(w))


def _backward(kept: tuple[Array, Array], dy: Array) -> tuple[Array, Array]:
    x, w = kept
    return bits_product(bits(dy), w.T), bits_product(x.T, bits(dy))


_cpu_product.defvjp(_forward, _backward)
