"""Speech features on disk: extracted once, then read a step at a time."""

import functools
import logging
import threading
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import filelock
import numpy as np
from jaxtyping import Float

from scfa_jax.cache import cache_folder, digest, file_stamp
from scfa_jax.data.sharing import SharedCopy
from scfa_jax.devices import on_cpu
from scfa_jax.errors import UserError
from scfa_jax.features.clips import Clip, frame_sums, hearing_order
from scfa_jax.features.frontend import Ears
from scfa_jax.permissions import closed_bits, restrict

log = logging.getLogger(__name__)

# Of clips, beside an accelerator, which would otherwise wait for each step's reads.
KEPT_BYTES = 2**32


class Note(NamedTuple):
    frames: int
    seconds: float
    problem: str
    checksum: str
    notes: Sequence[str]
    level: float
    gap_seconds: float


class Store:
    """Holds each distinct clip once, however many turns use it."""

    def __init__(
        self, clips: Iterable[Clip], ears: Ears, shared: str = "", *, training: bool = False
    ) -> None:
        """`shared` is where other machines may have left the same features."""
        from scfa_jax.data.builder import ClipFeatures  # Text-only runs never pay for TFDS.

        ordered = hearing_order(clips)
        self._rows = {clip: row for row, clip in enumerate(ordered)}
        files = dict.fromkeys(clip.source for clip in ordered)
        stamps = [file_stamp(path) for path in files if isinstance(path, Path)]
        recipe = ears.recipe(training=training)
        folder = cache_folder("features") / digest(recipe, ordered, stamps)
        hear = functools.partial(ears.hear, ordered, training=training)
        copy = SharedCopy(shared, recipe, ordered) if shared else None
        self._places = f"{folder} and {copy.url}" if copy else str(folder)
        if copy:
            copy.fetch(folder)
        with filelock.FileLock(folder.with_suffix(".lock")):
            # TFDS sets the modes of its own files, so the folder around them keeps others out.
            folder.mkdir(exist_ok=True)
            restrict(folder, closed_bits(path for path in files if isinstance(path, Path)))
            builder = ClipFeatures(folder, hear, len(ordered), ears.format.shape)
            if not builder.is_prepared():
                log.info("Extracting features from %d clips into %s", len(ordered), folder)
                builder.prepare()
            if copy:
                copy.offer(folder)
        notes, self._sums = builder.read_notes()
        self._notes = [Note(**note) for note in notes]
        self._source = builder.as_data_source("clips")
        self._reading = threading.Lock()
        self._kept: dict[Clip, np.ndarray] = {}
        self._room = 0 if on_cpu() else KEPT_BYTES

    def note(self, clip: Clip) -> Note:
        return self._notes[self._rows[clip]]

    def read(self, clip: Clip) -> Float[np.ndarray, "frames ..."]:
        if (frames := self._kept.get(clip)) is not None:
            return frames
        try:
            with self._reading:
                frames = self._source[self._rows[clip]]["frames"]
                if frames.nbytes < self._room:
                    self._kept[clip], self._room = frames, self._room - frames.nbytes
                return frames
        except (RuntimeError, IndexError) as error:  # ArrayRecord checks its own checksums.
            raise UserError(
                f"The cached features are damaged ({error}). "
                f"Delete {self._places}, and they will be extracted again."
            ) from error

    def statistics(self, clips: Collection[Clip]) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the deviation over all frames of these distinct clips."""
        sums = self._sums
        if len(clips) < len(self._rows):
            sums = sum((frame_sums(self.read(clip)) for clip in clips), np.zeros_like(sums))
        mean, square = sums / max(sum(self.note(clip).frames for clip in clips), 1)
        # The floor is for bands that are empty in training, as above 4 kHz on a telephone.
        deviation = np.sqrt(np.maximum(square - mean**2, 1e-2))
        return mean.astype(np.float32), deviation.astype(np.float32)
