"""Runs an utterance encoder over any number of turns, in a few small shapes that compile once."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from tqdm import tqdm

from scfa_jax.batch import PAD, Rows
from scfa_jax.data.features import RowFormat, Segment
from scfa_jax.data.packing import fill_rows, places_in
from scfa_jax.data.padding import pad_rows
from scfa_jax.model.scfa import SCFA
from scfa_jax.model.utterances import Utterances
from scfa_jax.runtime.devices import map_in_parallel, on_cpu, scoring_devices, shardings

# Segments are gathered for so many calls at a time, which bounds the memory that they take.
CPU_CALLS, ACCELERATOR_CALLS = 32, 8
USUAL_BLOCKS = 8  # Most turns have more words, or blocks of frames: a call's result can be shorter.


def encode_segments(
    model: SCFA,
    variables: Any,
    modality: str,
    segments: Iterable[Segment],
    row_format: RowFormat,
    turns: int,
) -> Utterances:
    """A result for each of so many turns, which the segments' turn numbers index.

    A turn that is split between calls gets the mean of its parts, weighted by their lengths.
    """
    by_rows: Any = shardings(scoring_devices())[1].rows

    def encode(rows: Rows) -> tuple[np.ndarray, np.ndarray, Utterances]:
        real = rows.turn != PAD
        owners, slots, counts = np.unique(rows.turn[real], return_inverse=True, return_counts=True)
        rows.turn[real] = slots
        room = real.size // row_format.block
        room //= USUAL_BLOCKS if len(owners) <= room // USUAL_BLOCKS else 1
        encoded = _encode(model, variables, modality, jax.device_put(rows, by_rows), room)
        return owners, counts[:, None], encoded

    sums: list[np.ndarray] = []
    total = np.zeros((turns, 1), np.float32)
    with tqdm(desc=f"Encoding {modality}", total=turns, leave=False, disable=None, delay=1) as bar:
        for group in _groups(segments, row_format):
            for owners, counts, encoded in map_in_parallel(encode, _calls(group, row_format)):
                sums = sums or [np.zeros((turns, x.shape[1]), np.float32) for x in encoded[:2]]
                for summed, part in zip(sums, encoded[:2], strict=True):
                    summed[owners] += counts * part[: len(owners)]
                total[owners] += counts
                bar.update(len(owners))
    encoding, original = (summed / np.maximum(total, 1) for summed in sums)
    return Utterances(encoding, original, total[:, 0] > 0)  # type: ignore[arg-type]


def select(utterances: Utterances, index: Any) -> Utterances:
    return Utterances(*(part[index] for part in utterances))


def join(parts: Iterable[Utterances]) -> Utterances:
    return jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)


def _call_shape(row_format: RowFormat) -> tuple[int, int]:
    """A row's length and a call's rows. Larger calls would fall out of a CPU's cache."""
    length, rows = row_format.cpu_call if on_cpu() else row_format.accelerator_call
    return length, rows * len(scoring_devices())


def _groups(segments: Iterable[Segment], row_format: RowFormat) -> Iterator[list[Segment]]:
    """Yields at least one group, even of nothing, since encoding it gives the results' sizes."""
    limit = np.prod(_call_shape(row_format)) * (CPU_CALLS if on_cpu() else ACCELERATOR_CALLS)
    group, positions = list[Segment](), 0
    for segment in segments:
        if positions >= limit:
            yield group
            group, positions = [], 0
        group.append(segment)
        positions += max(len(segment.values), row_format.block)
    yield group


def _calls(segments: Sequence[Segment], row_format: RowFormat) -> Iterator[Rows]:
    """Packs the segments into rows. A long one gets a row whose length is doubled until it fits."""
    (size, most), devices = _call_shape(row_format), len(scoring_devices())
    lengths = row_format.room(segments)
    doublings = np.ceil(np.log2(np.maximum(lengths / size, 1))).astype(int)
    for doubling in np.unique(doublings).tolist() or [0]:
        members = np.flatnonzero(doublings == doubling)
        waiting = [members[row] for row in fill_rows(lengths[members], size << doubling)]
        waiting = waiting or [members]
        # What is left over goes a row a device, so a short input pays for no large call.
        # To an accelerator, padding costs less than more calls and another shape to compile.
        padded = not on_cpu() and len(waiting) > devices
        while waiting:
            count = most if (padded or len(waiting) >= most) and not doubling else devices
            taken, waiting = waiting[:count], waiting[count:]
            chosen = np.concatenate(taken)
            places, shape = places_in(taken, lengths)[chosen], (count, size << doubling)
            rows = pad_rows([segments[i] for i in chosen], places, shape, row_format)
            if row_format.single_row_multiple and on_cpu():  # Where one long row is the fastest.
                rows = jax.tree.map(lambda x: x.reshape(devices, -1, *x.shape[2:]), rows)
            yield rows


@functools.partial(jax.jit, static_argnums=(0, 2, 4))
def _encode(model: SCFA, variables: Any, modality: str, rows: Rows, turns: int) -> Any:
    return model.apply(variables, modality, rows, turns, method=SCFA.encode)
