"""From audio files to each clip's features, on all cores."""

import hashlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
from jaxtyping import Int

from scfa_jax.conversation import Turn
from scfa_jax.features.decoding import SAMPLE_RATE, UnreadableAudio, decode

CLIPS_PER_PROCESS = 500  # Fewer take less time than a process takes to import librosa.
CLIPS_PER_ROUND = 128  # For each process.
END_TOLERANCE = 0.5  # Seconds. Transcripts' last times often overshoot a little.


class Clip(NamedTuple):
    path: Path
    channel: int | None
    start: float | None
    end: float | None


class FrameFormat(NamedTuple):
    """A frame's shape, and how clips of such frames lie in a batch's row."""

    shape: tuple[int, ...]
    block: int  # A clip starts on a multiple of this.
    gap: int  # Empty frames after a clip.
    multiple: int  # Of a row's length.

    def room(self, frames: Int[np.ndarray, " turns"]) -> Int[np.ndarray, " turns"]:
        return np.where(frames > 0, -(-(frames + self.gap) // self.block) * self.block, 0)


Extract = Callable[[np.ndarray], Any]  # From samples to frames. It is sent to other processes.


class Heard(NamedTuple):
    frames: Any = ()
    seconds: float = 0.0  # Before any cut to the limit.
    problem: str = ""  # Why there are no frames.
    checksum: str = ""  # Of the file's bytes, which unlike features are equal on every machine.


def clip_of(turn: Turn) -> Clip | None:
    return None if turn.audio is None else Clip(turn.audio, turn.channel, turn.start, turn.end)


def hear(clips: Sequence[Clip], max_seconds: float, extract: Extract) -> Iterator[Heard]:
    """In order. Neighbours from one recording and channel share one decoding."""
    groups = [list(group) for _, group in itertools.groupby(clips, lambda clip: clip[:2])]
    jobs = min(joblib.cpu_count(), len(groups), 1 + len(clips) // CLIPS_PER_PROCESS)
    # In rounds, or the workers would run ahead of a slow reader and fill the memory.
    size = jobs * max(CLIPS_PER_ROUND * len(groups) // len(clips), 1)
    with joblib.Parallel(jobs) as parallel:
        for start in range(0, len(groups), size):
            part = groups[start : start + size]
            work = (joblib.delayed(_hear_recording)(group, max_seconds, extract) for group in part)
            yield from itertools.chain.from_iterable(parallel(work))


def _hear_recording(clips: Sequence[Clip], max_seconds: float, extract: Extract) -> list[Heard]:
    path, channel, _, _ = clips[0]
    try:
        samples = decode(path, channel)
    except UnreadableAudio as error:
        return [Heard(problem=str(error))] * len(clips)
    with path.open("rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return [
        _hear_clip(samples, clip, max_seconds, extract)._replace(checksum=checksum)
        for clip in clips
    ]


def _hear_clip(samples: np.ndarray, clip: Clip, max_seconds: float, extract: Extract) -> Heard:
    length = len(samples) / SAMPLE_RATE
    start, end = clip.start or 0.0, length if clip.end is None else clip.end
    if max(start, end - END_TOLERANCE) > length:
        return Heard(problem=f"the turn's times run past the file's end, at {length:.2f} s")
    samples = samples[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]
    if not len(samples):
        return Heard(problem="0 seconds long")
    heard = samples[: round(max_seconds * SAMPLE_RATE)]
    if not np.abs(heard).max() < 1e9:
        return Heard(problem="corrupt: its samples are out of range")
    return Heard(extract(heard), len(samples) / SAMPLE_RATE)
