"""Tells channels that hold different parties from ordinary stereo, by their levels over time."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

from scfa_jax.audio.timeline import SAMPLE_RATE

FRAME = SAMPLE_RATE // 20  # Samples.
ECHO_FRAMES = 8  # A voice reaches the other channels within so many frames, or 0.4 s.
# In decibels.
FLOOR = -100.0
LOUD = 10.0  # A channel's own party speaks within this much of its loudest speech.
SEPARATION = 20.0  # The least swing in two channels' balance when the other party speaks.
MARGIN = 6.0  # A frame is crosstalk unless it is this much louder than crosstalk would be.


class Parties:
    """Compares two or more channels, each of which has stretches of speech."""

    def __init__(self, channels: Sequence[np.ndarray], speech: Sequence[Sequence[slice]]) -> None:
        self._channels = channels
        frames = -(-max(map(len, channels)) // FRAME)
        self._levels = np.array([_levels(samples, frames) for samples in channels])
        coming = _running_max(self._levels, 0, ECHO_FRAMES)
        loud = map(_loud_frames, self._levels, speech)
        # Entry [a, b] is channel b's level, less a's, when a is loud and just after.
        self._leaks = np.array(
            [np.median(coming[:, at] - coming[own, at], axis=1) for own, at in enumerate(loud)]
        )

    @property
    def are_apart(self) -> bool:
        """Whether each channel has a party of its own. The channels' gains cancel in the sum."""
        swings = -(self._leaks + self._leaks.T)
        return bool(swings[np.triu_indices(len(swings), 1)].min() >= SEPARATION)

    def alone(self, index: int) -> np.ndarray:
        """The channel's samples, silenced wherever they hold only what leaks in from the others."""
        recent = _running_max(self._levels, ECHO_FRAMES, 0)
        crosstalk = np.delete(recent + self._leaks[:, index, None], index, axis=0).max(axis=0)
        # A word's soft start and end stay with it.
        is_own = _running_max(self._levels[index] > crosstalk + MARGIN, 2, 2)
        samples = self._channels[index]
        return samples * is_own.repeat(FRAME)[: len(samples)]


def _levels(samples: np.ndarray, frames: int) -> Float[np.ndarray, " frames"]:
    power = np.pad(samples, (0, frames * FRAME - len(samples))).reshape(frames, FRAME).var(axis=1)
    return 10 * np.log10(power + 10 ** (FLOOR / 10))


def _running_max(values: np.ndarray, before: int, after: int) -> np.ndarray:
    """The highest value from so many frames before each frame to so many after it."""
    padded = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(before, after)], "edge")
    return sliding_window_view(padded, before + 1 + after, axis=-1).max(axis=-1)


def _loud_frames(levels: Float[np.ndarray, " frames"], speech: Sequence[slice]) -> np.ndarray:
    spoken = np.concatenate([np.arange(s.start // FRAME, -(-s.stop // FRAME)) for s in speech])
    return spoken[levels[spoken] >= np.percentile(levels[spoken], 99) - LOUD]
