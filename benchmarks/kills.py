"""Kills one run again and again at random moments, then compares it with an undisturbed one.

    python -m benchmarks.kills out --kills=20 -- --config=demo

Both start from an empty cache, so kills also fall on the extraction of features and on compilation.
"""

import argparse
import contextlib
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

from scfa_jax.run.checkpoints import restore_best

TIMED = ("seconds", "utterances_per_s")


def train(folder: Path, flags: list[str], seconds: float | None = None) -> bool:
    """Whether it ended before it was killed."""
    command = [sys.executable, "-m", "scfa_jax.main", *flags, f"--workdir={folder / 'run'}"]
    environment = os.environ | {"SCFA_CACHE": str(folder / "cache")}
    with contextlib.suppress(subprocess.TimeoutExpired):  # Python has then sent SIGKILL.
        subprocess.run(command, env=environment, stdout=sys.stderr, timeout=seconds, check=True)
        return True
    return False


def outcome(run: Path) -> dict[str, object]:
    import jax

    history = map(json.loads, (run / "history.jsonl").read_text().splitlines())
    weights = jax.tree.leaves(restore_best(run / "checkpoints").weights)
    return {
        "losses": [{key: line[key] for key in line.keys() - TIMED} for line in history],
        "weights": [leaf.tobytes() for leaf in weights],
        "scores": [path.read_bytes() for path in sorted(run.glob("[tv]*/*.json*"))],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="a new one")
    parser.add_argument("flags", nargs="+", help="of scfa, after --")
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    options.folder.mkdir(parents=True)
    calm, killed = options.folder / "undisturbed", options.folder / "killed"

    start = time.perf_counter()
    train(calm, options.flags)
    whole = time.perf_counter() - start
    # Saving after every step makes most kills fall on a save.
    flags, rng = [*options.flags, "--config.train.save_minutes=0"], random.Random(options.seed)
    places = []
    while len(places) < options.kills and not train(killed, flags, rng.uniform(0.03, 0.25) * whole):
        saved = sorted(killed.glob("run/checkpoints/latest/[0-9]*"), key=os.path.getmtime)
        places.append(saved[-1].name if saved else "nothing saved")
    train(killed, flags)
    ours, theirs = outcome(killed / "run"), outcome(calm / "run")
    equal = {name: ours[name] == theirs[name] for name in ours}
    print(json.dumps({"kills": len(places), "found": places, "equal": equal}))
    sys.exit(0 if all(equal.values()) and len(places) == options.kills else 1)


if __name__ == "__main__":
    main()
