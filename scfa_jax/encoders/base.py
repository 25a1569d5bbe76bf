"""The interface of an utterance encoder, which owns all that is particular to its kind.

Training calls `fit`, `corpus_features`, `fit_features` and `save`, in that order. Prediction calls
`load` and then `features`. A new encoder needs only a `module` and `segments`.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal

from scfa_jax.conversation import Corpus, Turn
from scfa_jax.data.features import Features, RowFormat, Segment
from scfa_jax.model.utterances import UtteranceModule
from scfa_jax.settings import Settings
from scfa_jax.spec import EncoderState


class Encoder:
    module: ClassVar[type[UtteranceModule]]
    source_setting: ClassVar[str] = ""  # The setting of its section that names its outside files.
    needs_clips: ClassVar[bool] = False  # Whether a corpus must come with its audio.
    reads_context: ClassVar[bool] = False  # Whether a turn's encoding depends on other turns.
    # Whether CPU training should make a device of each core. One "no" outweighs a "yes".
    cores_as_devices: ClassVar[Literal["yes", "no", "either"]] = "either"

    def __init__(self, modality: str, settings: Settings) -> None:
        self.modality, self.settings = modality, settings
        self.definition = ""  # A checksum of its code, if that is the user's own.
        self.state = EncoderState()  # The run saves this.
        self.initial_params: dict[str, Any] = {}  # Pretrained ones. The module draws the others.

    @property
    def row_format(self) -> RowFormat:
        return RowFormat()

    @property
    def sizes(self) -> Hashable:
        """Whatever the module needs to know beside the settings."""
        return None

    @property
    def input_name(self) -> str:
        """What a turn must have, in the words of a message."""
        return self.modality

    @property
    def input_advice(self) -> str:
        """A sentence on how to give that, with a space before it, where it is not obvious."""
        return ""

    def segments(self, turns: Sequence[Turn]) -> list[Segment]:
        """The module's input for a window of turns, which are numbered from 0."""
        raise NotImplementedError

    def has_input(self, turn: Turn) -> bool:
        return bool(turn.text.strip())

    def can_read(self, turn: Turn) -> bool:
        """Whether the turn's input means anything to the model. If not, its prediction says so."""
        return self.has_input(turn)

    def check(self, turn: Turn) -> None:
        """Raises `UserError` for a turn that cannot be used. It runs before any slow work."""

    def features(self, turns: Sequence[Turn]) -> Features:
        for turn in turns:
            self.check(turn)
        return Features(turns, self.row_format, self.segments)

    def live_features(self) -> Callable[[Sequence[Turn]], Features]:
        """`features` for one live call, which may keep things from one turn to the next."""
        return self.features

    def corpus_features(
        self,
        splits: Mapping[str, Sequence[Turn]],
        *,
        training: bool,
        pool: Sequence[Turn] = (),
        estimate: bool = False,
    ) -> dict[str, Features]:
        """Each split's features, for reading many times.

        With `training`, the train split will be trained on. All folds share the turns of a `pool`.
        With `estimate`, only the sizes will be used.
        """
        return {name: self.features(turns) for name, turns in splits.items()}

    def fingerprint(self, features: Features) -> list[Any]:
        """A plain value for each turn that changes when its input does."""
        return [turn.text for turn in features.turns]

    def fit(self, corpus: Corpus) -> None:
        """Fills `state` and `initial_params` from the training split and from outside files."""

    def fit_features(self, training: Features) -> None:
        """Adds to `state` what needs the training split's features, such as their statistics."""

    def is_same(self, stored: EncoderState) -> bool:
        """Whether a run that stored this state may be resumed with this encoder."""
        return self.state.values == stored.values and stored.checksum in ("", self.state.checksum)

    def save(self, folder: Path) -> None:
        """Writes what prediction needs beside `state` into a run's inputs/."""

    def load(self, state: EncoderState, folder: Path) -> None:
        """Takes the place of both `fit` methods, given what a run has saved."""
        self.state = state

    def release(self) -> None:
        """Frees what was needed only to extract a corpus's features."""
