"""Runs written by earlier releases still open, whole.

Each folder in `stored/` has generated tones, their manifest and a tiny run trained on them. Add a
folder for each new format, and never edit an old one. A folder's `expected.json` holds what its
release predicted for the manifest, and the losses that it reached when the run was trained on.
"""

import shlex
import shutil
from pathlib import Path

import pytest

from scfa_jax import Recognizer
from scfa_jax.config import flatten
from scfa_jax.experiments.train import train
from scfa_jax.run.folder import FORMAT_VERSION, Run
from tests.command import read_json, read_lines, scfa

STORED = Path(__file__).parent / "stored"
WITH_EXPECTATIONS = sorted(path.parent.name for path in STORED.glob("*/expected.json"))


@pytest.fixture
def stored(request, tmp_path, monkeypatch):
    """The named folder, with a copy of it as the working directory."""
    monkeypatch.chdir(shutil.copytree(STORED / request.param, tmp_path / "copy"))
    return STORED / request.param


@pytest.mark.parametrize(
    "stored", [f"format_{version + 1}" for version in range(FORMAT_VERSION)], indirect=True
)
def test_a_finished_run_trains_no_further_and_scores_what_it_did(stored):
    scores = train(Run(Path("run")).read_settings(), Path("run"))
    assert read_lines(Path("run/history.jsonl")) == read_lines(stored / "run/history.jsonl")
    for split, now in scores.items():
        then = read_json(stored / "run" / split / "metrics.json")
        assert now["confusion"] == then["confusion"]
        assert now["loss"] == pytest.approx(then["loss"], abs=1e-3)


@pytest.mark.parametrize("stored", WITH_EXPECTATIONS, indirect=True)
def test_a_stored_run_predicts_what_it_did(stored):
    predictions = Recognizer.load("run").predict_file("calls.csv")
    expected = read_json(stored / "expected.json")["probabilities"]
    for prediction, probabilities in zip(predictions, expected, strict=True):
        assert prediction.probabilities == pytest.approx(probabilities, abs=1e-3)


@pytest.mark.parametrize("stored", WITH_EXPECTATIONS, indirect=True)
def test_a_stored_run_trains_on_as_its_own_release_would(stored, one_device):
    expected = read_json(stored / "expected.json")["history"]
    settings = read_json(stored / "run/config.json")
    places = ("data.root", "text.vectors", "text.encoder", "audio.encoder")
    command = [
        *("--config=manifest", "--workdir=run", f"--config.train.epochs={len(expected)}"),
        *(f"--config.{key}={flatten(settings)[key]}" for key in places),
    ]
    # The defaults are not the run's settings, and the refusal gives the flags that restore them.
    flags = shlex.split(scfa(*command).err.splitlines()[-2])
    assert scfa(*command, *flags).result
    for now, then in zip(read_lines(Path("run/history.jsonl")), expected, strict=True):
        assert {key: now[key] for key in then} == pytest.approx(then, abs=5e-3)
