"""Measures `scfa predict` on bare recordings. Prints lines of JSON.

    python -m benchmarks.transcription accuracy runs/first MELD.Raw --whisper=base
    python -m benchmarks.transcription speed runs/first MELD.Raw --whisper=base

The calls are spliced from the clips of dialogue 29 of MELD's validation split, which has two
speakers. The folder needs those clips and dev_sent_emo.csv. `accuracy` needs the `checks` extra.
"""

import argparse
import csv
import itertools
import json
import os
import re
import tempfile
import wave
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from benchmarks.predict import time_command
from scfa_jax.audio.decoding import decode
from scfa_jax.audio.timeline import SAMPLE_RATE
from scfa_jax.conversation import Turn

DIALOGUE = "29"
PAUSE = 0.3  # Seconds between clips.
ECHO_GAIN, ECHO_DELAY = 0.1, SAMPLE_RATE // 10
NUMBERS = {"10": "ten", "12": "twelve", "20": "twenty"}  # All that the dialogue has.


def clips(root: Path) -> list[tuple[str, str, np.ndarray]]:
    """Each turn's speaker, words and sound."""
    with (root / "dev_sent_emo.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["Dialogue_ID"] == DIALOGUE]
    name = "dev_splits_complete/dia{Dialogue_ID}_utt{Utterance_ID}.mp4"
    return [(row["Speaker"], row["Utterance"], decode(root / name.format(**row))) for row in rows]


def splice(spoken: Iterable[tuple[str, str, np.ndarray]]) -> tuple[np.ndarray, list[Turn]]:
    """A call with a row of samples for each of its two speakers, and its true turns."""
    pieces, turns, start, channels = [], [], 0.0, dict[str, int]()
    for speaker, text, samples in spoken:
        channel, end = (
            channels.setdefault(speaker, len(channels)),
            start + len(samples) / SAMPLE_RATE,
        )
        pieces.append(np.outer(np.eye(2)[channel], np.pad(samples, (0, int(PAUSE * SAMPLE_RATE)))))
        turns.append(Turn(speaker=speaker, text=text, start=start, end=end, channel=channel))
        start = end + PAUSE
    return np.concatenate(pieces, axis=1), turns


def write_wav(path: Path, channels: np.ndarray) -> Path:
    with wave.open(str(path), "wb") as file:
        file.setparams((len(channels), 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes((channels.T.clip(-1, 1) * 32_767).astype(np.int16).tobytes())
    return path


def write_calls(folder: Path, call: np.ndarray, truth: list[Turn]) -> list[Path]:
    mono = call.sum(axis=0, keepdims=True)
    (folder / "mono_with_rttm.rttm").write_text(
        "".join(
            f"SPEAKER call 1 {t.start:.2f} {t.end - t.start:.2f} <NA> <NA> {t.speaker} <NA> <NA>\n"
            for t in truth
        )
    )
    forms = {
        "mono": mono,
        "mono_with_rttm": mono,
        "two_channels": call,
        "two_channels_with_echo": call + ECHO_GAIN * np.roll(call[::-1], ECHO_DELAY, axis=1),
    }
    return [write_wav(folder / f"{name}.wav", channels) for name, channels in forms.items()]


def plain_words(turns: Iterable[Turn]) -> str:
    """Lower case without punctuation, and "$10" as "ten dollars"."""
    text = re.sub(r"\$(\d+)", r"\1 dollars", " ".join(turn.text for turn in turns).lower())
    return " ".join(NUMBERS.get(word, word) for word in re.findall(r"[\w']+", text))


def right_share(found: list[Turn], truth: list[Turn]) -> float:
    """The share of the found turns' time that lies in a clip of their speaker.

    Time in the pauses counts for the nearer clip. Names are matched in the way that scores best.
    """
    middles = [turn.end + PAUSE / 2 for turn in truth[:-1]]
    times = [(turn.speaker, at) for turn in found for at in np.arange(turn.start, turn.end, 0.01)]
    pairs = [(name, truth[np.searchsorted(middles, at)].speaker) for name, at in times]
    names, true_names = sorted({t.speaker for t in found}), {t.speaker for t in truth}
    matches = (set(zip(names, order, strict=False)) for order in itertools.permutations(true_names))
    return max(float(np.mean([pair in match for pair in pairs])) for match in matches)


def accuracy(options: argparse.Namespace, folder: Path) -> Iterator[dict[str, object]]:
    import jiwer

    from scfa_jax import Recognizer

    call, truth = splice(clips(options.meld))
    recognizer = Recognizer.load(options.workdir)
    for path in write_calls(folder, call, truth):
        (found,) = recognizer.read(path, whisper=options.whisper)
        yield {
            "call": path.stem,
            "turns": len(found),
            "true_words": len(plain_words(truth).split()),
            "word_error_rate": round(jiwer.wer(plain_words(truth), plain_words(found)), 3),
            "right_speaker": round(right_share(found, truth), 3),
        }


def speed(options: argparse.Namespace, folder: Path) -> Iterator[dict[str, object]]:
    dialogue, length = splice(clips(options.meld))[0], round(60 * options.minutes * SAMPLE_RATE)
    call = np.tile(dialogue, 1 + length // dialogue.shape[1])[:, :length]
    first = write_wav(folder / "call.wav", call)
    for count in options.calls:
        (calls := folder / f"{count}_calls").mkdir()
        for number in range(count):
            os.link(first, calls / f"{number}.wav")
        seconds, peak = time_command(options.workdir, calls, f"--whisper={options.whisper}")
        yield {
            "calls": count,
            "minutes_each": options.minutes,
            "seconds": round(seconds, 1),
            "share_of_playing_time": round(seconds / (60 * options.minutes * count), 3),
            "peak_gb": round(peak, 2),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measure", choices=("accuracy", "speed"))
    parser.add_argument("workdir")
    parser.add_argument("meld", type=Path)
    parser.add_argument("--whisper", default="base")
    parser.add_argument("--minutes", type=float, default=10, help="of each call, for speed")
    parser.add_argument("--calls", type=int, nargs="+", default=[1, 10], help="for speed")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the calls")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        if options.keep:
            options.keep.mkdir(parents=True)
        measure = accuracy if options.measure == "accuracy" else speed
        for result in measure(options, options.keep or Path(scratch)):
            print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
