"""Times ours and a baseline in turn, on the same device and work. Prints a table.

    python -m benchmarks.compare paper roberta --baseline=baseline --meld=meld
    python -m benchmarks.compare dialogue_rnn --authors=DialogueRNN/model.py --manifest=iemocap.csv
    python -m benchmarks.compare features whisper --clips=ravdess

Needs the `reference` extra. `--baseline` holds scfa_torch.py and roberta_torch.py, and `--meld`
MELD's tables, which give the conversations' shapes. Ours is timed through `scfa train`.
"""

import argparse
import collections
import csv
import functools
import json
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import shapes
from scfa_jax.runtime.allocator import HUGE_PAGES
from scfa_jax.settings import Settings

Rates = dict[tuple[str, str], float]  # Utterances or clips a second, by work and by who did it.
OURS = "ours"
# Ours tunes its allocator, so the baselines always get theirs tuned too.
TUNED_ALLOCATOR = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": "20000000000",
    "MALLOC_ARENA_MAX": "1",
    "GLIBC_TUNABLES": HUGE_PAGES,
}


def python(*arguments: object, environment: Mapping[str, str] = TUNED_ALLOCATOR) -> str:
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return done.stdout


def last_json(output: str) -> Any:
    return json.loads(output.splitlines()[-1])


def has_bfloat16() -> bool:
    """Asks in another process, because JAX in this one would hold on to a GPU's memory."""
    ask = "from scfa_jax.runtime.precision import compute_dtype; print(compute_dtype('auto'))"
    return "bfloat16" in python("-c", ask)


def train(folder: Path, variants: str, settings: Mapping[str, object]) -> list[dict[str, float]]:
    """The history, less the first epoch, which compiles."""
    flags = [
        f"--config.{key}={value}" for key, value in (settings | {"train.min_steps": 1}).items()
    ]
    with tempfile.TemporaryDirectory(dir=folder) as run:
        command = ["-m", "scfa_jax.main", f"--config=manifest:{variants}", f"--workdir={run}"]
        python(*command, *flags, environment={"SCFA_CACHE": str(folder / "cache")})
        first, *rest = map(json.loads, Path(run, "history.jsonl").read_text().splitlines())
    print(f"Compiling or loading code: {first['seconds'] - rest[-1]['seconds']:.0f} s")
    return rest


def paper(options: argparse.Namespace, folder: Path) -> list[Callable[[], Rates]]:
    is_meld = options.shapes == "meld"
    batch, layers, draw = (13, 1, shapes.meld_dialogues) if is_meld else (2, 6, shapes.iemocap_like)
    dialogues = draw(options.meld, batch * options.steps)
    turns = sum(map(len, dialogues))
    table = shapes.write_table(folder / "train.csv", (row for each in dialogues for row in each))
    settings = {
        "data.root": shapes.write_manifest(folder, {"train": dialogues, "validation": dialogues}),
        "text.vectors": shapes.write_vectors(folder / "vectors.txt", dialogues),
        "train.batch_turns": round(turns / options.steps * 1.02),  # Steps do not fill to the brim.
        "train.epochs": 3,
        "model.layers": layers,
    }

    def ours() -> Rates:
        """The better of two passes, as the baseline gives. Validation is the inference."""
        history = train(folder, "", settings)
        validating = min(each["seconds"] - turns / each["utterances_per_s"] for each in history)
        return {
            ("Training", OURS): max(each["utterances_per_s"] for each in history),
            ("Inference", OURS): turns / validating,
        }

    def theirs(work: str, name: str, flags: list[str]) -> Rates:
        script, sizes = (
            options.baseline / "scfa_torch.py",
            [f"--batch={batch}", f"--layers={layers}"],
        )
        output = python(script, table, *sizes, *flags)
        return {(work, name): last_json(output)["utterances_per_s"]}

    tuned = ["--style=tuned", f"--steps={options.steps}", *options.torch_flags.split()]
    tuned += ["--bf16"] * has_bfloat16()
    sides = [
        functools.partial(theirs, work, "tuned", [*tuned, *flags])
        for work, flags in (("Training", []), ("Inference", ["--inference"]))
    ]
    plain = ["--style=plain", f"--steps={options.plain_steps}"]
    slow = [functools.partial(theirs, "Training", "plain", plain)] * bool(options.plain_steps)
    return [ours, *sides, *slow]


def roberta(options: argparse.Namespace, folder: Path) -> list[Callable[[], Rates]]:
    dialogues = shapes.meld_dialogues(options.meld, 5 * options.steps)
    for split, part in (("train", dialogues), ("dev", dialogues[:2]), ("test", dialogues[:2])):
        shapes.write_table(folder / f"{split}_sent_emo.csv", (row for each in part for row in each))
    script = options.baseline / "roberta_torch.py"
    baseline = runpy.run_path(str(script))
    tokenizer = baseline["AutoTokenizer"].from_pretrained(options.encoder)
    steps = baseline["make_batches"](
        baseline["read_windows"](folder / "train_sent_emo.csv", tokenizer)
    )
    splits = {"train": dialogues, "validation": dialogues[:2]}
    settings = {
        "data.root": shapes.write_manifest(folder, splits),
        "text.encoder": options.encoder,
        "train.batch_turns": round(sum(map(len, dialogues)) / len(steps)),
        "train.epochs": 2,
    }

    def ours() -> Rates:
        history = train(folder, "pretrained,text_only", settings)
        return {("Fine-tuning", OURS): history[0]["utterances_per_s"]}

    def theirs() -> Rates:
        output = python(script, folder, "--epochs=2", f"--model={options.encoder}")
        return {("Fine-tuning", "PyTorch"): last_json(output)["utterances_per_s"]}

    return [ours, theirs]


def dialogue_rnn(options: argparse.Namespace, folder: Path) -> list[Callable[[], Rates]]:
    """Both sides read whole dialogues, in float32, from random features of the model's width."""
    with options.manifest.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    vectors = np.random.default_rng(0).normal(size=(len(rows), Settings().model.width))
    np.savez(
        folder / "features.npz", **dict(zip((row["id"] for row in rows), vectors, strict=True))
    )
    conversations = [row["conversation"] for row in rows if row["split"] == "train"]
    settings = {
        "data.root": options.manifest,
        "text.features": folder / "features.npz",
        "train.batch_turns": options.dialogues * len(conversations) // len(set(conversations)),
        "train.crop_turns": 0,
        "train.precision": "float32",
        "train.epochs": 3,
    }

    def ours() -> Rates:
        history = train(folder, "text_only,dialogue_rnn", settings)
        return {("DialogueRNN", OURS): max(each["utterances_per_s"] for each in history)}

    def theirs() -> Rates:
        given = options.authors, options.manifest, f"--dialogues={options.dialogues}"
        output = python("-m", "benchmarks.dialogue_rnn", *given)
        return {("DialogueRNN", "authors'"): last_json(output)}

    return [ours, theirs]


def clips(
    work: str, baseline: str, options: argparse.Namespace, folder: Path
) -> list[Callable[[], Rates]]:
    def side(name: str) -> Rates:
        command = "-m", "benchmarks.extraction", f"{name}_{work.lower()}", options.clips
        output = python(*command, environment={} if name == OURS else TUNED_ALLOCATOR)
        return {(work, name): last_json(output)}

    return [functools.partial(side, name) for name in (OURS, baseline)]


# Each kind of work, with the options that it needs.
WORK = {
    "paper": (paper, ["baseline", "meld"]),
    "roberta": (roberta, ["baseline", "meld"]),
    "dialogue_rnn": (dialogue_rnn, ["authors", "manifest"]),
    "features": (functools.partial(clips, "Features", "librosa"), ["clips"]),
    "whisper": (functools.partial(clips, "Whisper", "transformers"), ["clips"]),
}


def report(rates: Mapping[tuple[str, str], list[float]]) -> None:
    print(
        "| Work | Side | A second: median | Least to most | Ours over it |\n|---|---|---|---|---|"
    )
    for (work, side), values in sorted(rates.items()):
        median = statistics.median(values)
        ratio = "" if side == OURS else f"{statistics.median(rates[work, OURS]) / median:.2f}"
        print(f"| {work} | {side} | {median:.1f} | {min(values):.1f}-{max(values):.1f} | {ratio} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", nargs="+", choices=WORK)
    for name in ("--baseline", "--meld", "--clips", "--authors", "--manifest"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--encoder", default="FacebookAI/roberta-base", help="or a folder")
    parser.add_argument("--shapes", choices=["meld", "iemocap"], default="meld")
    parser.add_argument("--steps", type=int, default=24, help="in a pass")
    parser.add_argument("--dialogues", type=int, default=3, help="in a step of dialogue_rnn")
    parser.add_argument("--plain_steps", type=int, default=2, help="of the slow baseline; 0: none")
    parser.add_argument("--torch_flags", default="", help="for the tuned baseline, as --compile")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    rates = collections.defaultdict(list)
    for work in options.work:
        sides, needs = WORK[work]
        for needed in needs:
            if not getattr(options, needed):
                parser.error(f"{work} needs --{needed}")
        with tempfile.TemporaryDirectory() as folder:
            for side in sides(options, Path(folder)) * options.rounds:
                for key, rate in side().items():
                    rates[key].append(rate)
    report(rates)


if __name__ == "__main__":
    main()
