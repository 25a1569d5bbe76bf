"""c-LSTM with attention (Poria et al. 2017): an LSTM over turns, blind to who speaks."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from scfa_jax.batch import Turns
from scfa_jax.model.attention import MatchingAttention
from scfa_jax.model.baselines.recurrence import LSTM, each_way
from scfa_jax.model.conversation_encoder import visible_turns
from scfa_jax.model.utterances import Utterances
from scfa_jax.settings import ModelSettings


class ContextLSTM(nn.Module):
    settings: ModelSettings
    is_recurrent = True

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
