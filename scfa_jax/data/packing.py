"""Chooses a row and an offset for each of several segments of different lengths."""

import bisect
import heapq
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Int

Places = Int[np.ndarray, "segments 2"]  # Each segment's row and offset.


def round_up(value: float, multiple: int) -> int:
    return int(-(-value // multiple)) * multiple


def balance_rows(lengths: Int[np.ndarray, " segments"], rows: int) -> Places:
    """Spreads the segments over so many rows: longest first, onto the emptiest row.

    No row ends more than one segment past an even share.
    """
    places = np.zeros((len(lengths), 2), int)
    filled = [(0, row) for row in range(rows)]
    for i in np.argsort(-lengths, kind="stable"):
        offset, row = filled[0]
        places[i] = row, offset
        heapq.heapreplace(filled, (offset + int(lengths[i]), row))
    return places


def fill_rows(lengths: Int[np.ndarray, " segments"], size: int) -> list[list[int]]:
    """Groups the segments into few rows of this size: longest first, into the tightest gap."""
    rows: list[list[int]] = []
    gaps: list[tuple[int, int]] = []
    order = np.argsort(-lengths, kind="stable")
    for i, length in zip(order.tolist(), lengths[order].tolist(), strict=True):
        if (found := bisect.bisect_left(gaps, (length, 0))) < len(gaps):
            gap, row = gaps.pop(found)
        else:
            gap, row = size, len(rows)
            rows.append([])
        rows[row].append(i)
        bisect.insort(gaps, (gap - length, row))
    return rows


def places_in(rows: Sequence[Any], lengths: np.ndarray) -> Places:
    """Each segment's row and offset, given the segments in each row."""
    places = np.zeros((len(lengths), 2), int)
    for number, row in enumerate(rows):
        places[row, 0], places[row, 1] = number, np.cumsum(lengths[row]) - lengths[row]
    return places
