"""The `pretrained` variant's utterance encoders, in place of eq. 1-4."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from scfa_jax.batch import VIEWS, Speech, Words
from scfa_jax.model.utterances import Utterances, mean_by_turn, turns_present
from scfa_jax.pretrained.bert import Bert, BertSizes
from scfa_jax.settings import AudioSettings

BERT_DROPOUT = 0.1  # What these encoders were pretrained with.
MIX_GAIN = 10.0  # Adam moves a weight by about its rate a step: too slowly for a softmax's logits.


class BertEncoder(nn.Module):
    """Each turn is the mean of its tokens, read in their dialogue."""

    width: int
    sizes: BertSizes
    dtype: DTypeLike = jnp.float32
    axis_name: str | None = None
    remat: bool = False

    @nn.compact
    def __call__(self, words: Words, turns: int, *, train: bool) -> Utterances:
        place = jnp.arange(words.ids.shape[1])
        opens = words.passage != jnp.roll(words.passage, 1, 1)
        position = place - jax.lax.cummax(jnp.where(opens, place, 0), 1)
        # Frozen layers lie among the constants, so they get no gradient and no optimiser state.
        params: Any = self.get_variable("constants", "bert") | self.get_variable("params", "bert")
        bert: Any = Bert(self.sizes, BERT_DROPOUT * train, self.dtype, self.remat, parent=None)
        states, embedded = bert.apply(
            {"params": params},
            words.ids,
            position,
            words.passage,
            words.order,
            rngs={"rows": self.make_rng("rows")} if train else None,
        )
        by_turn = (words.turn, turns, self.axis_name)
        return Utterances(
            encoding=nn.Dense(self.width, name="project")(mean_by_turn(states, *by_turn)),
            original=mean_by_turn(embedded, *by_turn),
            present=turns_present(*by_turn),
        )


class WhisperEncoder(nn.Module):
    """A learned mix of the frozen encoder's layers, which the store holds pooled over time."""

    width: int
    settings: AudioSettings
    axis_name: str | None = None

    @nn.compact
    def __call__(self, speech: Speech, turns: int, *, train: bool) -> Utterances:
        turn = speech.turn[:, ::VIEWS]
        views = speech.frames.reshape(*turn.shape, VIEWS, *speech.frames.shape[2:])
        x = views[:, :, 0]
        if train:
            chosen = jax.random.randint(self.make_rng("dropout"), (turns,), 0, VIEWS)[turn]
            x = jnp.take_along_axis(views, chosen[..., None, None, None], 2)[:, :, 0]
        x = (x - self.get_variable("constants", "mean")) / self.get_variable("constants", "scale")
        if self.settings.normalise:
            # As each of Whisper's layers does. The offset that they ignore is, in the large
            # encoders, over 90% of the variance between clips.
            x = jax.nn.standardize(x)
        shares = nn.softmax(MIX_GAIN * self.param("layers", nn.initializers.zeros, x.shape[2:3]))
        by_turn = (turn, turns, self.axis_name)
        mixed = mean_by_turn((shares[:, None] * x).sum(2), *by_turn)
        mixed = nn.Dropout(self.settings.dropout)(mixed, not train)
        return Utterances(
            encoding=nn.Dense(self.width, name="project")(mixed),
            original=mean_by_turn(x[:, :, 0], *by_turn),
            present=turns_present(*by_turn),
        )
