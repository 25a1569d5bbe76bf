"""Tells channels that hold different parties from ordinary stereo, by their levels over time."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from scipy.ndimage import binary_dilation, maximum_filter1d

from scfa_jax.audio.timeline import SAMPLE_RATE

FRAME = SAMPLE_RATE // 20  # Samples.
ECHO_FRAMES = 9  # A voice reaches the other channels within so many frames, or 0.4 s.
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
        coming = maximum_filter1d(self._levels, ECHO_FRAMES, origin=-(ECHO_FRAMES // 2))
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
        recent = maximum_filter1d(self._levels, ECHO_FRAMES, origin=ECHO_FRAMES // 2)
        crosstalk = np.delete(recent + self._leaks[:, index, None], index, axis=0).max(axis=0)
        # A word's soft start and end stay with it.
        is_own = binary_dilation(self._levels[index] > crosstalk + MARGIN, iterations=2)
        samples = self._channels[index]
        return samples * is_own.repeat(FRAME)[: len(samples)]


def _levels(samples: np.ndarray, frames: int) -> Float[np.ndarray, " frames"]:
    power = np.pad(samples, (0, frames * FRAME - len(samples))).reshape(frames, FRAME).var(axis=1)
    return 10 * np.log10(power + 10 ** (FLOOR / 10))


def _loud_frames(levels: Float[np.ndarray, " frames"], speech: Sequence[slice]) -> np.ndarray:
    spoken = np.concatenate([np.arange(s.start // FRAME, -(-s.stop // FRAME)) for s in speech])
    return spoken[levels[spoken] >= np.percentile(levels[spoken], 99) - LOUD]
