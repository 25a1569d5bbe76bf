"""Audio and video files, and arrays, to mono samples."""

import array
import contextlib
import errno
import io
import itertools
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Discard
from numpy.typing import NDArray

from scfa_jax.audio.channels import candidate_channels, find_channel, heard_tracks, to_mono
from scfa_jax.audio.timeline import SAMPLE_RATE, Recording, Timeline
from scfa_jax.errors import UserError

MAX_HOURS = 12  # A recording is held whole, at 230 MB an hour.
_BLOCK = 4 * SAMPLE_RATE  # Samples that pass from FFmpeg to NumPy at a time.
# Searching a WAV for a hidden surround stream takes several times as long as decoding a clip.
_OPTIONS = {".wav": {"max_probe_packets": "1"}}
_PASSING_FAULTS = {errno.ESTALE, errno.ETIMEDOUT, errno.EMFILE, errno.ENFILE}
_RAW_SUFFIXES = {".raw", ".pcm", ".ulaw", ".alaw"}
_HEADERLESS = "raw samples with no header to give their rate; save them as a WAV"
_WAV_HEADER = 44  # Bytes.
_WAV_SLACK = 4096  # Bytes of padding or tags that may follow a WAV's stated end.


class UnreadableAudio(Exception):
    """A file that gives no sound. The message is a short reason."""


def decode(path: Path, channel: int | None = None) -> NDArray[np.float32]:
    """The file's samples at SAMPLE_RATE, on a player's clock."""
    return read_recording(path, channel).samples


def read_recording(file: Path | bytes, channel: int | None = None) -> Recording:
    """One channel, counted from 0 through the file's tracks, or all of them mixed down."""
    name = _name_of(file)
    with _opened(file) as container:
        if not container.streams:  # An mp4 with no samples lists no tracks.
            return Recording(np.zeros(0, np.float32))
        tracks = _tracks(container)
        if channel is not None:
            number, channel = find_channel([each.cctx.channels for each in tracks], channel, name)
            tracks = [tracks[number]]
        main, *others = (track.index for track in tracks)
        recording = _read_track(container, main, channel, name)
    for index in others:
        with _opened(file) as container:
            recording = recording.mixed_with(_read_track(container, index, None, name))
    if not np.isfinite(recording.samples).all():
        raise UnreadableAudio("corrupt")
    return recording


def party_channels(path: Path, *, every: bool) -> list[int]:
    """The channels that may each hold a party, or `every` channel."""
    with _opened(path) as container:
        return candidate_channels(_tracks(container), every=every) if container.streams else []


def convert(samples: np.ndarray, rate: int, channel: int | None) -> NDArray[np.float32]:
    """What `decode` would give for a file of these samples, which have a column a channel."""
    if not len(samples):
        return np.zeros(0, np.float32)
    values = samples.astype(np.float32, order="C")
    if samples.dtype.kind == "i":
        values /= -np.iinfo(samples.dtype).min
    frame = av.AudioFrame.from_ndarray(values.reshape(1, -1), "flt", f"{samples.shape[1]}c")
    frame.rate = rate
    blocks = [to_mono(block, channel, "The array") for block in _resampled([frame])]
    return np.concatenate([np.zeros(0, np.float32), *blocks])


def stated_seconds(path: Path) -> float:
    """A recording's length by its header, or 0 if that does not tell."""
    with contextlib.suppress(UnreadableAudio), _opened(path) as container:
        return (container.duration or 0) / av.time_base
    return 0.0


def _name_of(file: Path | bytes) -> str:
    return str(file) if isinstance(file, Path) else "The audio"


def _tracks(container: InputContainer) -> list[av.AudioStream]:
    if not container.streams.audio:
        raise UnreadableAudio("no audio track")
    return heard_tracks(container.streams.audio)


@contextlib.contextmanager
def _opened(file: Path | bytes) -> Iterator[InputContainer]:
    """The open file. Faults in opening or reading it become `UnreadableAudio`."""
    is_path, suffix = isinstance(file, Path), file.suffix.lower() if isinstance(file, Path) else ""
    # The whitelist binds playlists too. Bytes may come from a stranger, so theirs open nothing.
    options = {"protocol_whitelist": "file" if is_path else "none"} | _OPTIONS.get(suffix, {})
    try:
        if isinstance(file, Path) and not stat.S_ISREG(file.stat().st_mode):
            raise UnreadableAudio("missing")
        # The prefix keeps a name from being read as a URL.
        source = io.BytesIO(file) if isinstance(file, bytes) else f"file:{file}"
        with av.open(source, container_options=options) as container:
            assert isinstance(container, InputContainer)
            _check_length(_name_of(file), (container.duration or 0) / av.time_base)
            _check_header(file, container)
            yield container
    except (FileNotFoundError, NotADirectoryError) as error:
        raise UnreadableAudio("missing") from error
    except PermissionError as error:
        raise UnreadableAudio("permission denied") from error
    except (av.FFmpegError, OSError) as error:
        if error.errno in _PASSING_FAULTS:  # "Corrupt" would be cached, and outlive them.
            raise OSError(error.errno, error.strerror, _name_of(file)) from error
        raise UnreadableAudio(_HEADERLESS if suffix in _RAW_SUFFIXES else "corrupt") from error


def _check_length(name: str, seconds: float) -> None:
    if seconds > 3600 * MAX_HOURS:
        raise UserError(
            f"{name} is longer than {MAX_HOURS} hours, the limit for a recording. Cut it in parts."
        )


def _check_header(file: Path | bytes, container: InputContainer) -> None:
    """Refuses the files that FFmpeg would read at a guessed rate, or only in part."""
    if container.format.long_name.startswith("PCM "):
        raise UnreadableAudio(_HEADERLESS)
    if container.format.name == "wav":
        with io.BytesIO(file) if isinstance(file, bytes) else file.open("rb") as wav:
            kind, end = wav.read(4), 8 + int.from_bytes(wav.read(4), "little")
            wav.seek(end)
            beyond = wav.read(_WAV_SLACK + 1)
        is_cut = kind == b"RIFF" and end > _WAV_HEADER and len(beyond) > _WAV_SLACK
        if is_cut and b"ID3" not in beyond[:4]:
            raise UnreadableAudio(
                "longer than its header says; mend it with `ffmpeg -ignore_length 1 -i IN OUT.wav`"
            )


def _read_track(container: InputContainer, index: int, channel: int | None, name: str) -> Recording:
    for stream in container.streams:
        if stream.index != index:
            stream.discard = Discard.all
    timeline = _timeline_of(container)
    decoded = array.array("f")  # It grows in place, where joining blocks needs twice the memory.
    for block in _resampled(_frames(container.demux(container.streams[index]), timeline)):
        decoded.frombytes(to_mono(block, channel, name).tobytes())
        _check_length(name, timeline.seconds)  # A header may give no length.
    return timeline.place(np.frombuffer(decoded, np.float32))


def _timeline_of(container: InputContainer) -> Timeline:
    flags = av.format.Flags(container.format.flags)
    may_jump = av.format.Flags.ts_discont in flags
    # A bare stream, such as MP3 or AAC, stores no timestamps. FFmpeg's estimates of them are wrong
    # once the sample rate changes.
    if av.format.Flags.generic_index in flags and not may_jump:
        return Timeline(None)
    return Timeline((container.start_time or 0) / av.time_base, may_jump=may_jump)


def _frames(packets: Iterable[av.Packet], timeline: Timeline) -> Iterator[av.AudioFrame]:
    """The decoded frames, each noted on the timeline. Damaged packets are noted and left out."""
    good = bad = 0
    for packet in packets:
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            bad += 1
            timeline.add_damage()
            continue
        good += bool(packet.size)
        for frame in frames:
            assert isinstance(frame, av.AudioFrame)
            timeline.add_frame(frame.time, frame.samples / frame.rate)
            yield frame
    if bad > good:
        raise UnreadableAudio("corrupt")


def _resampled(frames: Iterable[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    # Broadcasts and joined files change format midway, which one resampler cannot follow.
    for _, run in itertools.groupby(frames, lambda f: (f.rate, f.format.name, f.layout.name)):
        # It would start a thread for each core, for each clip, and use none.
        resampler = av.AudioResampler("flt", rate=SAMPLE_RATE, frame_size=_BLOCK, threads=1)
        for frame in itertools.chain(run, [None]):
            yield from resampler.resample(frame)
