"""Long sequences of turns as overlapping windows, so that cost is linear in their length."""

import itertools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

MARGIN = 0.2  # The share of a window, on each side, that is only context.


class Window(NamedTuple):
    """Turns that the model sees together, and those of them whose predictions count."""

    seen: range
    scored: range


def crop_lengths(lengths: Iterable[int], max_turns: int) -> list[int]:
    """Cuts each length into the fewest near-equal parts of at most `max_turns`. 0 cuts none."""
    counts = ((length, math.ceil(length / (max_turns or length))) for length in lengths)
    return [(length + i) // count for length, count in counts for i in range(count)]


def conversation_windows(
    lengths: Iterable[int],
    sizes: Int[np.ndarray, " turns"],
    max_turns: int,
    max_size: int,
    *,
    causal: bool,
) -> list[Window]:
    """The windows of conversations of these lengths, whose turns lie end to end."""
    edges = itertools.pairwise(itertools.accumulate(lengths, initial=0))
    return [
        window
        for start, stop in edges
        for window in cut_windows(range(start, stop), sizes, max_turns, max_size, causal=causal)
    ]


def cut_windows(
    turns: range,
    sizes: Int[np.ndarray, " turns"],
    max_turns: int,
    max_size: int,
    *,
    causal: bool = False,
) -> Iterator[Window]:
    """Cuts turns into windows that score each turn once. `sizes` is indexed by `turns`.

    A causal window has both margins behind, so where it starts depends on no later turn.
    """
    count = len(turns)
    before = np.concatenate([[0], np.cumsum(sizes[turns.start : turns.stop])])

    def ahead(start: int, share: float) -> int:
        by_size = np.searchsorted(before, before[start] + share * max_size, "right") - 1
        return min(int(by_size), start + int(share * max_turns))

    def behind(stop: int, share: float) -> int:
        by_size = np.searchsorted(before, before[stop] - share * max_size)
        return max(int(by_size), stop - int(share * max_turns))

    start = 0
    while start < count:
        first = behind(start, 2 * MARGIN if causal else MARGIN)
        last = max(ahead(first, 1), start + 1)
        stop = last if causal or last == count else max(behind(last, MARGIN), start + 1)
        yield Window(turns[first:last], turns[start:stop])
        start = stop


def seen_turns(windows: Iterable[Window]) -> Int[np.ndarray, " turns"]:
    return np.array([turn for window in windows for turn in window.seen], int)


def is_scored(windows: Iterable[Window]) -> np.ndarray:
    """For each of `seen_turns`, whether its prediction in that window counts."""
    return np.array([turn in window.scored for window in windows for turn in window.seen])
