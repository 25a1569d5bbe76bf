"""Matrix products of bfloat16 inputs with a float32 result, fast on every platform."""

import math

import jax
import jax.numpy as jnp
from jax import lax
from jax.experimental.layout import Layout, with_layout_constraint
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from scfa_jax.runtime.precision import cpu_has_bfloat16

BAND = 32


def packed(x: Array, dtype: DTypeLike = jnp.bfloat16) -> Array:
    """Rounds to bfloat16, held as integers: XLA's CPU code would move bfloat16 as float32.

    A CPU without bfloat16 gets the rounded values as float32, which it multiplies faster.
    """
    if dtype != jnp.bfloat16:
        return x
    bits = (x.view(jnp.uint32) + 0x8000) >> 16
    return bits.astype(jnp.uint16) if cpu_has_bfloat16() else (bits << 16).view(jnp.float32)


def unpacked(x: Array) -> Array:
    return (x.astype(jnp.uint32) << 16).view(jnp.float32) if x.dtype == jnp.uint16 else x


def packed_product(a: Array, b: Array, axes: str = "mk,kn->mn") -> Float[Array, "m n"]:
    a, b = (x.view(jnp.bfloat16) if x.dtype == jnp.uint16 else x for x in map(_row_major, (a, b)))
    return _row_major(jnp.einsum(axes, a, b, preferred_element_type=jnp.float32))


def _row_major(x: Array) -> Array:
    """Keeps XLA from folding a transpose into a product: its CPU kernel is then slow, or absent."""
    return with_layout_constraint(x, Layout((0, 1)))


def matmul(
    x: Float[Array, "... k"], w: Float[Array, "k n"], dtype: DTypeLike
) -> Float[Array, "... n"]:
    """Computes `x @ w` from inputs rounded to `dtype`, and its gradient likewise."""
    if dtype != jnp.bfloat16:
        return x @ w

    def plain(x: Array, w: Array) -> Array:
        return (x.astype(dtype) @ w.astype(dtype)).astype(jnp.float32)

    y = lax.platform_dependent(x.reshape(-1, len(w)), w, cpu=_cpu_product, default=plain)
    return y.reshape(*x.shape[:-1], -1)


@jax.custom_vjp
def _cpu_product(x: Array, w: Array) -> Array:
    return packed_product(packed(x), packed(w))


def _forward(x: Array, w: Array) -> tuple[Array, tuple[Array, Array]]:
    return _cpu_product(x, w), (packed(x), packed(w))


def _backward(kept: tuple[Array, Array], dy: Array) -> tuple[Array, Array]:
    x, w = kept
    return packed_product(packed(dy), w, "mk,nk->mn"), packed_product(_transpose(x), packed(dy))


def _transpose(x: Array) -> Array:
    """Transposes a band of rows at a time, as XLA's own loop misses the cache at every value."""
    rows = math.gcd(len(x), BAND)

    def copy(i: Array, result: Array) -> Array:
        band = lax.dynamic_slice_in_dim(x, i * rows, rows)
        return lax.dynamic_update_slice_in_dim(result, band.T, i * rows, 1)

    return lax.fori_loop(0, len(x) // rows, copy, lax.empty(x.shape[::-1], x.dtype))


_cpu_product.defvjp(_forward, _backward)
