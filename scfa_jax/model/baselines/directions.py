"""Reading a step's conversations turn by turn, forwards and backwards."""

from collections.abc import Callable

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int


def last_of(mask: Bool[Array, "turns turns"]) -> Int[Array, " turns"]:
    """Each row's last true column, or -1: the row of zeros that ends an array of states."""
    return jnp.where(mask, jnp.arange(len(mask)), -1).max(1)


def each_way(
    reader: Callable[..., nn.Module],
    x: Float[Array, "turns width"],
    visible: Bool[Array, "turns turns"],
    *masks: Bool[Array, "turns turns"],
    causal: bool,
) -> Float[Array, "turns width"]:
    """Calls `reader(units)` with `x`, the turns before each one, and `masks`."""
    units = x.shape[1] // (1 if causal else 2)
    ahead = reader(units, name="ahead")(x, jnp.tril(visible, -1), *masks)
    if causal:
        return ahead
    visible, *flipped = map(jnp.flip, (visible, *masks))
    behind = reader(units, name="behind")(x[::-1], jnp.tril(visible, -1), *flipped)
    return jnp.hstack([ahead, behind[::-1]])
