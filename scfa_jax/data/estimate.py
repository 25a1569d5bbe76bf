"""The sizes that clips' features will have, from the files' headers alone."""

import functools
from collections.abc import Callable, Collection, Iterable, Iterator

import numpy as np

from scfa_jax.audio.clips import Clip, ClipFeatures, Samples, extraction_order
from scfa_jax.audio.decoding import stated_seconds
from scfa_jax.audio.timeline import SAMPLE_RATE


class Estimate:
    """Takes the place of a `Store` in a dry run. Every frame is zero."""

    def __init__(
        self,
        clips: Iterable[Clip | None],
        extract: Callable[[list[Clip]], Iterator[ClipFeatures]],
        max_seconds: float,
    ) -> None:
        # Two stretches of noise show how an encoder's frames grow with a clip's length.
        noise = np.random.default_rng(0).normal(0, 0.1, (2 * SAMPLE_RATE, 1)).astype(np.float32)
        known = np.array([0.5, 1]) * min(max_seconds, 2)
        probes = [Clip(Samples(noise, SAMPLE_RATE), None, 0, end) for end in known]
        short, long = (np.asarray(each.frames) for each in extract(probes))
        slope, offset = np.polyfit(known, [len(short), len(long)], 1)
        self._frame, length_of = (
            np.zeros(long.shape[1:], np.float16),
            functools.cache(stated_seconds),
        )
        self.features: dict[Clip, ClipFeatures] = {}
        for clip in extraction_order(clips):
            seconds = (length_of(clip.source) if clip.end is None else clip.end) - (clip.start or 0)
            count = round(offset + slope * min(seconds, max_seconds)) if seconds > 0 else 0
            frames = np.broadcast_to(self._frame, (max(count, 0), *self._frame.shape))
            self.features[clip] = ClipFeatures(frames, seconds)

    def statistics(self, clips: Collection[Clip]) -> tuple[np.ndarray, np.ndarray]:
        return self._frame.astype(np.float32), self._frame.astype(np.float32) + 1
