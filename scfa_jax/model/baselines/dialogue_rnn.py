"""DialogueRNN (Majumder et al. 2019), both ways and with attention. Listeners keep their state."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from scfa_jax.batch import Turns
from scfa_jax.model.attention import MatchingAttention, masked_softmax
from scfa_jax.model.baselines.directions import each_way, last_of
from scfa_jax.model.conversation_encoder import visible_turns
from scfa_jax.model.gru import gru_update
from scfa_jax.model.utterances import Utterances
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

        def step(states: Array, turn: tuple[Array, ...]) -> tuple[Array, None]:
            t, before, previous, own, query, to_global, to_party = turn
            g, q, e = states[0, previous], states[1, own], states[2, previous]
            context = masked_softmax(states[0, :-1] @ query, before) @ states[0, :-1]
            g = gru_update(to_global + q @ global_gru[0], g @ global_gru[1], g)
            q = gru_update(to_party + context @ party_gru[0], q @ party_gru[1], q)
            e = gru_update(emotion_bias + q @ emotion_gru[0], e @ emotion_gru[1], e)
            return states.at[:, t].set(jnp.stack([g, q, e])), None

        global_gru, party_gru, emotion_gru = map(tuple, kernels)
        turns = (
            jnp.arange(len(u)),
            earlier,
            last_of(earlier),
            last_of(earlier & same_speaker),
            nn.Dense(self.units, use_bias=False, name="query")(u),
            nn.Dense(gates, name="to_global")(u),
            nn.Dense(gates, name="to_party")(u),
        )
        states, _ = jax.lax.scan(step, jnp.zeros((3, len(u) + 1, self.units)), turns)
        return states[2, :-1]


class DialogueRNN(nn.Module):
    settings: ModelSettings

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
