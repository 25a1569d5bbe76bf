"""The fine-tuned BERT, in place of eq. 1-3."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from scfa_jax.batch import Rows
from scfa_jax.encoders.bert.network import Bert
from scfa_jax.model.utterances import UtteranceModule, Utterances

DROPOUT = 0.1  # What these encoders were pretrained with.


class BertModule(UtteranceModule):
    """Encodes each turn as the mean of its tokens' states. `sizes` is a `BertSizes`."""

    @nn.compact
    def __call__(self, rows: Rows, turns: int, *, train: bool) -> Utterances:
        place = jnp.arange(rows.values.shape[1])
        opens = rows.segment != jnp.roll(rows.segment, 1, 1)
        position = place - jax.lax.cummax(jnp.where(opens, place, 0), 1)
        # Frozen layers lie among the constants, so they get no gradient and no optimiser state.
        params: Any = self.get_variable("constants", "bert") | self.get_variable("params", "bert")
        remat = self.settings.train.remat
        bert: Any = Bert(self.sizes, DROPOUT * train, self.dtype, remat, parent=None)
        states, embedded = bert.apply(
            {"params": params},
            rows.values,
            position,
            rows.segment,
            rows.order,
            rngs={"rows": self.make_rng("rows")} if train else None,
        )
        project = nn.Dense(self.settings.model.width, name="project")
        return Utterances(
            encoding=project(self.mean_by_turn(states, rows.turn, turns)),
            original=self.mean_by_turn(embedded, rows.turn, turns),
            present=self.present(rows.turn, turns),
        )

    @nn.nowrap
    def rate_factor(self, path: tuple[str, ...]) -> float:
        """The pretrained layers learn at `text.learning_rate`, and more slowly further down."""
        if path[0] != "bert":
            return 1.0
        text, height = self.settings.text, int(path[1].removeprefix("layer_")) + 1
        rate = text.learning_rate * text.rate_decay ** (1 - height / self.sizes.layers)
        return rate / self.settings.train.learning_rate
