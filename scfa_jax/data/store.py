"""Speech features on disk: extracted once, then read a step at a time."""

import collections
import functools
import json
import logging
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import filelock
import numpy as np
from jaxtyping import Float
from tqdm import tqdm

from scfa_jax.audio.clips import Clip, ClipFeatures, extraction_order, frame_sums
from scfa_jax.data.pieces import (
    NOTES,
    SUMS,
    clip_keys,
    note_stamps,
    open_piece,
    read_index,
    write_pieces,
)
from scfa_jax.data.sharing import SharedPieces
from scfa_jax.errors import UserError
from scfa_jax.runtime.devices import on_cpu
from scfa_jax.storage.cache import cache_folder, digest
from scfa_jax.storage.permissions import closed_bits, restrict

log = logging.getLogger(__name__)

# Features kept in memory beside an accelerator, which would otherwise wait for each step's reads.
KEPT_BYTES = 2**32
OPEN_PIECES = 256  # Each takes a file descriptor.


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
        """Extracts the clips that neither the cache nor the `shared` place has by this recipe."""
        ordered, folder = extraction_order(clips), cache_folder(f"features/{digest(recipe)}")
        closed = closed_bits({clip.source for clip in ordered if isinstance(clip.source, Path)})
        copies = SharedPieces(shared, folder) if shared else None
        self._shared = f" and its copy in {copies.url}" if copies else ""
        # A second process with the same clips waits, and then finds them.
        with filelock.FileLock(folder / f".{digest(ordered)}.lock"):
            entries, known = read_index(folder)
            keys = clip_keys(ordered, known)
            if copies:
                copies.fetch({each.content for each in keys.values()} - entries.keys(), closed)
                entries, _ = read_index(folder)
            cached = (each for each in keys.values() if each.content in entries)
            note_stamps(folder, (each for each in cached if each.stamp not in known))
            new = {each.content: clip for clip, each in keys.items() if each.content not in entries}
            if missing := extraction_order(new.values()):
                log.info("Extracting features from %d clips into %s", len(missing), folder)
                bar = tqdm(extract(missing), "Extracting", len(missing), leave=False, disable=None)
                extracted = zip(map(keys.__getitem__, missing), bar, strict=True)
                for piece in write_pieces(folder, extracted, frame_shape, closed):
                    if copies:
                        copies.offer([piece])
                entries, _ = read_index(folder)
        self._entries = {clip: entries[each.content] for clip, each in keys.items()}
        self._sizes, rows = {}, {entry[:2] for entry in self._entries.values()}
        for piece, used in collections.Counter(piece for piece, _ in rows).items():
            restrict(piece, closed)
            self._sizes[piece] = len(json.loads((piece / NOTES).read_bytes()))
            # A piece with other clips in it may hold another corpus's, which must stay here.
            if copies and used == self._sizes[piece]:
                copies.offer([piece])
        self.features: dict[Clip, ClipFeatures] = {}
        for clip, (_, _, note) in self._entries.items():
            frames = StoredFrames(note["frames"], functools.partial(self.read, clip))
            self.features[clip] = ClipFeatures(**note)._replace(frames=frames)
        self._open = functools.lru_cache(OPEN_PIECES)(lambda piece: open_piece(piece, frame_shape))
        self._reading = threading.Lock()
        self._kept: dict[Clip, np.ndarray] = {}
        self._room = 0 if on_cpu() else KEPT_BYTES

    def read(self, clip: Clip) -> Float[np.ndarray, "frames ..."]:
        if (frames := self._kept.get(clip)) is not None:
            return frames
        piece, row, _ = self._entries[clip]
        try:
            with self._reading:
                frames = self._open(piece)[row]["frames"]
                if frames.nbytes < self._room:
                    self._kept[clip], self._room = frames, self._room - frames.nbytes
                return frames
        except (RuntimeError, IndexError) as error:  # ArrayRecord checks its own checksums.
            raise UserError(
                f"The cached features are damaged ({error}). "
                f"Delete {piece}{self._shared}, and they will be extracted again."
            ) from error

    def statistics(self, clips: Collection[Clip]) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the deviation over all frames of these distinct clips."""
        by_piece = collections.defaultdict(list)
        for clip in clips:
            by_piece[self._entries[clip].piece].append(clip)
        sums: Any = sum(self._sums(piece, members) for piece, members in by_piece.items())
        mean, square = sums / max(sum(len(self.features[clip].frames) for clip in clips), 1)
        # The floor is for bands that are empty in training, as above 4 kHz on a telephone.
        deviation = np.sqrt(np.maximum(square - mean**2, 1e-2))
        return mean.astype(np.float32), deviation.astype(np.float32)

    def _sums(self, piece: Path, clips: list[Clip]) -> Any:
        """The `frame_sums` of clips in one piece. Those of a whole piece are stored with it."""
        rows = sorted(self._entries[clip].row for clip in clips)
        if rows == list(range(self._sizes[piece])):
            return np.load(piece / SUMS)
        return sum(frame_sums(self.read(clip)) for clip in clips)
