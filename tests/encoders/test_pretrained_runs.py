"""The `pretrained` variant through the command, on four CPU devices."""

import json
import shutil

import jax
import numpy as np
import pytest

from scfa_jax.encoders.bert.network import load_bert
from scfa_jax.encoders.model_files import ModelFiles
from scfa_jax.run.checkpoints import restore_best
from scfa_jax.run.folder import Run
from tests import tiny
from tests.command import read_json, scfa
from tests.tiny_encoders import write_bert, write_whisper


def train(folder, bert):
    return scfa(
        "--config=manifest:pretrained",
        *tiny.FLAGS,
        f"--config.data.root={folder / 'calls.csv'}",
        f"--config.text.encoder={bert}",
        f"--config.audio.encoder={folder / 'whisper'}",
        "--config.text.window_tokens=32",
        "--config.text.frozen=0.5",
        "--config.train.warmup_steps=0",
        "--config.train.epochs=1",
        f"--workdir={folder / 'run'}",
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("pretrained")


@pytest.fixture(scope="module")
def talks(folder):
    return tiny.conversations(folder, [9, 2, 1, 5, 4, 7])


@pytest.fixture(scope="module")
def run(folder, talks):
    """Moved, with the encoders' folders gone."""
    tiny.write_manifest(folder / "calls.csv", talks)
    sources = write_bert(folder / "bert"), write_whisper(folder / "whisper")
    assert train(folder, sources[0]).result
    other = write_bert(folder / "other", seed=1)
    assert "text.encoder gives another model" in train(folder, other).err
    assert (
        "Resuming after epoch 1" in train(folder, shutil.copytree(sources[0], folder / "copy")).err
    )
    for source in sources:
        shutil.rmtree(source)
    return shutil.move(folder / "run", folder / "moved")


def test_a_run_scores_the_same_without_the_encoders_files(run, tmp_path, monkeypatch):
    monkeypatch.setenv("SCFA_CACHE", str(tmp_path))
    scores = scfa("eval", "--workdir", run, "--split=test").result
    assert scores == read_json(run / "test/metrics.json")


def test_a_run_of_format_2_keeps_mixing_whispers_states_as_they_come(run, tmp_path):
    def loss(config):
        (tmp_path / "config.json").write_text(json.dumps(config))
        return scfa("eval", "--workdir", tmp_path, "--split=test").result["loss"]

    config = read_json(shutil.copytree(run, tmp_path, dirs_exist_ok=True) / "config.json")
    config["audio"]["normalise"] = False
    plain = loss(config)
    del config["audio"]["normalise"]
    config["model"]["pretrained"] = True
    assert loss(config | {"format_version": 2}) == plain
    assert plain != read_json(run / "test/metrics.json")["loss"]


def test_the_upper_layers_move_at_the_encoders_own_rate_and_the_lower_stay(run, folder):
    _, start = load_bert(ModelFiles(str(folder / "copy"), "text.encoder"))
    (tuned,) = restore_best(run / "checkpoints").weights["params"]["text"]["bert"].values()
    moved = jax.tree.map(lambda a, b: np.abs(a - b).max(), tuned, start.pop("layer_1"))
    assert 1e-6 < max(jax.tree.leaves(moved)) < 3e-4  # A few steps at 5e-4 would pass that.
    tiny.assert_close(Run(run).read_spec().constants["text"]["bert"], start, 0)


def test_names_and_neighbours_change_no_score_and_sound_is_optional(run, talks, tmp_path):
    def loss(talks, **changes):
        path = tiny.write_manifest(tmp_path / "new.csv", talks, **changes)
        scores = scfa("eval", "--workdir", run, "--input", path).result
        return scores["loss"] * scores["utterances"]

    together = loss(talks)
    apart = loss(talks[:1], rename=lambda name: name[::-1]) + loss(talks[:0:-1])
    assert apart == pytest.approx(together, abs=1e-3)
    assert abs(loss(talks, audio=lambda _: "") - together) > 1e-2
