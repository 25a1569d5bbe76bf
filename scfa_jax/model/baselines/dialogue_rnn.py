"""DialogueRNN (Majumder et al. 2019), both ways and with attention. Listeners keep their state."""

from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from scfa_jax.batch import Turns
from scfa_jax.model.attention import MatchingAttention, masked_softmax
from scfa_jax.model.baselines.recurrence import each_way, last_of, read_in_order
from scfa_jax.model.conversation_encoder import visible_turns
from scfa_jax.model.gru import gru_update
from scfa_jax.model.utterances import Utterances
from scfa_jax.runtime.scan import Multiply, scan_with_kernels
from scfa_jax.settings import ModelSettings


class ThreeGRUs(nn.Module):
    """A speaker's state is the one that their last turn left, so there may be any number."""

    units: int

    @nn.compact
    def __call__(
        self,
        u: Float[Array, "turns width"],
        earlier: Bool[Array, "turns turns"],
        same_speaker: Bool[Array, "turns turns"],
    ) -> Float[Array, "turns units"]:
        gates = 3 * self.units
        # The global, party and emotion GRUs, each with a kernel for its input and for its state.
        init = nn.initializers.lecun_normal(batch_axis=(0, 1))
        kernels = self.param("kernels", init, (3, 2, self.units, gates))
        emotion_bias = self.param("emotion_bias", nn.initializers.zeros, (gates,))

        def step(multiply: Multiply, states: Any, turn: Any) -> tuple[Any, Array]:
            (history, parties), (t, before, previous, party, follows, is_seen, *given) = (
                states,
                turn,
            )
            query, to_global, to_party = given
            g, q = (
                jnp.where(previous < 0, 0, history[previous]),
                jnp.where(follows, parties[party], 0),
            )
            context = masked_softmax(history @ query, before) @ history
            g = gru_update(to_global + multiply(0, q), multiply(1, g), g)
            new = gru_update(to_party + multiply(2, context), multiply(3, q), q)
            return (history.at[t].set(g), parties.at[party].set(jnp.where(is_seen, new, q))), new

        t, own = jnp.arange(len(u)), earlier & same_speaker
        party = jnp.where(own.any(1), own.argmax(1), t)  # A speaker's first turn stands for them.
        turns = (
            *(t, earlier, last_of(earlier), party, own.any(1), own.any(0)),
            nn.Dense(self.units, use_bias=False, name="query")(u),
            nn.Dense(gates, name="to_global")(u),
            nn.Dense(gates, name="to_party")(u),
        )
        start = (jnp.zeros((len(u), self.units)),) * 2
        q = scan_with_kernels(step, [*kernels[0], *kernels[1]], start, turns)
        # The emotion GRU feeds nothing back, so it runs afterwards.
        return read_in_order(gru_update, kernels[2, 1], emotion_bias + q @ kernels[2, 0], earlier)


class DialogueRNN(nn.Module):
    settings: ModelSettings
    is_recurrent = True

    @nn.compact
    def __call__(
        self, utterances: Utterances, turns: Turns, *, train: bool
    ) -> Float[Array, "turns width"]:
        causal = self.settings.causal
        dropout = nn.Dropout(self.settings.dropout, deterministic=not train)
        visible = visible_turns(turns, utterances.present, causal=causal)
        same_speaker = turns.speaker[:, None] == turns.speaker
        e = each_way(ThreeGRUs, dropout(utterances.encoding), visible, same_speaker, causal=causal)
        return MatchingAttention(name="attention")(dropout(e), visible)
