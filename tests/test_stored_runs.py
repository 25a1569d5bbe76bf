"""Runs written by earlier releases still open, whole.

Each folder in `stored/` has generated tones, their manifest and a tiny run trained on them. Add a
folder for each new format, and never edit an old one.
"""

import shutil
from pathlib import Path

import pytest

from scfa_jax.experiments.train import train
from scfa_jax.run.folder import FORMAT_VERSION, Run
from tests.command import read_json, read_lines

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_run_resumes_and_predicts_what_it_did(version, tmp_path, monkeypatch):
    stored = STORED / f"format_{version}"
    monkeypatch.chdir(shutil.copytree(stored, tmp_path / "copy"))
    scores = train(Run(Path("run")).read_settings(), Path("run"))
    assert read_lines(Path("run/history.jsonl")) == read_lines(stored / "run/history.jsonl")
    for split, now in scores.items():
        then = read_json(stored / "run" / split / "metrics.json")
        assert now["confusion"] == then["confusion"]
        assert now["loss"] == pytest.approx(then["loss"], abs=1e-3)
