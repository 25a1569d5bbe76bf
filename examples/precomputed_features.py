"""Trains on another model's features, and labels a turn with them.

    python examples/precomputed_features.py calls.csv runs/mfcc

The manifest is comma-separated, with a clip for each turn. librosa's MFCCs stand in for the other
model here: put WavLM, emotion2vec or openSMILE into `describe`, and change nothing else.
"""

import csv
import sys
from pathlib import Path

import librosa
import numpy as np

import scfa_jax


def describe(clip: Path) -> np.ndarray:
    """Frames by features. One vector for the whole clip would do as well."""
    samples, rate = librosa.load(clip, sr=16_000)
    return librosa.feature.mfcc(y=samples, sr=rate, n_fft=400, n_mels=40).T


def main(manifest: Path, workdir: Path) -> None:
    with manifest.open(encoding="utf-8", newline="") as file:
        clips = [manifest.parent / row["audio"] for row in csv.DictReader(file)]
    # Without an `id` column, a turn's id is its clip's name.
    features = manifest.with_suffix(".mfcc.npz")
    np.savez(features, **{clip.stem: describe(clip) for clip in clips})

    settings = {"data.root": manifest, "audio.features": features, "train.epochs": 3}
    scores = scfa_jax.train("manifest:audio_only", workdir, settings)
    print(f"Validation weighted F1: {scores['validation']['weighted_f1']:.3f}")

    turn = scfa_jax.Turn(audio_features=describe(clips[0]))
    (prediction,) = scfa_jax.Recognizer.load(workdir).predict([turn])
    print(f"{clips[0].name}: {prediction.emotion}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
