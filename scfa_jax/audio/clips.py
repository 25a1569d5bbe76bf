"""From audio files to each clip's features, on all cores."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np

from scfa_jax.audio.decoding import UnreadableAudio, convert, read_recording
from scfa_jax.audio.level import at_standard_level, level_of
from scfa_jax.audio.timeline import SAMPLE_RATE, Recording
from scfa_jax.conversation import Turn
from scfa_jax.settings import AudioSettings
from scfa_jax.storage.cache import file_checksum

CLIPS_PER_PROCESS = 250  # Fewer take less time than a process takes to start.
CLIPS_PER_ROUND = 128  # For each process.
END_TOLERANCE = 0.5  # Seconds. Transcripts' last times often overshoot a little.
LONGEST_OVERSHOOT = 30.0  # Seconds. Whisper may let its last segment fill a window of this length.
LOUDEST = 8.0  # Processed sound may pass 1. Far past it, integers were cast without scaling.


@dataclasses.dataclass(frozen=True, eq=False)
class Samples:
    values: np.ndarray  # A column a channel.
    rate: int


class Clip(NamedTuple):
    # A file or its bytes, a caller's array, or a file already decoded.
    source: Path | bytes | Samples | Recording
    channel: int | None
    start: float | None
    end: float | None
    clock: str = "player"  # As in `Turn`.


# Problems that mean no sound, and not a fault in the file.
EMPTY, SILENT = "0 seconds long", "digital silence"

Extract = Callable[[np.ndarray], Any]  # From samples to frames. It is sent to other processes.


class ClipFeatures(NamedTuple):
    frames: Any = ()
    seconds: float = 0.0  # Before any cut to the limit.
    problem: str = ""  # Why there are no frames.
    checksum: str = ""  # Of the file's bytes, which unlike features are equal on every machine.
    notes: Sequence[str] = ()  # For the turn's prediction.
    level: float = 0.0  # In decibels.
    gap_seconds: float = 0.0  # By how much the recording's two clocks differ, if times cut it.


def frame_sums(frames: np.ndarray) -> np.ndarray:
    """The sum of the frames, and that of their squares."""
    frames = frames.astype(float)
    return np.stack([frames.sum(0), np.square(frames).sum(0)])


def clip_of(turn: Turn) -> Clip | None:
    if turn.audio is None:
        return None
    if isinstance(turn.audio, np.ndarray):
        assert turn.sample_rate
        return Clip(Samples(turn.audio, turn.sample_rate), turn.channel, turn.start, turn.end)
    # A whole clip has no times to keep, so nothing is put into its gaps.
    clock = "samples" if turn.start is None and turn.end is None else turn.clock
    assert isinstance(turn.audio, Path | str | bytes), "A file object is read when it is checked."
    file = turn.audio if isinstance(turn.audio, bytes) else Path(turn.audio)
    return Clip(file, turn.channel, turn.start, turn.end, clock)


def extraction_order(clips: Iterable[Clip | None]) -> list[Clip]:
    """Each clip once, with those of a recording and channel together."""

    def recording(clip: Clip) -> tuple[Path, bytes, str]:
        path = clip.source if isinstance(clip.source, Path) else Path()
        return path, clip.source if isinstance(clip.source, bytes) else b"", str(clip.channel)

    return sorted(dict.fromkeys(filter(None, clips)), key=recording)


def extract_clips(
    clips: Sequence[Clip], audio: AudioSettings, extract: Extract
) -> Iterator[ClipFeatures]:
    """Yields each clip's features in order. Neighbours from one recording share its decoding."""
    max_seconds = audio.max_seconds
    if audio.standard_level:
        extract = functools.partial(at_standard_level, extract)
    groups = [list(group) for _, group in itertools.groupby(clips, lambda clip: clip[:2])]
    jobs = min(joblib.cpu_count(), len(groups), 1 + len(clips) // CLIPS_PER_PROCESS)
    # An array would be copied to another process whole, for each turn that is cut from it.
    if jobs <= 1 or not all(isinstance(clip.source, Path) for clip in clips):
        for group in groups:
            yield from _extract_recording(group, max_seconds, extract)
        return
    # In rounds, or the workers would run ahead of a slow reader and fill the memory.
    size = jobs * max(CLIPS_PER_ROUND * len(groups) // len(clips), 1)
    with joblib.Parallel(jobs) as parallel:
        for start in range(0, len(groups), size):
            part = groups[start : start + size]
            work = (joblib.delayed(_extract_all)(group, max_seconds, extract) for group in part)
            yield from itertools.chain.from_iterable(parallel(work))


def _extract_all(clips: Sequence[Clip], max_seconds: float, extract: Extract) -> list[ClipFeatures]:
    return list(_extract_recording(clips, max_seconds, extract))


def _extract_recording(
    clips: Sequence[Clip], max_seconds: float, extract: Extract
) -> Iterator[ClipFeatures]:
    source, checksum = clips[0].source, ""
    if isinstance(source, Samples):
        yield from (
            _extract_clip(source.values, source.rate, c, max_seconds, extract) for c in clips
        )
        return
    if isinstance(file := source, Path | bytes):
        try:
            source = read_recording(file, clips[0].channel)
            checksum = file_checksum(file) if isinstance(file, Path) else ""
        except UnreadableAudio as error:
            yield from [ClipFeatures(problem=str(error))] * len(clips)
            return
    assert isinstance(source, Recording)
    without_gaps = functools.cache(source.without_gaps)
    for clip in clips:
        recording = source if clip.clock == "player" else without_gaps()
        features = _extract_clip(recording.samples, SAMPLE_RATE, clip, max_seconds, extract)
        start, is_cut = clip.start or 0.0, clip.start is not None or clip.end is not None
        if any(0 < at / SAMPLE_RATE - start <= features.seconds for at in recording.damage):
            features = features._replace(notes=(*features.notes, "damaged_audio"))
        yield features._replace(checksum=checksum, gap_seconds=source.gap_seconds * is_cut)


def _extract_clip(
    recording: np.ndarray, rate: int, clip: Clip, max_seconds: float, extract: Extract
) -> ClipFeatures:
    length = len(recording) / rate
    start, end = clip.start or 0.0, length if clip.end is None else clip.end
    if max(start, end - LONGEST_OVERSHOOT) > length:
        return ClipFeatures(
            problem=f"the turn's times run past the recording's end, at {length:.2f} s"
        )
    samples = recording[round(start * rate) : round(end * rate)]
    kept = samples[: round(max_seconds * rate)]
    if isinstance(clip.source, Samples):
        if kept.dtype.kind == "f" and not np.abs(kept).max(initial=0) <= LOUDEST:
            return ClipFeatures(
                problem="float samples must be finite, and scaled to lie within -1 and 1"
            )
        kept = convert(kept, rate, clip.channel)
    if not len(kept):
        return ClipFeatures(problem=EMPTY)
    if not np.abs(kept).max() < 1e9:
        return ClipFeatures(problem="corrupt: its samples are out of range")
    if not np.ptp(kept):
        return ClipFeatures(problem=SILENT)
    notes = {
        "shortened_audio": len(samples) / rate > max_seconds,
        "ends_past_audio": end - length > END_TOLERANCE,
    }
    noted = tuple(filter(notes.get, notes))
    return ClipFeatures(extract(kept), len(samples) / rate, notes=noted, level=level_of(kept))
