"""A learned mix of Whisper's layers, in place of eq. 4."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from scfa_jax.batch import Rows
from scfa_jax.model.utterances import UtteranceModule, Utterances

VIEWS = 3  # A clip and its augmented copies, stacked on the positions axis. Scoring uses the first.
MIX_GAIN = 10.0  # Adam moves a weight by about its rate a step: too slowly for a softmax's logits.


class WhisperMix(UtteranceModule):
    """Its input is each layer's mean over the clip, from the frozen encoder."""

    @nn.compact
    def __call__(self, rows: Rows, turns: int, *, train: bool) -> Utterances:
        turn = rows.turn[:, ::VIEWS]
        views = rows.values.reshape(*turn.shape, VIEWS, *rows.values.shape[2:])
        x = views[:, :, 0]
        if train:
            chosen = jax.random.randint(self.make_rng("dropout"), (turns,), 0, VIEWS)[turn]
            x = jnp.take_along_axis(views, chosen[..., None, None, None], 2)[:, :, 0]
        x = self.standardise(x)
        if self.settings.audio.normalise:
            # Each of Whisper's layers does this to its input. The offset that they thus ignore
            # is, in the large encoders, over 90% of the variance between clips.
            x = jax.nn.standardize(x)
        shares = nn.softmax(MIX_GAIN * self.param("layers", nn.initializers.zeros, x.shape[2:3]))
        mixed = self.mean_by_turn((shares[:, None] * x).sum(2), turn, turns)
        mixed = nn.Dropout(self.settings.audio.dropout)(mixed, not train)
        return Utterances(
            encoding=nn.Dense(self.settings.model.width, name="project")(mixed),
            original=self.mean_by_turn(x[:, :, 0], turn, turns),
            present=self.present(turn, turns),
        )
