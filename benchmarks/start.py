"""The time from `scfa train` to its first step, and the real share of a step. Prints JSON.

    python -m benchmarks.start manifest data.root=calls.csv

The first start fills the caches. A step has ended when the run begins to save it.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from scfa_jax.batch import PAD
from scfa_jax.config import load_settings


def seconds_to_first_step(flags: list[str]) -> float:
    with tempfile.TemporaryDirectory() as run:
        command = [sys.executable, "-m", "scfa_jax.main", *flags, f"--workdir={run}"]
        start = time.perf_counter()
        with subprocess.Popen([*command, "--config.train.save_minutes=0"]) as process:
            while not Path(run, "checkpoints/latest").exists():
                if process.poll() is not None:
                    sys.exit("scfa train failed")
                time.sleep(0.02)
            process.kill()
            return round(time.perf_counter() - start, 2)


def real_shares(config: str, overrides: dict[str, str], devices: int) -> dict[str, float]:
    """Over an epoch's batches. Only now is JAX imported, since it would hold an accelerator."""
    from scfa_jax.data.batching import Shard, training_batches
    from scfa_jax.data.plan import plan_steps, training_capacity
    from scfa_jax.experiments.prepare import prepare
    from scfa_jax.parts import Parts

    settings = load_settings(config, overrides)
    data = prepare(Parts(settings), ["train"]).datasets["train"]
    capacity = training_capacity(data, settings)
    plan = plan_steps(data, capacity, np.random.default_rng(0))
    counts = np.zeros((2, 2))
    for (batch,) in training_batches(data, plan, capacity, Shard(devices, range(devices))):
        both = map(batch.rows.get, ("text", "audio"))
        counts += [((x.turn != PAD).sum(), x.turn.size) if x else (0, 0) for x in both]
    parts = zip(("real_words", "real_frames"), counts, strict=True)
    return {name: round(real / size, 3) for name, (real, size) in parts if size}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("config")
    parser.add_argument("settings", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--devices", type=int, default=2, help="that the batches are made for")
    options = parser.parse_args()

    flags = [f"--config={options.config}", *(f"--config.{each}" for each in options.settings)]
    first, *cached = (seconds_to_first_step(flags) for _ in range(1 + options.repeats))
    overrides = dict(each.split("=", 1) for each in options.settings)
    shares = real_shares(options.config, overrides, options.devices)
    print(json.dumps({"first_s": first, "cached_s": cached} | shares))


if __name__ == "__main__":
    main()
