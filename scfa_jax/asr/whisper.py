"""Finds speech and its words with faster-whisper. No other file imports that library."""

import functools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np

from scfa_jax.audio.timeline import SAMPLE_RATE
from scfa_jax.transcripts.recordings import CannotTranscribeError

WINDOW = 28  # Seconds of speech that Whisper hears at a time. Its limit is 30.
WORD_END = 0.25  # Seconds. Whisper often starts a word in the pause before it, but ends it well.
_DETECTOR = {
    "threshold": 0.35,  # The usual 0.5 misses one-word answers, and 0.25 lets music in.
    "min_silence_duration_ms": 400,
    "speech_pad_ms": 200,
    "max_speech_duration_s": WINDOW,
}
_CONVERT = (
    "Give a size such as base or small, or the hub name or folder of a CTranslate2 model. "
    "`ct2-transformers-converter --model openai/whisper-base --output_dir FOLDER --copy_files "
    "tokenizer.json preprocessor_config.json` makes one."
)


class Word(NamedTuple):
    text: str  # With the space before it, in languages that have spaces.
    start: float  # Seconds.
    end: float


def find_speech(samples: np.ndarray) -> list[slice]:
    """The stretches of speech. Whisper would invent words for the silence and music between."""
    found = _library().vad.get_speech_timestamps(samples, **_DETECTOR)
    return [slice(each["start"], each["end"]) for each in found]


class Whisper:
    """A converted Whisper model on the CPU. `name` is a size, a hub name or a folder."""

    def __init__(self, name: str) -> None:
        library, folder = _library(), Path(name).expanduser()
        try:
            self._model = library.WhisperModel(
                str(folder) if folder.is_dir() else name,
                device="cpu",
                compute_type="int8",
                cpu_threads=joblib.cpu_count(only_physical_cores=True),
            )
        except Exception as error:  # The hub's client raises its HTTP library's errors too.
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise CannotTranscribeError(
                f"Cannot load the Whisper model {name!r}: {cause}. {_CONVERT}"
            ) from error
        self.languages: Sequence[str] = self._model.supported_languages

    def detect_language(self, samples: np.ndarray, speech: Sequence[slice]) -> tuple[str, float]:
        """The language of the first window of speech, and its probability."""
        if len(self.languages) == 1:
            return self.languages[0], 1.0
        return self._model.detect_language(_joined(samples, next(_windows(speech))))[:2]

    def words(self, samples: np.ndarray, speech: Sequence[slice], language: str) -> Iterator[Word]:
        """Yields the words in the stretches of speech, with their times in the whole recording."""
        for window in _windows(speech):
            segments, _ = self._model.transcribe(
                _joined(samples, window),
                language=language,
                word_timestamps=True,
                condition_on_previous_text=False,
            )
            yield from (_placed(word, window) for each in segments for word in each.words)


load_whisper = functools.lru_cache(1)(Whisper)


def _windows(speech: Sequence[slice]) -> Iterator[list[slice]]:
    """Gathers stretches of speech, since Whisper takes as long for a word as for a full window."""
    window, length = list[slice](), 0
    for stretch in speech:
        if window and length + stretch.stop - stretch.start > WINDOW * SAMPLE_RATE:
            yield window
            window, length = [], 0
        window.append(stretch)
        length += stretch.stop - stretch.start
    if window:
        yield window


def _joined(samples: np.ndarray, window: Sequence[slice]) -> np.ndarray:
    return np.concatenate([samples[stretch] for stretch in window])


def _placed(word: Any, window: Sequence[slice]) -> Word:
    """Moves a word from the joined window's time into the one stretch that holds its end."""
    starts, stops = np.transpose([(each.start, each.stop) for each in window]) / SAMPLE_RATE
    shifts = stops - np.cumsum(stops - starts)
    firsts, lasts = np.maximum(word.start + shifts, starts), np.minimum(word.end + shifts, stops)
    best = (lasts - np.maximum(firsts, word.end - WORD_END + shifts)).argmax()
    return Word(word.word, float(min(firsts[best], lasts[best])), float(lasts[best]))


def _library() -> Any:
    # The speech detector runs on ONNX Runtime, which otherwise reports its use to Microsoft.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        import faster_whisper
    except ImportError as error:
        raise CannotTranscribeError(
            f"A recording with no transcript needs faster-whisper ({error}). In your clone of "
            "scfa_jax, run: pip install '.[transcribe]'"
        ) from error
    return faster_whisper
