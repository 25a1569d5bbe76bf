"""TRMSM (Li et al. 2020): a transformer under each of three masks, mixed by a learned softmax."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from scfa_jax.batch import Turns
from scfa_jax.model.conversation_encoder import (
    IntraModalLayer,
    attention_distances,
    positions_of,
    visible_turns,
)
from scfa_jax.model.utterances import Utterances
from scfa_jax.settings import ModelSettings


class TRMSM(nn.Module):
    settings: ModelSettings

    @nn.compact
    def __call__(
        self, utterances: Utterances, turns: Turns, *, train: bool
    ) -> Float[Array, "turns width"]:
        # With one mask and no original embeddings, SCFA's layer is a plain transformer's.
        plain = self.settings.model_copy(update={"speakers": False})
        x = nn.Dropout(plain.dropout)(utterances.encoding, not train) + positions_of(turns, plain)
        visible = visible_turns(turns, utterances.present, causal=plain.causal)
        same = turns.speaker[:, None] == turns.speaker
        distances, outputs = attention_distances(turns, plain), []
        for name, mask in {
            "all": visible,
            "intra": visible & same,
            "inter": visible & ~same,
        }.items():
            h = x
            for layer in range(plain.layers):
                block = IntraModalLayer(plain, name=f"{name}_{layer}")
                h = block(h, None, mask, same, distances, train=train)
            outputs.append(h)
        stacks = jnp.stack(outputs)
        return (nn.softmax(nn.Dense(1, use_bias=False, name="share")(stacks), 0) * stacks).sum(0)
