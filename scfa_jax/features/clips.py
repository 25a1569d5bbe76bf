"""From audio files to each clip's features, on all cores."""

import hashlib
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import joblib
import numpy as np
from jaxtyping import Float

from scfa_jax.conversation import Turn
from scfa_jax.features.decoding import SAMPLE_RATE, UnreadableAudio, decode
from scfa_jax.features.log_mel import MELS, log_mel

CLIPS_PER_PROCESS = 500  # Fewer take less time than a process takes to import librosa.
END_TOLERANCE = 0.5  # Seconds. Transcripts' last times often overshoot a little.


class Clip(NamedTuple):
    path: Path
    channel: int | None
    start: float | None
    end: float | None


class Heard(NamedTuple):
    frames: Float[np.ndarray, "frames mels 3"]
    seconds: float = 0.0  # Before any cut to the limit.
    problem: str = ""  # Why there are no frames.
    checksum: str = ""  # Of the file's bytes, which unlike features are equal on every machine.


def clip_of(turn: Turn) -> Clip | None:
    return None if turn.audio is None else Clip(turn.audio, turn.channel, turn.start, turn.end)


def hear(clips: Sequence[Clip], max_seconds: float) -> Iterator[Heard]:
    """In order. Neighbours from one recording and channel share one decoding."""
    groups = [list(group) for _, group in itertools.groupby(clips, lambda clip: clip[:2])]
    jobs = min(joblib.cpu_count(), len(groups), 1 + len(clips) // CLIPS_PER_PROCESS)
    work = (joblib.delayed(_hear_recording)(group, max_seconds) for group in groups)
    return itertools.chain.from_iterable(joblib.Parallel(jobs, return_as="generator")(work))


def _hear_recording(clips: Sequence[Clip], max_seconds: float) -> list[Heard]:
    path, channel, _, _ = clips[0]
    try:
        samples = decode(path, channel)
    except UnreadableAudio as error:
        return [_unheard(str(error))] * len(clips)
    with path.open("rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return [_hear_clip(samples, clip, max_seconds)._replace(checksum=checksum) for clip in clips]


def _hear_clip(samples: np.ndarray, clip: Clip, max_seconds: float) -> Heard:
    length = len(samples) / SAMPLE_RATE
    start, end = clip.start or 0.0, length if clip.end is None else clip.end
    if max(start, end - END_TOLERANCE) > length:
        return _unheard(f"the turn's times run past the file's end, at {length:.2f} s")
    samples = samples[round(start * SAMPLE_RATE) : round(end * SAMPLE_RATE)]
    if not len(samples):
        return _unheard("0 seconds long")
    heard = samples[: round(max_seconds * SAMPLE_RATE)]
    if not np.abs(heard).max() < 1e9:
        return _unheard("corrupt: its samples are out of range")
    return Heard(log_mel(heard), len(samples) / SAMPLE_RATE)


def _unheard(problem: str) -> Heard:
    return Heard(np.zeros((0, MELS, 3), np.float16), problem=problem)
