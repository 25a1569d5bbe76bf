"""A small text corpus that a tiny model learns in seconds, and the command that trains on it."""

import jax
import numpy as np

from scfa_jax.run.checkpoints import restore_best
from tests import tiny
from tests.command import read_lines, scfa


def write_manifest(path):
    rng = np.random.default_rng(0)
    # Conversations are interleaved.
    rows = ["conversation,speaker,text,emotion"]
    for turn in range(400):
        label = rng.integers(3)
        text = " ".join([*rng.choice(tiny.WORDS[1:5], 2), tiny.WORDS[5 + label]])
        rows.append(
            f"{turn % 100},{rng.integers(2)},{text},{tiny.EMOTIONS[label] * (turn % 9 > 0)}"
        )
    path.write_text("\n".join(rows) + "\n")
    return path


def flags(manifest, run):
    chosen = ["--config=manifest:text_only", *tiny.FLAGS, "--config.train.learning_rate=0.01"]
    chosen += ["--config.model.dropout=0.05", "--config.text.dropout=0.05"]
    return [*chosen, f"--config.data.root={manifest}", f"--workdir={run}"]


def train(manifest, run, *more):
    return scfa(*flags(manifest, run), *more)


def losses(run):
    keys = ("epoch", "train_loss", "validation_loss", "validation_weighted_f1")
    return [[record[key] for key in keys] for record in read_lines(run / "history.jsonl")]


def assert_same_run(run, other):
    """Bit for bit."""
    assert losses(run) == losses(other)
    models = (restore_best(each / "checkpoints") for each in (run, other))
    jax.tree.map(np.testing.assert_array_equal, *models)
    for name in ("test/metrics.json", "test/predictions.jsonl"):
        assert (run / name).read_text() == (other / name).read_text()
