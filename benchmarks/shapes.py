"""Generated conversations of known shapes, in the forms that ours and the baselines read."""

import csv
import random
import re
import wave
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from scfa_jax.audio.timeline import SAMPLE_RATE
from scfa_jax.transcripts.times import parse_seconds

Dialogue = list[dict[str, str]]  # Rows of a MELD table.

SHORTEST, LONGEST = 0.16, 20.0  # Seconds of a turn, as the baseline bounds them.
NOISE_SECONDS = 60
VECTORS = 8000, 300


def meld_dialogues(meld: Path, count: int) -> list[Dialogue]:
    dialogues: dict[str, Dialogue] = {}
    with (meld / "train_sent_emo.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            dialogues.setdefault(row["Dialogue_ID"], []).append(row)
    return random.Random(0).sample(list(dialogues.values()), count)


def iemocap_like(meld: Path, count: int) -> list[Dialogue]:
    """About 50 turns of about 4.5 s, between two speakers, with MELD's sentences."""
    rng = random.Random(0)
    rows = (row for dialogue in meld_dialogues(meld, 1000) for row in dialogue)

    def turn(dialogue: int, number: int) -> dict[str, str]:
        seconds = min(rng.gammavariate(2.25, 2), LONGEST)
        place = {"Dialogue_ID": str(dialogue), "Utterance_ID": str(number)}
        times = {"StartTime": "0:00:00,000", "EndTime": f"0:00:{seconds:06.3f}"}
        return next(rows) | place | times | {"Speaker": rng.choice("AB")}

    return [[turn(i, j) for j in range(rng.randint(25, 75))] for i in range(count)]


def write_table(path: Path, rows: Iterable[Mapping[str, object]]) -> Path:
    rows = list(rows)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_manifest(folder: Path, splits: Mapping[str, list[Dialogue]]) -> Path:
    """Each turn is its own stretch of one recording of noise."""
    rng = np.random.default_rng(0)
    with wave.open(str(folder / "noise.wav"), "wb") as sound:
        sound.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        sound.writeframes(rng.normal(0, 3000, NOISE_SECONDS * SAMPLE_RATE).astype(np.int16).data)

    def entry(split: str, row: dict[str, str]) -> dict[str, object]:
        seconds = parse_seconds(row["EndTime"], set()) - parse_seconds(row["StartTime"], set())
        start = round(rng.uniform(0, NOISE_SECONDS - LONGEST), 3)
        return {
            "conversation": f"{split}{row['Dialogue_ID']}",
            "speaker": row["Speaker"],
            "text": row["Utterance"],
            "emotion": row["Emotion"],
            "audio": "noise.wav",
            "start": start,
            "end": round(start + min(max(seconds, SHORTEST), LONGEST), 3),
            "split": split,
        }

    entries = (entry(split, row) for split in splits for each in splits[split] for row in each)
    return write_table(folder / "manifest.csv", entries)


def write_vectors(path: Path, dialogues: list[Dialogue]) -> Path:
    text = " ".join(row["Utterance"] for each in dialogues for row in each).lower()
    words = [
        *dict.fromkeys(re.findall(r"\w+|[^\w\s]", text)),
        *map("w{}".format, range(VECTORS[0])),
    ]
    vectors = np.random.default_rng(0).normal(0, 0.3, VECTORS).round(3)
    lines = (" ".join([word, *map(str, row)]) for word, row in zip(words, vectors, strict=False))
    path.write_text("\n".join(lines), encoding="utf-8")
    return path
