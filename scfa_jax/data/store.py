"""Speech features on disk: extracted once, then read a step at a time."""

import functools
import logging
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import filelock
import numpy as np
from jaxtyping import Float

from scfa_jax.audio.clips import Clip, ClipFeatures, extraction_order, frame_sums
from scfa_jax.data.sharing import SharedCopy
from scfa_jax.errors import UserError
from scfa_jax.runtime.devices import on_cpu
from scfa_jax.storage.cache import cache_folder, digest, file_stamp
from scfa_jax.storage.permissions import closed_bits, restrict

log = logging.getLogger(__name__)

# Features kept in memory beside an accelerator, which would otherwise wait for each step's reads.
KEPT_BYTES = 2**32


class StoredFrames:
    """A clip's frames, which stay on disk until NumPy asks for them."""

    def __init__(self, count: int, read: Callable[[], np.ndarray]) -> None:
        self._count, self._read = count, read

    def __len__(self) -> int:
        return self._count

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self._read(), dtype, copy=copy)


class Store:
    """The feature cache for some clips. It holds each one once, however many turns use it."""

    def __init__(
        self,
        clips: Iterable[Clip | None],
        extract: Callable[[list[Clip]], Iterator[ClipFeatures]],
        recipe: Any,
        frame_shape: tuple[int, ...],
        shared: str = "",
    ) -> None:
        """Extracts the clips, unless the cache or the `shared` place has them by this recipe."""
        from scfa_jax.data.builder import ClipBuilder  # Text-only runs never pay for TFDS.

        ordered = extraction_order(clips)
        self._rows = {clip: row for row, clip in enumerate(ordered)}
        files = dict.fromkeys(clip.source for clip in ordered)
        stamps = [file_stamp(path) for path in files if isinstance(path, Path)]
        folder = cache_folder("features") / digest(recipe, ordered, stamps)
        copy = SharedCopy(shared, recipe, ordered) if shared else None
        self._places = f"{folder} and {copy.url}" if copy else str(folder)
        if copy:
            copy.fetch(folder)
        with filelock.FileLock(folder.with_suffix(".lock")):
            # TFDS sets the modes of its own files, so the folder around them keeps others out.
            folder.mkdir(exist_ok=True)
            restrict(folder, closed_bits(path for path in files if isinstance(path, Path)))
            builder = ClipBuilder(folder, lambda: extract(ordered), len(ordered), frame_shape)
            if not builder.is_prepared():
                log.info("Extracting features from %d clips into %s", len(ordered), folder)
                builder.prepare()
            if copy:
                copy.offer(folder)
        notes, self._sums = builder.read_notes()
        self.features: dict[Clip, ClipFeatures] = {}
        for clip, note in zip(ordered, notes, strict=True):
            frames = StoredFrames(note.pop("frames"), functools.partial(self.read, clip))
            self.features[clip] = ClipFeatures(frames, **note)
        self._source = builder.as_data_source("clips")
        self._reading = threading.Lock()
        self._kept: dict[Clip, np.ndarray] = {}
        self._room = 0 if on_cpu() else KEPT_BYTES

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
        mean, square = sums / max(sum(len(self.features[clip].frames) for clip in clips), 1)
        # The floor is for bands that are empty in training, as above 4 kHz on a telephone.
        deviation = np.sqrt(np.maximum(square - mean**2, 1e-2))
        return mean.astype(np.float32), deviation.astype(np.float32)
