"""Writes turns and segments into padded arrays, for training and scoring alike."""

from collections.abc import Sequence

import numpy as np

from scfa_jax.batch import PAD, Rows, Turns
from scfa_jax.data.features import RowFormat, Segment
from scfa_jax.data.packing import Places


def pad_turns(
    lengths: Sequence[int], speakers: np.ndarray, labels: np.ndarray, levels: np.ndarray, size: int
) -> Turns:
    """Lays windows of these lengths end to end, each as a conversation, and pads to `size`."""

    def padded(values: np.ndarray, dtype: type = np.int32) -> np.ndarray:
        return np.pad(np.asarray(values, dtype), (0, size - len(values)), constant_values=PAD)

    return Turns(
        conversation=padded(np.repeat(np.arange(len(lengths)), lengths)),
        position=padded(np.concatenate([np.arange(length) for length in lengths])),
        speaker=padded(speakers),
        label=padded(labels),
        level=padded(levels, np.float32),
    )


def pad_rows(
    segments: Sequence[Segment], places: Places, shape: tuple[int, int], row_format: RowFormat
) -> Rows:
    """Writes each segment at its place. One whose row lies outside `shape` is never read."""
    values = np.zeros((*shape, *row_format.shape), row_format.dtype)
    turn, number, order = np.full((3, *shape), PAD, np.int32)
    for i, (segment, (row, start)) in enumerate(zip(segments, places.tolist(), strict=True)):
        if 0 <= row < shape[0]:
            cells = row, slice(start, start + len(segment.values))
            values[cells], turn[cells], number[cells] = segment.values, segment.turn, i
            if segment.order is not None:
                order[cells] = segment.order
    is_ordered = any(segment.order is not None for segment in segments)
    return Rows(values, turn, number, order if is_ordered else None)
