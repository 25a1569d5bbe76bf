"""c-LSTM with attention (Poria et al. 2017): an LSTM over turns, blind to who speaks."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from scfa_jax.batch import Turns
from scfa_jax.model.attention import MatchingAttention
from scfa_jax.model.baselines.directions import each_way, last_of
from scfa_jax.model.conversation_encoder import visible_turns
from scfa_jax.model.utterances import Utterances
from scfa_jax.settings import ModelSettings


class LSTM(nn.Module):
    units: int

    @nn.compact
    def __call__(
        self, x: Float[Array, "turns width"], earlier: Bool[Array, "turns turns"]
    ) -> Float[Array, "turns units"]:
        shape = self.units, 4 * self.units
        state_kernel = self.param("state_kernel", nn.initializers.lecun_normal(), shape)

        def step(states: Array, turn: tuple[Array, Array, Array]) -> tuple[Array, None]:
            t, previous, from_input = turn
            h, cell = states[previous]
            write, forget, show, new = jnp.split(from_input + h @ state_kernel, 4)
            cell = nn.sigmoid(forget) * cell + nn.sigmoid(write) * jnp.tanh(new)
            return states.at[t].set(jnp.stack([nn.sigmoid(show) * jnp.tanh(cell), cell])), None

        turns = jnp.arange(len(x)), last_of(earlier), nn.Dense(shape[1], name="input")(x)
        states, _ = jax.lax.scan(step, jnp.zeros((len(x) + 1, 2, self.units)), turns)
        return states[:-1, 0]


class ContextLSTM(nn.Module):
    settings: ModelSettings

    @nn.compact
    def __call__(
        self, utterances: Utterances, turns: Turns, *, train: bool
    ) -> Float[Array, "turns width"]:
        width, causal = self.settings.width, self.settings.causal
        dropout = nn.Dropout(self.settings.dropout, deterministic=not train)
        visible = visible_turns(turns, utterances.present, causal=causal)
        h = dropout(each_way(LSTM, dropout(utterances.encoding), visible, causal=causal))
        context = MatchingAttention(name="attention")(h, visible)
        return jnp.tanh(nn.Dense(width, name="mix")(jnp.hstack([h, context])))
