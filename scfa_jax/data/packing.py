"""Laying sequences of different lengths end to end in rows."""

import bisect
import heapq
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Int


def round_up(value: float, multiple: int) -> int:
    return int(-(-value // multiple)) * multiple


def pack(lengths: Int[np.ndarray, " turns"], rows: int) -> Int[np.ndarray, "turns 2"]:
    """Each sequence's row and offset: longest first, onto the emptiest row.

    No row ends more than one sequence past an even share.
    """
    places = np.zeros((len(lengths), 2), int)
    filled = [(0, row) for row in range(rows)]
    for i in np.argsort(-lengths, kind="stable"):
        offset, row = filled[0]
        places[i] = row, offset
        heapq.heapreplace(filled, (offset + int(lengths[i]), row))
    return places


def fill_rows(lengths: Int[np.ndarray, " turns"], size: int) -> list[list[int]]:
    """The sequences in each of as few rows as may be: longest first, into the tightest gap."""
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


def places_in(rows: Sequence[Any], lengths: np.ndarray) -> Int[np.ndarray, "turns 2"]:
    """Each sequence's row and offset, given the sequences in each row."""
    places = np.zeros((len(lengths), 2), int)
    for number, row in enumerate(rows):
        places[row, 0], places[row, 1] = number, np.cumsum(lengths[row]) - lengths[row]
    return places
