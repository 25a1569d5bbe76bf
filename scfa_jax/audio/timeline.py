"""A recording's two clocks: a player's, which follows timestamps, and the count of its samples.

They part where the sound starts late or has a gap. Subtitles follow the player. Whisper decodes the
samples end to end, so its transcripts follow the count.
"""

import dataclasses

import numpy as np
from numpy.typing import NDArray

SAMPLE_RATE = 16_000  # Hz.
JITTER = 0.05  # Seconds by which a timestamp may be off without marking a gap.
# Seconds. In formats whose timestamps may restart, FFmpeg takes a longer jump for a restart too.
RESTART = 10.0


@dataclasses.dataclass(frozen=True, eq=False)
class Recording:
    """Mono samples on a player's clock. The other fields are indices into them."""

    samples: NDArray[np.float32]
    gaps: tuple[tuple[int, int], ...] = ()  # The start and end of each silence that was put in.
    damage: tuple[int, ...] = ()  # Where a packet could not be decoded.

    @property
    def gap_seconds(self) -> float:
        return sum(end - start for start, end in self.gaps) / SAMPLE_RATE

    def without_gaps(self) -> "Recording":
        """The same sound on the clock that counts samples."""
        if not self.gaps:
            return self
        pieces = np.split(self.samples, np.ravel(self.gaps))[::2]
        starts, ends = np.transpose(self.gaps)
        damage = (at - int(np.clip(at - starts, 0, ends - starts).sum()) for at in self.damage)
        return Recording(np.concatenate(pieces), (), tuple(damage))

    def mixed_with(self, other: "Recording") -> "Recording":
        """The sum with another track of the same file. The gaps stay those of this one."""
        shorter, longer = sorted((self.samples, other.samples), key=len)
        mixed = longer.copy()
        mixed[: len(shorter)] += shorter
        return Recording(mixed, self.gaps, self.damage + other.damage)


class Timeline:
    """Follows a track's timestamps as it is decoded, to find its gaps."""

    def __init__(self, origin: float | None, *, may_jump: bool = False) -> None:
        """`origin` is the timestamp that a player shows as zero. With None, they are ignored."""
        self._origin, self._may_jump = origin, may_jump
        self.seconds = 0.0  # On the player's clock, up to the end of the last frame.
        self._gaps: list[tuple[float, float]] = []
        self._damage: list[float] = []

    def add_frame(self, timestamp: float | None, duration: float) -> None:
        if timestamp is not None and self._origin is not None:
            late = timestamp - self._origin - self.seconds
            if self._may_jump and self.seconds and not -JITTER < late < RESTART:
                self._origin += late
            elif late > JITTER:
                self._gaps.append((self.seconds, self.seconds + late))
                self.seconds += late
        self.seconds += duration

    def add_damage(self) -> None:
        self._damage.append(self.seconds)

    def place(self, decoded: NDArray[np.float32]) -> Recording:
        """The track's samples, with silence in its gaps."""
        gaps = tuple((_index(start), _index(end)) for start, end in self._gaps)
        if gaps:
            starts, ends = np.transpose(gaps)
            lengths = ends - starts
            pieces = np.split(decoded, starts - (np.cumsum(lengths) - lengths))
            decoded = np.zeros(max(len(decoded) + lengths.sum(), ends[-1]), np.float32)
            for start, piece in zip((0, *ends), pieces, strict=True):
                decoded[start : start + len(piece)] = piece
        # Tags and cut frames at either end of a file are harmless.
        inner = (at for at in self._damage if 0 < at < self.seconds)
        return Recording(decoded, gaps, tuple(map(_index, inner)))


def _index(seconds: float) -> int:
    return round(seconds * SAMPLE_RATE)
