"""IEIN (Lu et al. 2020): a BiGRU that rereads a conversation with the emotions it predicted."""

import flax.linen as nn
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float

from scfa_jax.batch import Turns
from scfa_jax.model.baselines.recurrence import GRU, each_way
from scfa_jax.model.conversation_encoder import visible_turns
from scfa_jax.model.utterances import Utterances
from scfa_jax.settings import ModelSettings

ITERATIONS = 3
EMBEDDING = 32  # The size of an emotion's vector.
AGREEMENT = 5.0  # The weight of the divergence between one iteration's prediction and the next's.


class ContextEncoder(nn.Module):
    settings: ModelSettings

    @nn.compact
    def __call__(
        self, x: Float[Array, "turns features"], visible: Bool[Array, "turns turns"]
    ) -> Float[Array, "turns width"]:
        return each_way(GRU, x, visible, causal=self.settings.causal, width=self.settings.width)


class IEIN(nn.Module):
    settings: ModelSettings
    emotions: int
    is_recurrent = True

    @nn.compact
    def __call__(
        self, utterances: Utterances, turns: Turns, *, train: bool
    ) -> Float[Array, "turns width"]:
        dropout = nn.Dropout(self.settings.dropout, deterministic=not train)
        visible = visible_turns(turns, utterances.present, causal=self.settings.causal)
        u, shape = dropout(utterances.encoding), (EMBEDDING, self.emotions)
        embeddings = self.param("logits_embeddings", nn.initializers.normal(1.0), shape)
        context = ContextEncoder(self.settings, name="context")
        classify = nn.Dense(self.emotions, name="logits")
        logits = nn.Dense(self.emotions, name="logits_alone")(u)
        self.sow("heads", "iteration", (logits, utterances.present))
        for iteration in range(ITERATIONS):
            h = context(jnp.hstack([u, nn.softmax(logits) @ embeddings.T]), visible)
            before, logits = nn.log_softmax(logits), classify(h)
            self.sow("heads", "iteration", (logits, utterances.present))
            if iteration:
                change = optax.losses.kl_divergence_with_log_targets(nn.log_softmax(logits), before)
                self.sow("penalties", "change", AGREEMENT * change * utterances.present)
        return dropout(h)
