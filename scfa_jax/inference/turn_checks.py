"""Checks on the turns that a program gives, as the file readers make on theirs."""

import dataclasses
import inspect
import math
import numbers
import os
from pathlib import Path
from typing import Any

import numpy as np

from scfa_jax.conversation import CLOCKS, Turn
from scfa_jax.errors import UserError
from scfa_jax.transcripts.feature_files import feature_vector

MAX_CHANNELS = 8
RATES = 1000, 768_000
# Each file object that has been read, and its bytes, by its `id`. Holding it keeps the id its own.
FilesRead = dict[int, tuple[Any, bytes]]


def checked(turn: Any, origin: str, files: FilesRead | None = None) -> Turn:
    """The turn with its features as one vector, and its audio in one of three forms.

    These are an absolute path, a file's bytes, and an array with a column for each channel.
    Turns that are checked with the same `files` may share a file object, which is read once.
    """
    try:
        if not isinstance(turn, Turn):
            raise ValueError(f"expected a scfa_jax.Turn, not {type(turn).__name__}")
        if not isinstance(turn.text, str):
            raise ValueError(f"the text is {turn.text!r}. Give a string, which may be empty")
        start, end = _seconds(turn.start), _seconds(turn.end)
        if start is not None and end is not None and end < start:
            raise ValueError(f"it ends ({end}) before it starts ({start})")
        if not (turn.channel is None or isinstance(turn.channel, numbers.Integral)):
            raise ValueError(f"the channel is {turn.channel!r}. Count channels from 0")
        if turn.clock not in CLOCKS:
            raise ValueError(f"the clock is {turn.clock!r}. Give 'player' or 'samples'")
        audio = _audio(turn.audio, turn.sample_rate, {} if files is None else files)
        text_features, audio_features = (
            None if each is None else feature_vector(each)
            for each in (turn.text_features, turn.audio_features)
        )
    except ValueError as error:
        raise UserError(f"{origin}: {error}.") from None
    return dataclasses.replace(
        turn,
        speaker="" if turn.speaker is None else str(turn.speaker),
        audio=audio,
        sample_rate=int(turn.sample_rate or 0) if isinstance(audio, np.ndarray) else None,
        start=start,
        end=end,
        text_features=text_features,
        audio_features=audio_features,
        origin=turn.origin or origin,
    )


def _seconds(value: Any) -> float | None:
    if value is None:
        return None
    if not (isinstance(value, numbers.Real) and 0 <= float(value) < math.inf):
        raise ValueError(f"{value!r} is not a time. Give seconds from the recording's start")
    return float(value)


def _audio(audio: Any, rate: Any, files: FilesRead) -> Path | bytes | np.ndarray | None:
    if audio is None or isinstance(audio, str | os.PathLike):
        return Path(os.path.expanduser(audio)).absolute() if audio else None  # noqa: PTH111
    if hasattr(audio, "__array__"):
        return _samples(audio, rate)
    if not (isinstance(audio, bytes | bytearray | memoryview) or hasattr(audio, "read")):
        raise ValueError(
            f"the audio is a {type(audio).__name__}. Give a path, a file's bytes, a file object, "
            "or an array and its sample_rate"
        )
    if rate is not None:
        raise ValueError(
            "bytes are read as a file, which has its own rate. Leave out sample_rate, or give raw "
            "samples as an array, as in np.frombuffer(data, np.int16)"
        )
    if id(audio) not in files:
        files[id(audio)] = audio, _whole_file(audio) if hasattr(audio, "read") else bytes(audio)
    if not (data := files[id(audio)][1]):
        raise ValueError("the audio has no bytes. Give None for a turn with no sound")
    return data


def _whole_file(file: Any) -> bytes:
    """Reads from the start if the file can seek, and then leaves its position as it was."""
    if not isinstance(empty := file.read(0), bytes):
        if inspect.iscoroutine(empty):
            empty.close()
        raise ValueError(
            "the audio's file object gives no bytes. Open it with 'rb', or await its read()"
        )
    if not (hasattr(file, "seekable") and file.seekable()):
        return file.read()
    position = file.tell()
    file.seek(0)
    data = file.read()
    file.seek(position)
    return data


def _samples(audio: Any, rate: Any) -> np.ndarray:
    if not (
        isinstance(rate, numbers.Real) and RATES[0] <= float(rate) <= RATES[1] and rate % 1 == 0
    ):
        raise ValueError(f"an array needs its rate in Hz, as in sample_rate=16000, not {rate!r}")
    samples = np.asarray(audio)
    if samples.dtype.kind != "f" and samples.dtype not in (np.int16, np.int32):
        raise ValueError(f"the samples are {samples.dtype}. Give floats, int16 or int32")
    if samples.ndim == 1 or not samples.size:
        return samples.reshape(-1, 1)
    # soundfile puts channels last, and librosa first. There are fewer of them than samples.
    if samples.ndim != 2 or min(samples.shape) > MAX_CHANNELS:
        raise ValueError(
            f"the samples have shape {samples.shape}. "
            f"Give one axis of time, and at most one of up to {MAX_CHANNELS} channels"
        )
    return samples if len(samples) >= samples.shape[1] else samples.T
