"""Long sequences of turns as overlapping windows, so that cost is linear in their length."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

MARGIN = 0.2  # The share of a window, on each side, that is only context.


class Window(NamedTuple):
    """Turns that the model sees together, and those of them whose predictions count."""

    seen: range
    judged: range


def cut_windows(
    turns: range, sizes: Int[np.ndarray, " turns"], max_turns: int, max_size: int
) -> Iterator[Window]:
    """Every turn is judged in exactly one window. `sizes` is indexed by `turns`."""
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
        first = behind(start, MARGIN)
        last = max(ahead(first, 1), start + 1)
        stop = count if last == count else max(behind(last, MARGIN), start + 1)
        yield Window(turns[first:last], turns[start:stop])
        start = stop
