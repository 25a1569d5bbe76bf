"""The feature cache is a folder of pieces. Each holds some clips, and is whole or absent.

A clip is found by its file's contents, so a file may be moved, copied or given other permissions.
"""

import contextlib
import functools
import json
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from scfa_jax.audio.clips import Clip, ClipFeatures, frame_sums
from scfa_jax.storage.atomic import atomic_write
from scfa_jax.storage.building import build_once
from scfa_jax.storage.cache import digest, file_checksum, file_stamp
from scfa_jax.storage.permissions import restrict
from scfa_jax.storage.remote import MARKER

NOTES, SUMS, STAMPS = "notes.json", "sums.npy", ".stamps.json"
# A piece ends at either limit. The first is the most work that a kill loses.
PIECE_SECONDS, PIECE_BYTES = 60.0, 2**26


class ClipKeys(NamedTuple):
    content: str
    stamp: str  # Stands for the content while the file is untouched, which spares reading it.


class Entry(NamedTuple):
    piece: Path
    row: int
    note: dict[str, Any]  # The clip's `ClipFeatures`, with the count of its frames.


def read_index(folder: Path) -> tuple[dict[str, Entry], dict[str, str]]:
    """Every cached clip by its content key, and those keys by the stamp keys."""
    entries, contents = dict[str, Entry](), dict[str, str]()
    for path in sorted(folder.glob(f"{'?' * len(digest())}/{NOTES}")):
        with contextlib.suppress(PermissionError):  # Another user's private clips.
            for row, (content, stamp, note) in enumerate(json.loads(path.read_bytes())):
                entries.setdefault(content, Entry(path.parent, row, note))
                contents[stamp] = content
    for path in folder.glob(f"*{STAMPS}"):
        with contextlib.suppress(PermissionError):
            contents |= json.loads(path.read_bytes())
    return entries, contents


def note_stamps(folder: Path, keys: Iterable[ClipKeys]) -> None:
    """Notes the new stamps of cached clips, so that their files are not read at every start."""
    if contents := {each.stamp: each.content for each in keys}:
        with atomic_write(folder / f"{digest(sorted(contents))}{STAMPS}") as file:
            file.write(json.dumps(contents).encode())


def clip_keys(clips: Iterable[Clip], known: dict[str, str]) -> dict[Clip, ClipKeys]:
    """Reads only the files whose stamp keys are not among the `known`."""

    @functools.cache
    def content_of(path: Any) -> Any:
        try:
            return file_checksum(path)
        except OSError as error:  # Extraction names the fault.
            return str(path), error.errno

    stamp_of, keys = functools.cache(file_stamp), {}
    for clip in clips:
        stamp = digest(clip, stamp_of(clip.source))
        keys[clip] = ClipKeys(known.get(stamp) or digest(content_of(clip.source), clip[1:]), stamp)
    return keys


def write_pieces(
    folder: Path,
    extracted: Iterable[tuple[ClipKeys, ClipFeatures]],
    shape: tuple[int, ...],
    closed: int,
) -> Iterator[Path]:
    """Writes the clips as they come, and yields each piece. `closed` are mode bits to take away."""
    group, size, started = [], 0, time.monotonic()
    for keys, clip in extracted:
        frames = np.asarray(clip.frames, np.float16).reshape(-1, *shape)
        group.append((keys, clip._replace(frames=frames)))
        size += frames.nbytes
        if size >= PIECE_BYTES or time.monotonic() - started >= PIECE_SECONDS:
            yield _write_piece(folder, group, shape, closed)
            group, size, started = [], 0, time.monotonic()
    if group:
        yield _write_piece(folder, group, shape, closed)


def open_piece(piece: Path, shape: tuple[int, ...]) -> Any:
    """The piece's records, by row."""
    from scfa_jax.data.builder import ClipBuilder  # Text-only runs never pay for TFDS.

    return ClipBuilder(piece, shape).as_data_source("clips")


def _write_piece(
    folder: Path,
    clips: Sequence[tuple[ClipKeys, ClipFeatures]],
    shape: tuple[int, ...],
    closed: int,
) -> Path:
    from scfa_jax.data.builder import ClipBuilder

    def fill(scratch: Path) -> None:
        # TFDS sets the modes of its own files, so the folder around them keeps others out.
        restrict(scratch, closed)
        ClipBuilder(scratch, shape).write(clip.frames for _, clip in clips)
        notes = [[*keys, clip._asdict() | {"frames": len(clip.frames)}] for keys, clip in clips]
        (scratch / NOTES).write_text(json.dumps(notes))
        np.save(scratch / SUMS, sum(frame_sums(clip.frames) for _, clip in clips))
        (scratch / MARKER).touch()

    return build_once(folder / digest([keys.content for keys, _ in clips]), fill)
