"""Chooses what to transcribe in a recording: each party's channel, or one mix."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from scfa_jax.asr.whisper import find_speech
from scfa_jax.audio.decoding import decode, party_channels
from scfa_jax.audio.parties import Parties


class Source(NamedTuple):
    channel: int | None  # None for the mix.
    samples: np.ndarray
    speech: list[slice]


def speech_sources(recording: Path, channels: str) -> list[Source]:
    """The sources that have speech. `channels` is one of `CHANNEL_MODES`."""
    candidates = [] if channels == "mix" else party_channels(recording, every=channels == "split")
    if len(candidates) > 1:
        sources = _with_speech({number: decode(recording, number) for number in candidates})
        if len(sources) < 2:  # The other channels would add only noise or music.
            return sources
        parties = Parties([each.samples for each in sources], [each.speech for each in sources])
        if parties.are_apart:
            return _with_speech({each.channel: parties.alone(i) for i, each in enumerate(sources)})
        if channels == "split":
            return sources
    return _with_speech({None: decode(recording)})


def _with_speech(sounds: dict[int | None, np.ndarray]) -> list[Source]:
    sources = (Source(number, samples, find_speech(samples)) for number, samples in sounds.items())
    return [source for source in sources if source.speech]
