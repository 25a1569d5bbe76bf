"""A stand-in for faster-whisper, and generated calls that it understands. Each word is a tone."""

from types import SimpleNamespace

import numpy as np

from scfa_jax.audio.timeline import SAMPLE_RATE

WORDS = ("the", "kettle", "is", "gone.", "lovely", "again!", "=1+1", "♪")
WORD, GAP = 0.3, 0.1  # Seconds.
FRAME = SAMPLE_RATE // 100


def speak(seconds, *lines):
    """One channel's samples. Each line is its start and its words."""
    samples = np.zeros(round(seconds * SAMPLE_RATE), np.float32)
    times = np.arange(round(WORD * SAMPLE_RATE)) / SAMPLE_RATE
    for start, text in lines:
        for number, word in enumerate(text.split()):
            at = round((start + number * (WORD + GAP)) * SAMPLE_RATE)
            pitch = 200 * (1 + WORDS.index(word))
            samples[at : at + len(times)] = 0.3 * np.sin(2 * np.pi * pitch * times)
    return samples


def sounds(samples, shortest_silence):
    """The start and end of each stretch of sound, in samples."""
    is_loud = np.abs(samples[: len(samples) // FRAME * FRAME]).reshape(-1, FRAME).max(1) > 0.003
    loud = FRAME * np.flatnonzero(is_loud)
    runs = np.split(loud, 1 + np.flatnonzero(np.diff(loud) > shortest_silence * SAMPLE_RATE))
    return [(int(run[0]), int(run[-1]) + FRAME) for run in runs if len(run)]


def get_speech_timestamps(samples, min_silence_duration_ms, speech_pad_ms, **options):
    pad = speech_pad_ms * SAMPLE_RATE // 1000
    return [
        {"start": max(start - pad, 0), "end": min(end + pad, len(samples))}
        for start, end in sounds(samples, min_silence_duration_ms / 1000)
    ]


class Library:
    """Stands for the module. `heard` has the seconds and the language of each call to it."""

    supported_languages = ("de", "en")

    def __init__(self):
        self.vad, self.heard = SimpleNamespace(get_speech_timestamps=get_speech_timestamps), []

    def WhisperModel(self, name, **options):
        if name != "base":
            raise RuntimeError(f"Unable to open file 'model.bin' in model '{name}'")
        return self

    def detect_language(self, samples):
        return "en", 0.9, []

    def transcribe(self, samples, language, **options):
        self.heard.append((len(samples) / SAMPLE_RATE, language))
        words = []
        for start, end in sounds(samples, GAP / 2):
            pitch = np.abs(np.fft.rfft(samples[start:end], SAMPLE_RATE)).argmax()
            times = {"start": start / SAMPLE_RATE, "end": end / SAMPLE_RATE}
            words.append(SimpleNamespace(word=f" {WORDS[round(pitch / 200) - 1]}", **times))
        return [SimpleNamespace(words=words)], None
