"""One split, ready for batching: its turns in order, their features and their windows."""

import functools
from collections.abc import Mapping, Sequence

import numpy as np

from scfa_jax.audio.log_mel import FRAMES_PER_SECOND
from scfa_jax.batch import PAD
from scfa_jax.conversation import Conversation, Turn, speaker_numbers, turns_in
from scfa_jax.data.features import Features
from scfa_jax.data.windows import Window, conversation_windows, crop_lengths
from scfa_jax.errors import UserError
from scfa_jax.settings import Settings
from scfa_jax.transcripts.turns import emotion_name


class Dataset:
    def __init__(
        self,
        conversations: Sequence[Conversation],
        features: Mapping[str, Features],
        settings: Settings,
        emotions: Sequence[str] = (),
    ) -> None:
        """Numbers the turns' speakers and, if `emotions` are given, their labels."""
        self.conversations, self.features, self._settings = conversations, features, settings
        self.turns = turns_in(conversations)
        self.speakers = np.concatenate([speaker_numbers(each.turns) for each in conversations])
        self.labels = np.full(len(self.turns), PAD, np.int32)
        if emotions:
            self.labels = label_numbers(self.turns, emotions)

    @functools.cached_property
    def training_windows(self) -> list[Window]:
        settings, lengths = self._settings, (len(each.turns) for each in self.conversations)
        return conversation_windows(
            crop_lengths(lengths, settings.train.crop_turns),
            np.sum([each.frame_counts() for each in self.features.values()], 0),
            settings.data.window_turns,
            int(settings.data.window_seconds * FRAMES_PER_SECOND),
            causal=settings.model.causal,
        )

    @functools.cached_property
    def room(self) -> dict[str, dict[Window, np.ndarray]]:
        """By modality and training window, the positions that each segment takes in a row."""
        return {
            name: {w: each.row_format.room(each.segments(w.seen)) for w in self.training_windows}
            for name, each in self.features.items()
        }

    def room_of(self, modality: str, windows: Sequence[Window]) -> np.ndarray:
        return np.concatenate([self.room[modality][window] for window in windows])


def levels_of(features: Mapping[str, Features], index: Sequence[int] | np.ndarray) -> np.ndarray:
    """The level of these turns' sound. A modality that has none gives zeros."""
    return np.sum([each.levels(list(index)) for each in features.values()], 0)


def label_numbers(turns: Sequence[Turn], emotions: Sequence[str]) -> np.ndarray:
    # A run from before version 0.4 may have the class "1.0", which readers now spell "1".
    numbers = {emotion_name(name): number for number, name in enumerate(emotions)}
    numbers |= {name: number for number, name in enumerate(emotions)}
    return np.array([_label(turn, emotions, numbers) for turn in turns], np.int32)


def _label(turn: Turn, emotions: Sequence[str], numbers: Mapping[str, int]) -> int:
    if turn.emotion is None:
        return PAD
    if turn.emotion not in numbers:
        raise UserError(
            f"{turn.origin}: the model has no emotion {turn.emotion!r}. "
            f"Use one of {', '.join(emotions)}, or leave the label empty."
        )
    return numbers[turn.emotion]
