"""BiERU (Li et al. 2022), in its local-context form. It is blind to who speaks."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from scfa_jax.batch import Turns
from scfa_jax.model.baselines.recurrence import LSTM, each_way, last_of
from scfa_jax.model.conversation_encoder import visible_turns
from scfa_jax.model.utterances import Utterances
from scfa_jax.settings import ModelSettings

RANK = 10
FILTERS = 50


class NeuralTensorBlock(nn.Module):
    """Each unit is relu(m'Tm + Wm), where its matrix T has a low rank beside its diagonal."""

    units: int

    @nn.compact
    def __call__(self, m: Float[Array, "turns features"]) -> Float[Array, "turns units"]:
        left, right = (
            nn.DenseGeneral((self.units, RANK), use_bias=False, name=name)(m)
            for name in ("left", "right")
        )
        diagonal = nn.Dense(self.units, use_bias=False, name="diagonal")(m * m)
        return nn.relu((left * right).mean(-1) + diagonal + nn.Dense(self.units, name="linear")(m))


class EmotionalRecurrentUnit(nn.Module):
    """Composes each turn with the one before, and reads the result with an LSTM and a CNN."""

    units: int

    @nn.compact
    def __call__(
        self, u: Float[Array, "turns width"], earlier: Bool[Array, "turns turns"]
    ) -> Float[Array, "turns features"]:
        u = nn.Dense(self.units, name="input")(u)
        previous = jnp.where(earlier.any(1, keepdims=True), u[last_of(earlier)], 0)
        p = NeuralTensorBlock(self.units, name="tensor")(jnp.hstack([previous, u]))
        # The convolution slides along the features. Each filter spans all of them but two.
        patches = jnp.stack([p[:, :-2], p[:, 1:-1], p[:, 2:]])
        local = nn.relu(nn.Dense(FILTERS, name="filters")(patches)).max(0)
        return jnp.hstack([LSTM(self.units, name="lstm")(p, earlier), local])


class BiERU(nn.Module):
    settings: ModelSettings
    is_recurrent = True

    @nn.compact
    def __call__(
        self, utterances: Utterances, turns: Turns, *, train: bool
    ) -> Float[Array, "turns width"]:
        causal = self.settings.causal
        dropout = nn.Dropout(self.settings.dropout, deterministic=not train)
        visible = visible_turns(turns, utterances.present, causal=causal)
        e = each_way(EmotionalRecurrentUnit, dropout(utterances.encoding), visible, causal=causal)
        return nn.Dense(self.settings.width, name="output")(dropout(e))
