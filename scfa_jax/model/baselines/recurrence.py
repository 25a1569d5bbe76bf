"""Reading conversations that lie end to end turn by turn, forwards and backwards."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from scfa_jax.model.gru import gru_update
from scfa_jax.runtime.scan import Multiply, scan_with_kernels


def last_of(mask: Bool[Array, "turns turns"]) -> Int[Array, " turns"]:
    """Each row's last true column, or -1."""
    return jnp.where(mask, jnp.arange(len(mask)), -1).max(1)


def each_way(
    reader: Callable[..., nn.Module],
    x: Float[Array, "turns width"],
    visible: Bool[Array, "turns turns"],
    *masks: Bool[Array, "turns turns"],
    causal: bool,
    width: int | None = None,
) -> Float[Array, "turns width"]:
    """Calls `reader(units)` with `x`, the turns before each one, and `masks`."""
    units = (width or x.shape[1]) // (1 if causal else 2)
    ahead = reader(units, name="ahead")(x, jnp.tril(visible, -1), *masks)
    if causal:
        return ahead
    visible, *flipped = map(jnp.flip, (visible, *masks))
    behind = reader(units, name="behind")(x[::-1], jnp.tril(visible, -1), *flipped)
    return jnp.hstack([ahead, behind[::-1]])


def read_in_order(
    update: Callable[[Array, Array, Array], Array],
    kernel: Float[Array, "units gates"],
    from_input: Float[Array, "turns gates"],
    earlier: Bool[Array, "turns turns"],
    states: int = 1,
) -> Float[Array, "turns units"]:
    """Runs `update(from_input, from_state, state)`, and returns the first of its `states`.

    The state starts from zero in each conversation, and passes over a turn that no other sees.
    """

    def step(multiply: Multiply, state: Array, turn: Any) -> tuple[Array, Array]:
        x, follows, is_seen = turn
        state = jnp.where(follows, state, 0)
        new = update(x, multiply(0, state[0]), state)
        return jnp.where(is_seen, new, state), new[0]

    turns = from_input, earlier.any(1), earlier.any(0)
    return scan_with_kernels(step, [kernel], jnp.zeros((states, len(kernel))), turns)


class GRU(nn.Module):
    units: int

    @nn.compact
    def __call__(
        self, x: Float[Array, "turns width"], earlier: Bool[Array, "turns turns"]
    ) -> Float[Array, "turns units"]:
        shape = self.units, 3 * self.units
        kernel = self.param("state_kernel", nn.initializers.lecun_normal(), shape)
        return read_in_order(gru_update, kernel, nn.Dense(shape[1], name="input")(x), earlier)


class LSTM(nn.Module):
    units: int

    @nn.compact
    def __call__(
        self, x: Float[Array, "turns width"], earlier: Bool[Array, "turns turns"]
    ) -> Float[Array, "turns units"]:
        shape = self.units, 4 * self.units
        kernel = self.param("state_kernel", nn.initializers.lecun_normal(), shape)
        return read_in_order(lstm_update, kernel, nn.Dense(shape[1], name="input")(x), earlier, 2)


def lstm_update(from_input: Array, from_state: Array, state: Array) -> Array:
    """The next output and cell, which `state` holds on its first axis."""
    write, forget, show, new = jnp.split(from_input + from_state, 4, -1)
    cell = nn.sigmoid(forget) * state[1] + nn.sigmoid(write) * jnp.tanh(new)
    return jnp.stack([nn.sigmoid(show) * jnp.tanh(cell), cell])
