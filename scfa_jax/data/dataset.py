"""One split, ready for batching: its turns in order, with words in memory and sound on disk."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from scfa_jax.batch import PAD
from scfa_jax.cache import digest
from scfa_jax.conversation import Conversation, Turn, speaker_numbers, turns_in
from scfa_jax.corpora import emotion_name
from scfa_jax.data.store import Store
from scfa_jax.errors import UserError
from scfa_jax.features.clips import Clip, clip_of, levels_of
from scfa_jax.features.frontend import Frontend
from scfa_jax.features.log_mel import FRAMES_PER_SECOND
from scfa_jax.settings import Settings
from scfa_jax.windows import conversation_windows, crop_lengths


class Dataset:
    def __init__(
        self,
        conversations: Sequence[Conversation],
        settings: Settings,
        emotions: Sequence[str],
        frontend: Frontend,
        *,
        training: bool = False,
        store: Store | None = None,
    ) -> None:
        """Without a `store` that holds its clips, it has one of its own."""
        self.conversations = conversations
        self.turns = turns_in(conversations)
        self.reader, self.ears = reader, ears = frontend
        self.labels = label_numbers(self.turns, emotions)
        self.speakers = np.concatenate([speaker_numbers(c.turns) for c in conversations])

        self.clips = [clip_of(turn) if ears else None for turn in self.turns]
        clips = list(filter(None, self.clips))
        self.store = store
        if ears and clips and not store:
            self.store = Store(clips, ears, settings.data.prepared, training=training)
        self.notes = {clip: self.store.note(clip) for clip in clips} if self.store else {}
        self.frame_counts = np.array([self.notes[c].frames if c else 0 for c in self.clips])
        self.levels = levels_of(self.clips, self.notes)

        lengths = (len(conversation.turns) for conversation in conversations)
        self.windows = conversation_windows(
            crop_lengths(lengths, settings.train.crop_turns if training else 0),
            self.frame_counts,
            settings.data.window_turns,
            int(settings.data.window_seconds * FRAMES_PER_SECOND),
            causal=settings.model.causal,
        )
        self.passages = {
            window: reader.passages([self.turns[i] for i in window.seen]) if reader else []
            for window in self.windows
        }

    def frames(self, clip: Clip | None) -> Sequence[Any] | np.ndarray:
        return self.store.read(clip) if self.store and clip else ()

    def frame_room(self) -> np.ndarray:
        """The frames that each turn takes in a row."""
        return self.ears.format.room(self.frame_counts) if self.ears else self.frame_counts

    def fingerprint(self) -> dict[str, str]:
        """Changes with what the model is given, and not with where the files lie."""
        parts = {
            "conversations": [len(conversation.turns) for conversation in self.conversations],
            "speakers": self.speakers.tolist(),
            "labels": [turn.emotion for turn in self.turns],
            "text": [turn.text for turn in self.turns if self.reader],
            "audio": [
                clip and (clip.channel, clip.start, clip.end, self.notes[clip].checksum)
                for clip in self.clips
            ],
        }
        return {name: digest(values) for name, values in parts.items()}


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
