"""A text encoder that reads bytes, trained with the focal loss. This file is also the config.

scfa --config=examples/utterance_encoder_and_loss.py --config.data.root=calls.csv
"""

from collections.abc import Sequence

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array
from ml_collections import ConfigDict

from scfa_jax import Turn, extend
from scfa_jax.config import default_config


class ByteModule(extend.UtteranceModule):
    @nn.compact
    def __call__(self, rows: extend.Rows, turns: int, *, train: bool) -> extend.Utterances:
        width = self.settings.model.width
        embedded = nn.Embed(256, width)(rows.values)
        # A row holds several turns end to end, so a turn's first byte has no byte before it.
        continues = (rows.segment == jnp.roll(rows.segment, 1, axis=1)).at[:, 0].set(False)
        before = jnp.where(continues[..., None], jnp.roll(embedded, 1, axis=1), 0)
        pairs = nn.relu(nn.Dense(width)(jnp.concatenate([before, embedded], -1)))
        return extend.Utterances(
            encoding=self.max_by_turn(pairs, rows.turn, turns),
            original=self.mean_by_turn(embedded, rows.turn, turns),
            present=self.present(rows.turn, turns),
        )


class ByteEncoder(extend.Encoder):
    module = ByteModule

    def segments(self, turns: Sequence[Turn]) -> list[extend.Segment]:
        encoded = (np.frombuffer(turn.text.encode(), np.uint8) for turn in turns)
        return [extend.Segment(values, i) for i, values in enumerate(encoded) if len(values)]


def focal_loss(outputs: extend.Outputs, labels: Array, settings: extend.Settings) -> Array:
    """Each turn's cross-entropy, made smaller where the model is already right."""
    losses = extend.cross_entropy(outputs, labels, settings)
    return (1 - jnp.exp(-losses)) ** 2 * losses


def get_config() -> ConfigDict:
    config = default_config()
    config.code = __file__
    config.text.kind = "ByteEncoder"
    config.train.loss = "focal_loss"
    return config
