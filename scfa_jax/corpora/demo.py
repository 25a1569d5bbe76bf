"""A small generated corpus in which words, prosody and speakers each carry part of the label.

A speaker keeps one emotion through a conversation. Words tell only its valence and the voice only
its arousal, so either alone gets about half the turns right. Some turns tell neither, and can be
labelled only from the same speaker's other turns.
"""

import csv
import wave
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from scfa_jax.conversation import Corpus
from scfa_jax.corpora.manifest import read_manifest
from scfa_jax.storage.building import build_once
from scfa_jax.storage.cache import cache_folder, digest

_RATE = 16_000  # Hz.
_TURNS = {"train": 960, "validation": 270, "test": 270}  # At least.
_BLANK_SHARE = 0.3
_NAMES = ("Ada", "Ben", "Cleo", "Dev", "Eli", "Fay", "Gus", "Hana")
_EMOTIONS = {  # Valence and arousal.
    "angry": ("bad", "high"),
    "calm": ("good", "low"),
    "happy": ("good", "high"),
    "sad": ("bad", "low"),
}
_SUBJECTS = ("the trip", "your plan", "that meal", "the garden", "this week", "our meeting")
_VERBS = ("was", "is", "seems", "looks really", "sounds quite")
_ADJECTIVES = {
    "good": ("lovely", "great", "wonderful", "pleasant", "perfect", "fine"),
    "bad": ("awful", "terrible", "hopeless", "dreadful", "ruined", "miserable"),
    "blank": ("familiar", "different", "ordinary", "recent", "similar", "usual"),
}
_VOICES = {  # Pitch in Hz, peak level, and syllables a second.
    "low": (110.0, 0.05, 3.0),
    "blank": (180.0, 0.14, 5.0),
    "high": (300.0, 0.4, 8.0),
}


def read_demo() -> Corpus:
    # Keyed by this file, so that a change to the recipe never meets an old copy.
    folder = build_once(cache_folder("demo") / digest(Path(__file__).read_bytes()), _write)
    return read_manifest(folder / "demo.csv", split_seed=0)


def _write(folder: Path) -> None:
    rng = np.random.default_rng(0)
    with (folder / "demo.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["conversation", "speaker", "text", "audio", "emotion", "split"])
        for split, wanted in _TURNS.items():
            written = number = 0
            while written < wanted:
                for speaker, emotion, blank in _conversation(rng):
                    valence, arousal = ("blank", "blank") if blank else _EMOTIONS[emotion]
                    text = " ".join(map(rng.choice, (_SUBJECTS, _VERBS, _ADJECTIVES[valence])))
                    clip = f"{split}{written}.wav"
                    _write_wav(folder / clip, _voice(rng, arousal))
                    table.writerow([f"{split}{number}", speaker, text, clip, emotion, split])
                    written += 1
                number += 1


def _conversation(rng: np.random.Generator) -> Iterator[tuple[str, str, bool]]:
    """Each turn's speaker and emotion, and whether the turn itself is blank."""
    count = int(rng.integers(2, 4))
    speakers = rng.choice(_NAMES, count, replace=False)
    emotions = rng.choice(list(_EMOTIONS), count)
    # Every speaker has at least one telling turn.
    turns = [(who, False) for who in range(count)]
    turns += [
        (int(rng.integers(count)), rng.random() < _BLANK_SHARE)
        for _ in range(rng.integers(6, 13) - count)
    ]
    for index in rng.permutation(len(turns)):
        who, blank = turns[index]
        yield str(speakers[who]), str(emotions[who]), blank


def _voice(rng: np.random.Generator, arousal: str) -> NDArray[np.float32]:
    """A gliding buzz in syllables, over faint noise."""
    pitch, level, tempo = (value * rng.uniform(0.85, 1.15) for value in _VOICES[arousal])
    time = np.arange(int(rng.uniform(0.4, 0.9) * _RATE), dtype=np.float32) / _RATE
    phase = 2 * np.pi * pitch * time * (1 + rng.uniform(-0.1, 0.1) * time)
    buzz = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 7)) / 2
    syllables = np.sin(np.pi * tempo * time) ** 2
    return level * buzz * syllables + 0.003 * rng.standard_normal(len(time), np.float32)


def _write_wav(path: Path, samples: NDArray[np.float32]) -> None:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, _RATE, len(samples), "NONE", ""))
        file.writeframes((samples * 32_767).astype(np.int16).tobytes())
