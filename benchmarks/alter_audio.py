"""Copies a comma-separated manifest of whole clips, with its sound altered, for docs/results.md.

    python -m benchmarks.alter_audio telephone calls.csv out/telephone.csv --split=test

telephone: clips at 8 kHz.  shuffled: each turn gets a random clip of its split.  mute: no clips.
"""

import argparse
import csv
import random
from pathlib import Path

import librosa
import soundfile

from scfa_jax.features.decoding import decode
from scfa_jax.features.timeline import SAMPLE_RATE

TELEPHONE_RATE = 8000  # Hz.


def telephone(clips: list[Path], folder: Path) -> list[Path]:
    copies = {clip: folder / f"{number}.wav" for number, clip in enumerate(dict.fromkeys(clips))}
    folder.mkdir(exist_ok=True)
    for clip, copy in copies.items():
        samples = librosa.resample(decode(clip), orig_sr=SAMPLE_RATE, target_sr=TELEPHONE_RATE)
        soundfile.write(copy, samples, TELEPHONE_RATE)
    return [copies[clip] for clip in clips]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("change", choices=["telephone", "shuffled", "mute"])
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("--split", help="keep only this split's rows")
    options = parser.parse_args()

    with options.source.open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if options.split in (None, row["split"])]
    options.target.parent.mkdir(parents=True, exist_ok=True)
    for split in dict.fromkeys(row["split"] for row in rows):
        part = [row for row in rows if row["split"] == split]
        clips = [options.source.absolute().parent / row["audio"] for row in part]
        if options.change == "telephone":
            clips = telephone(clips, options.target.absolute().with_suffix(f".{split}"))
        elif options.change == "shuffled":
            random.Random(0).shuffle(clips)
        for row, clip in zip(part, clips, strict=True):
            row["audio"] = "" if options.change == "mute" else clip
    with options.target.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    main()
