"""Plain records: what a corpus holds before any feature is computed."""

import dataclasses
import itertools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import numpy as np

SPLITS = ("train", "validation", "test")
CLOCKS = ("player", "samples")
MODALITIES = ("text", "audio")
# For a recording that has no transcript: whether each of its channels is a speaker, and the model.
CHANNEL_MODES = ("auto", "split", "mix")
DEFAULT_WHISPER = "base"


@dataclasses.dataclass(frozen=True, kw_only=True, slots=True)
class Turn:
    speaker: str = ""
    text: str = ""
    # A clip, or a recording that `start` and `end` cut. It is a file (its path, its bytes or a
    # file object), or samples with their rate.
    audio: "Path | str | bytes | IO[bytes] | np.ndarray | None" = None
    sample_rate: int | None = None
    start: float | None = None  # Seconds.
    end: float | None = None
    # What the times count: a player's time, or the decoded samples, as Whisper's transcripts do.
    # They differ where a recording's sound starts late or has a gap.
    clock: Literal["player", "samples"] = "player"
    channel: int | None = None  # From 0. None mixes all channels down.
    emotion: str | None = None  # Lower case. None: the turn is context, and is not scored.
    # The name under which a file of precomputed features has this turn's array.
    id: str = dataclasses.field(default="", compare=False)
    # A vector, or frames to average, for a model that was trained on precomputed features.
    text_features: "np.ndarray | None" = dataclasses.field(default=None, compare=False)
    audio_features: "np.ndarray | None" = dataclasses.field(default=None, compare=False)
    notes: tuple[str, ...] = ()  # What its reader had to mend. They pass into its prediction.
    origin: str = dataclasses.field(default="", compare=False)  # "file:line", for messages.
    row: int = dataclasses.field(default=0, compare=False)  # In a file that interleaves calls.


@dataclasses.dataclass(frozen=True, slots=True)
class Conversation:
    id: str
    turns: tuple[Turn, ...]  # In spoken order; never empty.
    groups: frozenset[str] = dataclasses.field(default=frozenset(), compare=False)  # To fold by.


@dataclasses.dataclass(frozen=True)
class Corpus:
    emotions: tuple[str, ...]
    splits: Mapping[str, tuple[Conversation, ...]]  # Keys from SPLITS; no split is empty.
    partial: str = ""  # How its counts differ from the official ones, if it is a published corpus.

    @property
    def conversations(self) -> list[Conversation]:
        return [conversation for split in self.splits.values() for conversation in split]


def turns_in(conversations: Iterable[Conversation]) -> list[Turn]:
    return [turn for conversation in conversations for turn in conversation.turns]


def speaker_numbers(turns: Sequence[Turn]) -> list[int]:
    """Numbers the speakers in order of appearance, so that their names make no difference."""
    numbers: dict[str, int] = {}
    return [numbers.setdefault(turn.speaker, len(numbers)) for turn in turns]


def turn_ranges(conversations: Iterable[Conversation]) -> list[range]:
    """Where each conversation's turns lie in the result of `turns_in`."""
    edges = itertools.accumulate((len(each.turns) for each in conversations), initial=0)
    return list(itertools.starmap(range, itertools.pairwise(edges)))
