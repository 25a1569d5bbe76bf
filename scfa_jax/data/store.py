"""Speech features on disk: extracted once, then read a step at a time."""

import logging
import threading
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import filelock
import numpy as np
from jaxtyping import Float

from scfa_jax.cache import cache_folder, digest, file_stamp
from scfa_jax.features.clips import Clip
from scfa_jax.features.log_mel import RECIPE

log = logging.getLogger(__name__)


class Note(NamedTuple):
    frames: int
    seconds: float
    problem: str
    checksum: str


class Store:
    """Holds each distinct clip once, however many turns use it."""

    def __init__(self, clips: Iterable[Clip], max_seconds: float) -> None:
        from scfa_jax.data.builder import ClipFeatures  # Text-only runs never pay for TFDS.

        ordered = sorted(dict.fromkeys(clips), key=lambda clip: (clip.path, str(clip.channel)))
        self._rows = {clip: row for row, clip in enumerate(ordered)}
        stamps = [file_stamp(path) for path in dict.fromkeys(clip.path for clip in ordered)]
        folder = cache_folder("features") / digest(RECIPE, max_seconds, ordered, stamps)
        with filelock.FileLock(folder.with_suffix(".lock")):
            builder = ClipFeatures(folder, ordered, max_seconds)
            if not builder.is_prepared():
                log.info("Extracting features from %d clips into %s", len(ordered), folder)
                builder.prepare()
        notes, self._sums = builder.read_notes()
        self._notes = [Note(**note) for note in notes]
        self._source = builder.as_data_source("clips")
        self._reading = threading.Lock()

    def note(self, clip: Clip) -> Note:
        return self._notes[self._rows[clip]]

    def read(self, clips: Sequence[Clip]) -> list[Float[np.ndarray, "frames mels 3"]]:
        with self._reading:
            return [self._source[self._rows[clip]]["frames"] for clip in clips]

    def statistics(self) -> tuple[Float[np.ndarray, "mels 3"], Float[np.ndarray, "mels 3"]]:
        """The mean and the deviation over all frames."""
        frames = max(sum(note.frames for note in self._notes), 1)
        mean, square = self._sums.sum(0, dtype=float) / frames
        # The floor is for bands that are empty in training, as above 4 kHz on a telephone.
        deviation = np.sqrt(np.maximum(square - mean**2, 1e-2))
        return mean.astype(np.float32), deviation.astype(np.float32)
