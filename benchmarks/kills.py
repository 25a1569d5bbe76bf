"""Kills one run again and again at random moments, then compares it with an undisturbed one.

    python -m benchmarks.kills out --kills=20 -- --config=demo

Both start from an empty cache. The first quarter of the kills fall on the start, the extraction of
features and compilation; the rest, soon after training has moved on.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

from scfa_jax.run.checkpoints import restore_best

TIMED = ("seconds", "utterances_per_s")


def start(folder: Path, flags: list[str]) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", "scfa_jax.main", *flags, f"--workdir={folder / 'run'}"]
    environment = os.environ | {"SCFA_CACHE": str(folder / "cache")}
    return subprocess.Popen(command, env=environment, stdout=sys.stderr)


def saved(folder: Path) -> set[str]:
    return {path.name for path in folder.glob("run/checkpoints/latest/[0-9]*")}


def kill(folder: Path, flags: list[str], seconds: float, *, after_a_save: bool) -> list[str]:
    """Returns the checkpoints that it leaves."""
    before = saved(folder)
    with start(folder, flags) as process:
        while after_a_save and saved(folder) <= before and process.poll() is None:
            time.sleep(0.02)
        time.sleep(seconds)
        if process.poll() is not None:
            sys.exit("The run ended before it was killed. Give it more epochs.")
        process.kill()
    return sorted(saved(folder))


def outcome(folder: Path) -> dict[str, object]:
    import jax

    run = folder / "run"
    history = map(json.loads, (run / "history.jsonl").read_text().splitlines())
    weights = jax.tree.leaves(restore_best(run / "checkpoints").weights)
    return {
        "losses": [{key: line[key] for key in line.keys() - TIMED} for line in history],
        "weights": [leaf.tobytes() for leaf in weights],
        # The demo's clips lie in the cache, and predictions name them.
        "scores": [
            p.read_text().replace(str(folder), "") for p in sorted(run.glob("[tv]*/*.json*"))
        ],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="a new one")
    parser.add_argument("flags", nargs="+", help="of scfa, after --")
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    options.folder.mkdir(parents=True)
    calm, killed = (options.folder.absolute() / name for name in ("undisturbed", "killed"))

    began = time.perf_counter()
    if start(calm, options.flags).wait():
        sys.exit("scfa train failed")
    whole = time.perf_counter() - began
    # Saving after every step makes most kills fall on a save.
    flags, rng = [*options.flags, "--config.train.save_minutes=0"], random.Random(options.seed)
    for number in range(options.kills):
        is_late = number >= options.kills // 4
        seconds = rng.random() * whole / (4 * options.kills if is_late else 4)
        print(json.dumps(kill(killed, flags, seconds, after_a_save=is_late)), flush=True)
    start(killed, flags).wait()
    ours, theirs = outcome(killed), outcome(calm)
    equal = {name: ours[name] == theirs[name] for name in ours}
    print(json.dumps({"kills": options.kills, "equal": equal}))
    sys.exit(0 if all(equal.values()) else 1)


if __name__ == "__main__":
    main()
