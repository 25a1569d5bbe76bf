"""Times `scfa predict` on a minute and an hour of a call, and a live turn. Prints lines of JSON.

    python -m benchmarks.predict runs/causal clips.csv

The calls are spliced from the manifest's first turns, as one WAV with an SRT. A live turn needs a
causal run.
"""

import argparse
import dataclasses
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import wave
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from scfa_jax.audio.decoding import decode
from scfa_jax.audio.timeline import SAMPLE_RATE
from scfa_jax.conversation import Turn, turns_in
from scfa_jax.transcripts.reading import read_conversations

LIVE_TURNS = 300


def spoken(manifest: Path) -> Iterator[Turn]:
    for turn in turns_in(read_conversations(manifest)):
        yield dataclasses.replace(turn, audio=decode(turn.audio), sample_rate=SAMPLE_RATE)


def write_call(turns: Iterable[Turn], subtitles: Path, seconds: float) -> int:
    """The recording goes beside the subtitles. Returns the number of turns."""

    def clock(samples: int) -> str:
        whole, milliseconds = divmod(samples * 1000 // SAMPLE_RATE, 1000)
        return f"{time.strftime('%H:%M:%S', time.gmtime(whole))},{milliseconds:03}"

    cues = []
    with wave.open(str(subtitles.with_suffix(".wav")), "wb") as sound:
        sound.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        for number, turn in enumerate(turns, 1):
            start = clock(sound.tell())
            sound.writeframes((turn.audio.clip(-1, 1) * 32_767).astype(np.int16).tobytes())
            cues.append(
                f"{number}\n{start} --> {clock(sound.tell())}\n[{turn.speaker}]: {turn.text}\n"
            )
            if sound.tell() >= seconds * SAMPLE_RATE:
                break
    subtitles.write_text("\n".join(cues), encoding="utf-8")
    return len(cues)


def time_command(workdir: str, source: Path, *flags: str) -> tuple[float, float]:
    """Seconds, and gigabytes at the peak."""
    command = [sys.executable, "-m", "scfa_jax.main", "predict", "--workdir", workdir]
    start = time.perf_counter()
    process = subprocess.Popen([*command, "--input", source, *flags], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("scfa predict failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def time_live(workdir: str, turns: Iterable[Turn]) -> dict[str, float]:
    from scfa_jax import Recognizer  # Only now, so that JAX does not hold the device before.

    judge, times = Recognizer.load(workdir).stream(), []
    for _, turn in zip(range(LIVE_TURNS), turns, strict=False):
        start = time.perf_counter()
        judge(turn)
        times.append(1000 * (time.perf_counter() - start))
    parts = {"median": times, "first_100": times[:100], "last_100": times[-100:]}
    medians = {f"{name}_ms": round(statistics.median(part), 1) for name, part in parts.items()}
    return medians | {"worst_ms": round(max(times), 1)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workdir")
    parser.add_argument("manifest", type=Path, help="with a clip for each turn")
    parser.add_argument("--minutes", type=float, nargs="*", default=[1, 60])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    for minutes in options.minutes:
        with tempfile.TemporaryDirectory() as folder:
            subtitles = Path(folder, "call.srt")
            turns = write_call(spoken(options.manifest), subtitles, 60 * minutes)
            # The first run fills the cache of compiled code.
            runs = [time_command(options.workdir, subtitles) for _ in range(1 + options.repeats)]
        seconds, peaks = np.transpose(runs).round(2).tolist()
        result = {"first_s": seconds[0], "cached_s": seconds[1:], "peak_gb": max(peaks)}
        print(json.dumps({"minutes": minutes, "turns": turns} | result), flush=True)
    print(json.dumps(time_live(options.workdir, spoken(options.manifest))))


if __name__ == "__main__":
    main()
