"""Vectors that another model has made, in place of an utterance encoder of either modality."""

import warnings
from collections.abc import Sequence
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import numpy as np

from scfa_jax.batch import Rows
from scfa_jax.conversation import Corpus, Turn, turns_in
from scfa_jax.data.features import Features, RowFormat, Segment
from scfa_jax.encoders.base import Encoder
from scfa_jax.errors import UserError
from scfa_jax.model.utterances import UtteranceModule, Utterances
from scfa_jax.storage.cache import checksum

LIMIT = 6.0  # Deviations. A measure that has failed on one clip must not decide its neighbours.


class PrecomputedModule(UtteranceModule):
    """A linear map of the standardised vector, plus a network with one hidden layer."""

    @nn.compact
    def __call__(self, rows: Rows, turns: int, *, train: bool) -> Utterances:
        # A missing value becomes the training set's mean.
        x = jnp.clip(jnp.nan_to_num(self.standardise(rows.values)), -LIMIT, LIMIT)
        width = self.settings.model.width
        rate = self.settings.modalities[str(self.name)].feature_dropout
        hidden = nn.relu(nn.Dense(width, name="hidden")(x))
        hidden = nn.Dropout(rate, rng_collection="rows")(hidden, not train)
        encoding = nn.Dense(width, name="project")(jnp.concatenate([x, hidden], -1))
        encoding, x = (self.mean_by_turn(each, rows.turn, turns) for each in (encoding, x))
        return Utterances(encoding, x, self.present(rows.turn, turns))


class PrecomputedEncoder(Encoder):
    """Reads a turn's `text_features` or `audio_features`, which by now are one vector."""

    module = PrecomputedModule
    source_setting = "features"

    @property
    def row_format(self) -> RowFormat:
        return RowFormat(
            self.state.constants["mean"].shape,
            np.float32,
            single_row_multiple=8,
            spare_room=(1, 1),
            cpu_call=(128, 1),
            accelerator_call=(128, 8),
        )

    @property
    def input_name(self) -> str:
        return f"{self.modality} features"

    @property
    def input_advice(self) -> str:
        name = self.modality
        return f" Features come from --config.{name}.features=FILE, or a Turn's {name}_features."

    def segments(self, turns: Sequence[Turn]) -> list[Segment]:
        numbered = ((i, turn) for i, turn in enumerate(turns) if self.has_input(turn))
        return [Segment(self._vector(turn)[None], i) for i, turn in numbered]

    def has_input(self, turn: Turn) -> bool:
        return self._vector(turn) is not None

    def check(self, turn: Turn) -> None:
        (width,) = self.row_format.shape
        if self.has_input(turn) and (found := len(self._vector(turn))) != width:
            raise UserError(
                f"{turn.origin}: this turn has {found} {self.modality} features, and the model "
                f"takes {width}. Compute them as those of its training set were."
            )

    def fingerprint(self, features: Features) -> list[Any]:
        vectors = map(self._vector, features.turns)
        return [None if vector is None else checksum({0: vector}) for vector in vectors]

    def fit(self, corpus: Corpus) -> None:
        turns = filter(self.has_input, turns_in(corpus.splits["train"]))
        vectors = np.stack(list(map(self._vector, turns)))
        with warnings.catch_warnings(action="ignore"):  # Of a feature that is always missing.
            mean, deviation = np.nanmean(vectors, 0, float), np.nanstd(vectors, 0, float)
        # Training learns nothing of a feature that never varies, so it is made zero ever after.
        scale = np.where(deviation > 0, deviation, np.inf)
        self.state.constants = {"mean": mean.astype(np.float32), "scale": scale.astype(np.float32)}

    def _vector(self, turn: Turn) -> Any:
        return getattr(turn, f"{self.modality}_features")
