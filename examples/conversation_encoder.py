"""A new conversation encoder, compared with SCFA in a sweep. This file is also the config.

scfa sweep --config=examples/conversation_encoder.py --config.data.root=calls.csv \\
  --variants=full,model.conversation=SpeakerMean --test=all --workdir=runs/speaker_mean
scfa predict --workdir=runs/speaker_mean/model.conversation=SpeakerMean/seed0 \\
  --code=examples/conversation_encoder.py --input=call.srt
"""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array
from ml_collections import ConfigDict

from scfa_jax.config import default_config
from scfa_jax.extend import ModelSettings, Turns, Utterances, visible_turns


class SpeakerMean(nn.Module):
    """Joins each turn's encoding with the mean of its speaker's turns."""

    settings: ModelSettings

    @nn.compact
    def __call__(self, utterances: Utterances, turns: Turns, *, train: bool) -> Array:
        # A step holds several conversations and some padding. This mask keeps them apart.
        visible = visible_turns(turns, utterances.present, causal=self.settings.causal)
        own = visible & (turns.speaker[:, None] == turns.speaker)
        mean = own @ utterances.encoding / jnp.maximum(own.sum(1, keepdims=True), 1)
        both = jnp.concatenate([utterances.encoding, mean], -1)
        both = nn.Dropout(self.settings.dropout)(both, deterministic=not train)
        return nn.Dense(self.settings.width)(both)


def get_config() -> ConfigDict:
    config = default_config()
    config.code = __file__
    return config
