"""`scfa sweep`, through the real entry point."""

import re
import shutil

import jax
import numpy as np
import pytest

from scfa_jax.audio.decoding import decode
from scfa_jax.audio.level import at_standard_level
from scfa_jax.audio.log_mel import log_mel
from scfa_jax.training import step
from tests import tiny
from tests.command import read_json, read_lines, scfa

QUICK = [*tiny.FLAGS, "--config.train.epochs=1", "--workers=1"]


@pytest.fixture
def calls(tmp_path):
    return tiny.conversations(tmp_path, [3] * 8)


@pytest.fixture
def sweep(tmp_path, calls, one_device):
    manifest = tiny.write_manifest(tmp_path / "calls.csv", calls)
    place = f"--workdir={tmp_path / 'sweep'}", f"--config.data.root={manifest}"
    return lambda *flags, config="text_only": scfa(
        "sweep", f"--config=manifest:{config}", *place, *QUICK, *flags
    )


def test_parts_add_up_to_one_sweep_that_is_not_trained_twice(sweep, tmp_path, calls):
    flags, folder = ("--variants=no_conversation,clstm+causal", "--seeds=1"), tmp_path / "sweep"
    half = sweep(*flags, "--part=2/2")
    assert (half.status, half.out) == (0, "")
    assert "wait for 1 run(s)" in half.err
    assert [path.name for path in folder.iterdir()] == ["clstm+causal"]

    whole = sweep(*flags)
    assert whole.err.count("Epoch 1") == whole.err.count("Scoring") == 1
    assert whole.result == read_json(folder / "summary.json")
    for name, scores in whole.result["variants"].items():
        metrics = read_json(folder / name / "seed0/test/metrics.json")
        assert scores["weighted_f1"]["values"] == [metrics["weighted_f1"]]
        assert f"| {name} |" in (folder / "tables.md").read_text()

    for name in whole.result["variants"]:
        shutil.rmtree(folder / name / "seed0/checkpoints")
    assert sweep(*flags).result == whole.result
    assert "model.width was 12" in sweep(*flags, "--config.model.width=8").err
    tiny.write_manifest(tmp_path / "calls.csv", [tiny.changed(c, 0, text="new") for c in calls])
    assert re.search("cannot be resumed(.|\n)*has other .*text", sweep(*flags).err)


def test_a_second_seed_reuses_the_traced_step_and_gives_what_it_would_alone(
    sweep, tmp_path, monkeypatch
):
    traced, forward = [], step.forward
    monkeypatch.setattr(step, "forward", lambda *given: traced.append(1) or forward(*given))
    flags = "--variants=no_conversation", "--config.model.dropout=0.25"
    sweep(*flags, "--seeds=2")
    assert len(traced) == 1
    jax.clear_caches()
    sweep(*flags, "--seeds=1", "--config.seed=1", f"--workdir={tmp_path / 'alone'}")
    first, second, alone = (
        read_lines(tmp_path / place / "no_conversation" / seed / "history.jsonl")[0]["train_loss"]
        for place, seed in (("sweep", "seed0"), ("sweep", "seed1"), ("alone", "seed1"))
    )
    assert first != second == alone


def test_a_search_in_workers_scores_the_test_split_only_for_the_best_and_only_if_asked(
    sweep, tmp_path
):
    flags, folder = ["--variants=no_conversation", "--seeds=1", "--workers=2"], tmp_path / "sweep"
    search = sweep(*flags, "--grid=train.learning_rate=1e-9,0.3", "--config.train.warmup_steps=0")
    assert "no_conversation+train.learning_rate=0.3/seed0: Epoch 1" in search.err
    best, worst = ranking = search.result["ranking"]
    assert best["validation"]["mean"] >= worst["validation"]["mean"]
    assert "variants" not in search.result
    assert not list(folder.glob("*/*/test"))
    assert "Test" not in (folder / "tables.md").read_text()

    flags = [*flags[:2], "--grid=train.learning_rate=1e-9,0.3", "--config.train.warmup_steps=0"]
    for states in folder.glob("*/*/checkpoints/latest"):
        shutil.rmtree(states)
    assert sweep(*flags, "--test=best", "--part=2/2").out == ""
    chosen = sweep(*flags, "--test=best")
    assert "Epoch 1" not in chosen.err
    assert (chosen.result["ranking"], list(chosen.result["variants"])) == (
        ranking,
        [best["variant"]],
    )
    assert list(folder.glob("*/*/test")) == [folder / best["variant"] / "seed0/test"]


def test_runs_that_do_not_compare_make_no_tables(sweep, tmp_path, calls):
    flags = "--variants=no_conversation", "--seeds=2"
    assert sweep(*flags, "--part=1/2", "--config.train.epochs=2").status == 0
    assert "has had 2 epochs" in sweep(*flags, "--part=1/2").err
    tiny.write_manifest(tmp_path / "calls.csv", [tiny.changed(c, 0, text="new") for c in calls])
    assert "different inputs" in sweep(*flags, "--part=2/2", "--config.train.epochs=2").err
    assert not (tmp_path / "sweep/summary.json").exists()


def test_folds_share_one_extraction_and_keep_their_own_statistics(
    sweep, tmp_path, calls, monkeypatch
):
    monkeypatch.setenv("SCFA_CACHE", str(tmp_path / "cache"))  # Other tests have these clips too.
    done = sweep(
        "--folds=2", f"--workdir=file://{tmp_path}/sweep", config="audio_only,no_conversation"
    )
    assert done.result["protocol"]["folds"] == 2
    assert done.result == read_json(tmp_path / "sweep/summary.json")
    assert done.err.count("Extracting features") == 1
    tested = []
    for run in sorted((tmp_path / "sweep/full").iterdir()):
        test, validation = (
            {line["conversation"] for line in read_lines(run / split / "predictions.jsonl")}
            for split in ("test", "validation")
        )
        tested += test
        turns = [turn for c in calls if c.id not in test | validation for turn in c.turns]
        frames = np.concatenate(
            [at_standard_level(log_mel, decode(turn.audio)) for turn in turns]
        ).astype(float)
        tiny.assert_close(np.load(run / "inputs/constants.npz")["audio/mean"], frames.mean(0), 1e-3)
    assert sorted(tested) == [call.id for call in calls]
    again = scfa("eval", f"--workdir={run}", "--split=test").result
    assert again == read_json(run / "test/metrics.json")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--variants=full,clstn"], "Did you mean clstm?"),
        (["--variants=clstm+no_speaker"], "contradict"),
        (["--variants=audio_only"], "contradict"),
        (["--variants=full,text_only"], "the same settings"),
        (["--variants=full,no_cfa"], "the same settings"),
        (["--grid=data.split_seed=0,1"], "which a sweep's runs share"),
        (["--grid=model.layers"], "has no values"),
        (["--folds=1"], "at least 2 folds"),
        (["--folds=2", "--fold_by=speaker"], "not allowed with"),
        (["--part=0/2"], "from 1 to N"),
        (["--seeds=0"], "1 or more"),
    ],
)
def test_a_mistake_is_named_before_anything_trains(sweep, tmp_path, flags, message):
    outcome = sweep(*flags)
    assert outcome.status
    assert message in outcome.err
    assert not (tmp_path / "sweep").exists()


@pytest.mark.parametrize("name", ["summary.json", "tables.tex", "config.json"])
def test_a_folder_with_other_files_of_these_names_is_refused(sweep, tmp_path, name):
    (tmp_path / "sweep").mkdir()
    (tmp_path / "sweep" / name).write_text("{}")
    assert "--workdir" in sweep().err
    assert [path.read_text() for path in (tmp_path / "sweep").iterdir()] == ["{}"]
