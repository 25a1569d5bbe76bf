"""Copies a comma-separated manifest of whole clips, with its sound altered, for docs/results.md.

    python -m benchmarks.alter_audio telephone calls.csv out/telephone.csv --split=test

telephone: clips at 8 kHz.  louder, quieter: by 20 dB.  offset: 0.02 is added to every sample.
shuffled: each turn gets a random clip of its split.  mute: no clips.
"""

import argparse
import csv
import random
from pathlib import Path

import librosa
import soundfile

from scfa_jax.audio.decoding import decode
from scfa_jax.audio.timeline import SAMPLE_RATE

# Each copy's sample rate in Hz, its gain and its offset.
RECORDINGS = {
    "telephone": (8000, 1.0, 0.0),
    "louder": (SAMPLE_RATE, 10.0, 0.0),
    "quieter": (SAMPLE_RATE, 0.1, 0.0),
    "offset": (SAMPLE_RATE, 1.0, 0.02),
}


def record(clips: list[Path], folder: Path, rate: int, gain: float, offset: float) -> list[Path]:
    copies = {clip: folder / f"{number}.wav" for number, clip in enumerate(dict.fromkeys(clips))}
    folder.mkdir(exist_ok=True)
    for clip, copy in copies.items():
        samples = librosa.resample(decode(clip), orig_sr=SAMPLE_RATE, target_sr=rate)
        # Floating-point samples keep a change of gain apart from clipping and rounding.
        soundfile.write(copy, gain * samples + offset, rate, subtype="FLOAT")
    return [copies[clip] for clip in clips]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("change", choices=[*RECORDINGS, "shuffled", "mute"])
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
        if options.change in RECORDINGS:
            folder = options.target.absolute().with_suffix(f".{split}")
            clips = record(clips, folder, *RECORDINGS[options.change])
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
