"""Where each speech recogniser's JSON keeps its turns."""

from collections.abc import Mapping
from typing import NamedTuple


class Service(NamedTuple):
    """A path is a list of keys and list positions, with dots between them."""

    name: str
    turns: str  # The path to its list of turns.
    keys: Mapping[str, str]  # The path within a turn to each column that it names its own way.
    milliseconds: bool = False
    first_channel: int | None = None  # The number that it gives to the first channel, if any.
    sign: tuple[str, ...] = ()  # Others use the same path, so a file needs one of these too.
    whisper_if: tuple[str, ...] = ()  # Any of these shows that Whisper wrote the file.


SERVICES = (
    Service(
        "Whisper",
        "segments",
        {"speaker": "speaker_label"},
        whisper_if=("language", "word_segments"),
    ),
    Service(
        "whisper.cpp",
        "transcription",
        {"start": "offsets.from", "end": "offsets.to"},
        milliseconds=True,
        sign=("transcription.0.offsets",),
        whisper_if=("transcription",),
    ),
    Service(
        "transformers",
        "chunks",
        {"start": "timestamp.0", "end": "timestamp.1"},
        sign=("chunks.0.timestamp",),
        whisper_if=("chunks",),
    ),
    Service(
        "AWS Transcribe",
        "results.audio_segments",
        {"speaker": "speaker_label", "channel": "channel_label"},
        first_channel=0,
    ),
    Service("Deepgram", "results.utterances", {}, first_channel=0),
    Service(
        "AssemblyAI",
        "utterances",
        {},
        milliseconds=True,
        first_channel=1,
        sign=("audio_duration", "audio_url"),
    ),
)
