"""Audio and video files, and arrays, to mono samples."""

import array
import errno
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Discard
from numpy.typing import NDArray

from scfa_jax.errors import UserError

SAMPLE_RATE = 16_000  # Hz.
MAX_HOURS = 12  # A recording is held whole, at 230 MB an hour.
_BLOCK = 4 * SAMPLE_RATE  # Samples that pass from FFmpeg to NumPy at a time.
# Speech keeps its level whether it is in the centre alone or in both front channels.
_SURROUND_WEIGHTS = {"FC": 1.0, "FL": 0.5, "FR": 0.5, "LFE": 0.0}
_REAR_WEIGHT = 0.35
# Searching a WAV for a hidden surround stream takes several times as long as decoding a clip.
_OPTIONS = {".wav": {"max_probe_packets": "1"}}
_PASSING_FAULTS = {errno.ESTALE, errno.ETIMEDOUT, errno.EMFILE, errno.ENFILE}


class UnreadableAudio(Exception):
    """A file that gives no sound. The message is a short reason."""


def decode(path: Path, channel: int | None = None) -> NDArray[np.float32]:
    """The first audio track at SAMPLE_RATE: one channel, counted from 0, or all mixed down."""
    try:
        if not path.is_file():
            raise UnreadableAudio("missing")
        # The prefix keeps a name from being read as a URL; the whitelist binds playlists too.
        options = {"protocol_whitelist": "file"} | _OPTIONS.get(path.suffix.lower(), {})
        with av.open(
            f"file:{path}", container_options=options, metadata_errors="ignore"
        ) as container:
            assert isinstance(container, InputContainer)
            _check_length(path, (container.duration or 0) / av.time_base)
            # Grows in place, where joining blocks would need twice the memory.
            decoded = array.array("f")
            for block in _resampled(_frames(container)):
                decoded.frombytes(_mono(block, channel, path).tobytes())
                _check_length(path, len(decoded) / SAMPLE_RATE)  # A header may give no length.
    except PermissionError as error:
        raise UnreadableAudio("permission denied") from error
    except (av.FFmpegError, OSError) as error:
        if error.errno in _PASSING_FAULTS:  # "Corrupt" would be cached, and outlive them.
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise UnreadableAudio("corrupt") from error
    samples = np.frombuffer(decoded, np.float32)
    if not np.isfinite(samples).all():
        raise UnreadableAudio("corrupt")
    return samples


def convert(samples: np.ndarray, rate: int, channel: int | None) -> NDArray[np.float32]:
    """What `decode` would give for a file of these samples, which have a column a channel."""
    if not len(samples):
        return np.zeros(0, np.float32)
    values = samples.astype(np.float32, order="C")
    if samples.dtype.kind == "i":
        values /= -np.iinfo(samples.dtype).min
    frame = av.AudioFrame.from_ndarray(values.reshape(1, -1), "flt", f"{samples.shape[1]}c")
    frame.rate = rate
    blocks = [_mono(block, channel, "The array") for block in _resampled([frame])]
    return np.concatenate([np.zeros(0, np.float32), *blocks])


def _check_length(path: Path, seconds: float) -> None:
    if seconds > 3600 * MAX_HOURS:
        raise UserError(
            f"{path} is longer than {MAX_HOURS} hours, the limit for a recording. Cut it in parts."
        )


def _frames(container: InputContainer) -> Iterator[av.AudioFrame]:
    if not container.streams:  # An mp4 with no samples lists no tracks.
        return
    if not container.streams.audio:
        raise UnreadableAudio("no audio track")
    track = container.streams.audio[0]
    for stream in container.streams:
        if stream is not track:
            stream.discard = Discard.all
    heard, damage = False, None
    for packet in container.demux(track):
        try:
            frames = packet.decode()
        except av.InvalidDataError as error:
            damage = error
            continue
        if frames and packet.size:
            # Tags and cut frames at either end are harmless. A gap would shift every later time.
            if heard and damage:
                raise damage
            heard, damage = True, None
        yield from frames
    if damage and not heard:
        raise damage


def _resampled(frames: Iterable[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    # Broadcasts and joined files change format midway, which one resampler cannot follow.
    for _, run in itertools.groupby(frames, lambda f: (f.rate, f.format.name, f.layout.name)):
        # It would start a thread for each core, for each clip, and use none.
        resampler = av.AudioResampler("flt", rate=SAMPLE_RATE, frame_size=_BLOCK, threads=1)
        for frame in itertools.chain(run, [None]):
            yield from resampler.resample(frame)


def _mono(block: av.AudioFrame, channel: int | None, source: Path | str) -> NDArray[np.float32]:
    names = [each.name for each in block.layout.channels]
    samples = np.asarray(block.to_ndarray(), np.float32).reshape(-1, len(names))
    if channel is not None:
        if not 0 <= channel < len(names):
            raise UserError(
                f"{source} has {len(names)} channel(s), so there is no channel {channel}. "
                "Count channels from 0, or leave the channel empty to mix them down."
            )
        return samples[:, channel].copy()
    if "FC" in names:
        weights = [_SURROUND_WEIGHTS.get(name, _REAR_WEIGHT) for name in names]
    else:
        weights = [1 / len(names)] * len(names)
    return np.einsum("sc,c->s", samples, np.array(weights, np.float32))
