"""One step of a GRU, which the text encoder and DialogueRNN share."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array


def gru_update(from_input: Array, from_state: Array, h: Array) -> Array:
    """The next state, given the three gates' projections of the input and of the state `h`."""
    (xr, xz, xn), (hr, hz, hn) = jnp.split(from_input, 3, -1), jnp.split(from_state, 3, -1)
    reset, update = nn.sigmoid(xr + hr), nn.sigmoid(xz + hz)
    return (1 - update) * jnp.tanh(xn + reset * hn) + update * h
