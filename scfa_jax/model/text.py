"""Text encoding, eq. 1-3: word vectors and a BiGRU."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from scfa_jax.batch import PAD, Words
from scfa_jax.model.utterances import Utterances, max_by_turn, mean_by_turn, turns_present


def gru_update(from_input: Array, from_state: Array, h: Array) -> Array:
    (xr, xz, xn), (hr, hz, hn) = jnp.split(from_input, 3, -1), jnp.split(from_state, 3, -1)
    reset, update = nn.sigmoid(xr + hr), nn.sigmoid(xz + hz)
    return (1 - update) * jnp.tanh(xn + reset * hn) + update * h


class BiGRU(nn.Module):
    """Eq. 3 over rows that hold several turns: the state starts from zero at each turn's edge."""

    units: int

    @nn.compact
    def __call__(
        self, x: Float[Array, "rows words features"], turn: Int[Array, "rows words"]
    ) -> Float[Array, "rows words width"]:
        # Axis 0 of the weights is the direction: one scan runs both, which halves its steps.
        init, gates = nn.initializers.lecun_normal(batch_axis=0), 3 * self.units
        input_kernel = self.param("input_kernel", init, (2, x.shape[-1], gates))
        input_bias = self.param("input_bias", nn.initializers.zeros, (2, gates))
        state_kernel = self.param("state_kernel", init, (2, self.units, gates))
        state_bias = self.param("state_bias", nn.initializers.zeros, (2, 1, gates))

        def step(h: Array, inputs: tuple[Array, Array]) -> tuple[Array, Array]:
            from_input, continues = inputs
            h = jnp.where(continues[..., None], h, 0)
            h = gru_update(from_input, h @ state_kernel + state_bias, h)
            return h, h

        x, turn = x.swapaxes(0, 1), turn.T
        ahead, behind = (x @ input_kernel[way] + input_bias[way] for way in range(2))
        from_input = jnp.stack([ahead, behind[::-1]], 1)
        order = jnp.stack([turn, turn[::-1]], 1)
        start = jnp.zeros((2, x.shape[1], self.units))
        _, h = jax.lax.scan(step, start, (from_input, order == jnp.roll(order, 1, 0)))
        return jnp.concatenate([h[:, 0], h[::-1, 1]], -1).swapaxes(0, 1)


class TextEncoder(nn.Module):
    width: int
    vocabulary_size: int
    dropout: float
    axis_name: str | None = None

    @nn.compact
    def __call__(self, words: Words, turns: int, *, train: bool) -> Utterances:
        vectors: Array | None = self.get_variable("constants", "vectors")
        if vectors is None:
            shape = (self.vocabulary_size, self.width)
            vectors = self.param("vectors", nn.initializers.normal(0.3), shape)
        embedded = jnp.where((words.turn != PAD)[..., None], jnp.take(vectors, words.ids, 0), 0)
        embedded = nn.Dropout(self.dropout, rng_collection="rows")(embedded, not train)
        states = BiGRU(self.width // 2, name="bigru")(embedded, words.turn)
        by_turn = (words.turn, turns, self.axis_name)
        return Utterances(
            encoding=max_by_turn(states, *by_turn),
            original=mean_by_turn(embedded, *by_turn),
            present=turns_present(*by_turn),
        )
