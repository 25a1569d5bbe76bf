"""The room that a training step has for one modality. It is fixed, so the step compiles once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scfa_jax.data.features import RowFormat
from scfa_jax.data.packing import Places, balance_rows, fill_rows, places_in, round_up

SEGMENTS_PER_ROW = 6  # Short rows are quick, but a row must hold several segments to fill well.

Lengths = np.ndarray  # The room that each of some segments takes.


class ShortRows(NamedTuple):
    """Many short rows, for encoders whose time grows with a row's length, as a GRU's does."""

    rows: int
    length: int

    @property
    def positions(self) -> int:
        return self.rows * self.length

    def holds(self, lengths: Lengths) -> bool:
        return len(fill_rows(lengths, self.length)) <= self.rows

    def place(self, lengths: Lengths, devices: int) -> tuple[Places, tuple[int, int]]:
        """Where the segments go, and the shape of each device's rows."""
        places = places_in(fill_rows(lengths, self.length), lengths)
        return places, (round_up(self.rows / devices, 1), self.length)

    def tightened(self, steps: Sequence[Lengths], devices: int) -> "ShortRows":
        return self


class SingleRow(NamedTuple):
    """One row for each device, for encoders whose segments differ widely in length."""

    positions: int  # Over all devices.
    spare: int  # The positions that a row has beyond an even share: the longest segment's.
    usual: int  # The median segment's positions.
    multiple: int  # Of a row's length.

    def holds(self, lengths: Lengths) -> bool:
        return lengths.sum() <= self.positions

    def place(self, lengths: Lengths, devices: int) -> tuple[Places, tuple[int, int]]:
        return balance_rows(lengths, devices), (1, self._row_length(devices))

    def tightened(self, steps: Sequence[Lengths], devices: int) -> "SingleRow":
        """Shorter rows with only a usual segment to spare, if these steps fit into them.

        The rare step that does not fit keeps the long rows, and is compiled too.
        """
        tight = self._replace(spare=self.usual)
        ends = ((balance_rows(each, devices)[:, 1] + each).max(initial=0) for each in steps)
        return tight if max(ends) <= tight._row_length(devices) else self

    def _row_length(self, devices: int) -> int:
        return min(round_up(self.positions / devices + self.spare, self.multiple), self.positions)


Budget = ShortRows | SingleRow


def make_budget(positions: float, windows: Sequence[Lengths], row_format: RowFormat) -> Budget:
    """Room for about so many positions, and for the segments of any one of the windows."""
    lengths = np.concatenate(windows)
    longest = int(lengths.max(initial=1))
    if multiple := row_format.single_row_multiple:
        needed = max(int(positions), 1, *(each.sum() for each in windows))
        usual = int(np.median(lengths)) if len(lengths) else 0
        return SingleRow(round_up(needed, multiple), longest, usual, multiple)
    several = SEGMENTS_PER_ROW * lengths.sum() / max(len(lengths), 1)
    length = round_up(max(longest, several), 16 * row_format.block)
    length = max(int(min(length, row_format.max_length)), longest)
    rows = max(len(fill_rows(each, length)) for each in windows)
    return ShortRows(max(round_up(positions / length, 1), rows, 1), length)
