"""Divides a step's conversations into groups, which the conversation model reads side by side.

Attention costs the square of a group's turns, and a recurrence takes a step for each of them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from scfa_jax.batch import PAD
from scfa_jax.data.packing import fill_rows, round_up

MOST_TURNS = 384  # Of a group under attention, unless one conversation needs more.


class Grouping(NamedTuple):
    groups: int
    slots: int

    def enlarged(self, steps: Sequence[Int[np.ndarray, " windows"]]) -> "Grouping":
        """Enough groups for these steps. The rare step that needs more is compiled too."""
        needed = max(len(fill_rows(lengths, self.slots)) for lengths in steps)
        return self._replace(groups=round_up(needed, self.groups))

    def place(self, lengths: Int[np.ndarray, " windows"]) -> Int[np.ndarray, "groups slots"]:
        """The number of the turn in each slot, given the lengths of windows that lie end to end."""
        spans = np.split(np.arange(lengths.sum()), np.cumsum(lengths)[:-1])
        placed = np.full(self, PAD, np.int32)
        for group, members in zip(placed, fill_rows(lengths, self.slots), strict=False):
            turns = np.concatenate([spans[i] for i in members])
            group[: len(turns)] = turns
        return placed


def choose_grouping(
    turns: int, lengths: Int[np.ndarray, " windows"], devices: int, *, recurrent: bool
) -> Grouping | None:
    """The groups for steps of so many turns, from windows of these lengths. None if one will do."""
    longest = int(lengths.max())
    if recurrent:
        groups_per_turn = len(fill_rows(lengths, longest)) / lengths.sum()
        return Grouping(round_up(turns * groups_per_turn, devices), longest)
    groups = round_up(turns / MOST_TURNS, devices)
    # With one window to spare in each group, every step fits.
    return (
        Grouping(groups, min(round_up(turns / groups + longest, 8), turns)) if groups > 1 else None
    )
