"""A chart's axis: round ticks, and where a value lies along it."""

import dataclasses
import math
from collections.abc import Callable, Iterable

from scfa_jax.reports.wording import clock

_ROUND = [digit * 10.0**power for power in range(-3, 10) for digit in (1, 2, 5)]
_WHOLE = [step for step in _ROUND if step >= 1]
_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, *(3600 * step for step in _WHOLE)]


@dataclasses.dataclass(frozen=True)
class Axis:
    low: float
    high: float
    step: float
    spell: Callable[[float], str]

    def at(self, value: float) -> float:
        """The value's place, in percent of the axis."""
        return round(100 * (value - self.low) / (self.high - self.low), 3)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Each tick's place and label."""
        # The margins keep a tick at either end that division puts a hair outside.
        first = math.ceil(self.low / self.step - 1e-9)
        last = math.floor(self.high / self.step + 1e-9)
        values = (index * self.step for index in range(first, last + 1))
        return [(self.at(value), self.spell(value)) for value in values]


def count_axis(first: int, last: int) -> Axis:
    """Gives each whole number a slot of width one, so that a single one still has room."""
    return Axis(first - 0.5, last + 0.5, _step(last - first, _WHOLE), "{:,.0f}".format)


def time_axis(start: float, end: float) -> Axis:
    low, high = math.floor(start), max(end, start + 1)
    return Axis(low, high, _step(high - low, _SECONDS), clock)


def value_axis(values: Iterable[float], spell: Callable[[float], str] = "{:g}".format) -> Axis:
    """Runs between the round numbers on either side of the values."""
    ordered = sorted(values) or [0.0]
    step = _step(max(ordered[-1] - ordered[0], 0.05), _ROUND)
    low, high = math.floor(ordered[0] / step), math.ceil(ordered[-1] / step)
    if low == high:
        low, high = (low - 1, high) if low > 0 else (low, high + 1)
    return Axis(low * step, high * step, step, spell)


def _step(span: float, steps: list[float]) -> float:
    """The finest step that leaves few enough labels for a phone."""
    return next((step for step in steps if span / step <= 5), span / 5)
