"""Laying sequences of different lengths end to end in rows."""

import heapq

import numpy as np
from jaxtyping import Int

from scfa_jax.batch import BLOCK, GAP


def round_up(value: float, multiple: int) -> int:
    return int(-(-value // multiple)) * multiple


def clip_room(frames: Int[np.ndarray, " turns"]) -> Int[np.ndarray, " turns"]:
    """The frames that each clip takes in a row, with the gap that parts it from the next."""
    return np.where(frames > 0, -(-(frames + GAP) // BLOCK) * BLOCK, 0)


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
