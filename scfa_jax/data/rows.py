"""Writing turns, words and frames into padded arrays, for training and prediction alike."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Int

from scfa_jax.batch import PAD, Speech, Turns, Words
from scfa_jax.features.passages import Passage
from scfa_jax.windows import Window

Places = Int[np.ndarray, "sequences 2"]  # Each one's row and offset.


def lay_turns(
    windows: Sequence[Window],
    speakers: np.ndarray,
    labels: np.ndarray,
    levels: np.ndarray,
    size: int,
) -> Turns:
    lengths = [len(window.seen) for window in windows]

    def padded(values: np.ndarray, dtype: type = np.int32) -> np.ndarray:
        return np.pad(np.asarray(values, dtype), (0, size - len(values)), constant_values=PAD)

    return Turns(
        conversation=padded(np.repeat(np.arange(len(windows)), lengths)),
        position=padded(np.concatenate([np.arange(length) for length in lengths])),
        speaker=padded(speakers),
        label=padded(labels),
        level=padded(levels, np.float32),
    )


def lay_words(passages: Sequence[Passage], places: Places, shape: tuple[int, int]) -> Words:
    ids, (turn, number, order) = np.zeros(shape, np.int32), np.full((3, *shape), PAD, np.int32)
    for i, (passage, (row, start)) in enumerate(zip(passages, places, strict=True)):
        cells = row, slice(start, start + len(passage.ids))
        ids[cells], turn[cells], number[cells] = passage.ids, passage.turn, i
        if passage.order is not None:
            order[cells] = passage.order
    ordered = any(passage.order is not None for passage in passages)
    return Words(ids, turn, number, order if ordered else None)


def lay_frames(
    clips: Iterable[Any], places: Places, shape: tuple[int, int], frame: tuple[int, ...]
) -> Speech:
    """A clip's number is its turn's. It may have no frames."""
    speech = Speech(np.zeros((*shape, *frame), np.float16), np.full(shape, PAD, np.int32))
    for turn, (frames, (row, start)) in enumerate(zip(clips, places, strict=True)):
        if len(frames):
            cells = row, slice(start, start + len(frames))
            speech.frames[cells], speech.turn[cells] = frames, turn
    return speech
