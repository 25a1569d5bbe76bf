"""An utterance encoder's input for some turns, in the form that batches are packed from."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int

from scfa_jax.batch import PAD
from scfa_jax.conversation import Turn

Notes = tuple[str, ...]  # For a turn's prediction; docs/predict.md lists them.


class Segment(NamedTuple):
    """A sequence that an encoder reads in one piece, such as a turn's words or a clip's frames."""

    values: Any  # An array with the positions on its first axis.
    # The turn that the positions are pooled into, or each position's turn (PAD for mere context).
    turn: int | Int[np.ndarray, " positions"]
    order: Int[np.ndarray, " positions"] | None = None  # As in `Rows`.

    def shifted(self, turns: int) -> "Segment":
        """The same segment, with so many turns before its own."""
        if isinstance(self.turn, int):
            return Segment(self.values, self.turn + turns, self.order)
        return self._replace(turn=np.where(self.turn == PAD, PAD, self.turn + turns))


class RowFormat(NamedTuple):
    """How an encoder's segments are packed into rows. The defaults suit token ids."""

    shape: tuple[int, ...] = ()  # Of the value at one position.
    dtype: Any = np.int32
    block: int = 1  # A segment starts on a multiple of this.
    gap: int = 0  # Empty positions after a segment.
    max_length: float = math.inf  # Of a row.
    # In training, a device gets many short rows, or else one row whose length has this factor.
    single_row_multiple: int | None = None
    # A training step is filled to the budget of its costliest modality, which is the one with the
    # largest factors here. The budgets of turns and of the other modality are enlarged by them.
    spare_room: tuple[float, float] = (1.1, 1.1)
    # In scoring, a row's length and a device's rows in one call.
    cpu_call: tuple[int, int] = (128, 8)
    accelerator_call: tuple[int, int] = (128, 256)

    def room(self, segments: Iterable[Segment]) -> Int[np.ndarray, " segments"]:
        """The positions that each segment takes up in a row."""
        lengths = np.array([len(segment.values) for segment in segments], int)
        return -(-(lengths + self.gap) // self.block) * self.block


class Features:
    """One modality's input for a list of turns. A `range` picks some of the turns out."""

    def __init__(
        self,
        turns: Sequence[Turn],
        row_format: RowFormat,
        make_segments: Callable[[Sequence[Turn]], list[Segment]],
    ) -> None:
        self.turns, self.row_format, self._make_segments = turns, row_format, make_segments
        self._made: dict[range, list[Segment]] = {}

    def for_turns(self, turns: Sequence[Turn]) -> "Features":
        """The features of some of these turns, without extracting anything again."""
        return Features(turns, self.row_format, self._make_segments)

    def segments(self, window: range) -> list[Segment]:
        """The window's segments, with its turns numbered from 0. They are made once."""
        if window not in self._made:
            self._made[window] = self._new_segments(window)
        return self._made[window]

    def _new_segments(self, window: range) -> list[Segment]:
        return self._make_segments(self.turns[window.start : window.stop])

    def joined_segments(self, windows: Iterable[range]) -> list[Segment]:
        """The windows' segments, with the turns numbered through all of them."""
        segments, first = list[Segment](), 0
        for window in windows:
            segments += (segment.shifted(first) for segment in self.segments(window))
            first += len(window)
        return segments

    def distinct_segments(self, windows: Sequence[range]) -> tuple[Iterable[Segment], np.ndarray]:
        """The segments to score, and the number that each of the windows' turns has in them.

        Turns with the same input may share a number, and a turn with no input may have PAD.
        """
        return self.joined_segments(windows), np.arange(sum(map(len, windows)))

    def frame_counts(self) -> Int[np.ndarray, " turns"]:
        """Each turn's frames of sound, by which training limits a window."""
        return np.zeros(len(self.turns), int)

    def levels(self, index: Sequence[int]) -> np.ndarray:
        """The level of these turns' sound in decibels, once their segments have been read."""
        return np.zeros(len(index), np.float32)

    def notes(self, index: int) -> Notes | None:
        """Notes on a turn whose segments have been read, or None if reading it gave nothing."""
        return ()

    def source_of(self, index: int) -> Any:
        """Plain values that identify the sound of a turn, or None if it has none."""
        return None
