"""A run's folder: what it holds, resuming it, and scoring with it."""

import json
import re
import shutil

import jax
import pytest

from scfa_jax.run.folder import Run
from tests.calls import assert_same_run, losses, train, write_manifest
from tests.command import read_json, read_lines, scfa


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    return write_manifest(tmp_path_factory.mktemp("data") / "calls.csv")


@pytest.fixture(scope="module")
def finished(manifest, tmp_path_factory):
    run = tmp_path_factory.mktemp("run")
    assert train(manifest, run, "--config.train.epochs=4").result["test"]["accuracy"] > 0.9
    return run


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def test_a_run_holds_its_settings_history_and_the_best_epochs_scores(finished):
    config, history = read_json(finished / "config.json"), read_lines(finished / "history.jsonl")
    assert (config["format_version"], config["versions"]["jax"]) == (4, jax.__version__)
    assert [record["epoch"] for record in history] == [1, 2, 3, 4]
    best = max(history, key=lambda record: record["validation_weighted_f1"])
    scores = read_json(finished / "validation/metrics.json")
    assert scores["weighted_f1"] == best["validation_weighted_f1"]
    assert scores["temperature"] == best["temperature"] != 1
    assert scores["loss"] < best["validation_loss"]
    assert "Learning curves" in (finished / "report.html").read_text()
    (events,) = finished.glob("tensorboard/events*")
    assert events.read_bytes().count(b"validation_weighted_f1") == 4


def test_predictions_cover_all_turns_in_input_order_and_scores_the_labelled(manifest, finished):
    predictions = read_lines(finished / "test/predictions.jsonl")
    assert [each["text"] for each in predictions] == [
        text
        for conversation, _, text, _ in (
            row.split(",") for row in manifest.read_text().split("\n")[:-1]
        )
        if conversation in {each["conversation"] for each in predictions}
    ]
    labelled = sum("label" in each for each in predictions)
    assert read_json(finished / "test/metrics.json")["utterances"] == labelled < len(predictions)
    for each in predictions:
        probabilities = each["probabilities"]
        assert each["confidence"] == probabilities[each["emotion"]] == max(probabilities.values())
        assert sum(probabilities.values()) == pytest.approx(1, abs=1e-5)


def test_a_resumed_run_equals_an_uninterrupted_one(manifest, finished, tmp_path):
    run = tmp_path / "run"
    assert train(manifest, run, "--config.train.epochs=1").status == 0
    moved = shutil.copy(manifest, tmp_path / "moved.csv")
    assert "Resuming after epoch 1" in train(moved, run, "--config.train.epochs=4").err
    assert_same_run(run, finished)


def test_a_dry_run_foretells_the_run_and_writes_none(manifest, finished, tmp_path):
    planned = train(manifest, tmp_path / "run", "--dry_run").result
    assert not (tmp_path / "run").exists()
    assert planned["steps_per_epoch"] == read_lines(finished / "history.jsonl")[0]["steps"]
    assert planned["splits"]["test"]["turns"] == len(
        read_lines(finished / "test/predictions.jsonl")
    )
    weights = Run(finished).read_model().weights["params"]
    assert planned["parameters"] == sum(leaf.size for leaf in jax.tree.leaves(weights))


def test_a_run_of_a_few_steps_logs_and_profiles_them(manifest, tmp_path):
    steps = {"max_steps": 6, "log_steps": 2, "profile_steps": 1}
    outcome = train(manifest, tmp_path, *(f"--config.train.{k}={v}" for k, v in steps.items()))
    assert outcome.result["test"]
    assert re.findall(r"Step (\d+): loss", outcome.err) == ["2", "4", "6"]
    assert [record["steps"] for record in read_lines(tmp_path / "history.jsonl")] == [6]
    assert list(tmp_path.glob("tensorboard/steps/events*"))
    assert list(tmp_path.glob("tensorboard/plugins/profile/*/*.xplane.pb"))


def test_the_same_command_on_a_finished_run_trains_no_more(manifest, finished, run):
    outcome = train(manifest, run, "--config.train.epochs=4")
    assert outcome.status == 0
    assert f"rm -r {run}/checkpoints/latest" in outcome.err
    for name in ("history.jsonl", "test/metrics.json"):
        assert (run / name).read_text() == (finished / name).read_text()


def test_test_labels_change_no_choice(manifest, finished, tmp_path):
    tested = {each["conversation"] for each in read_lines(finished / "test/predictions.jsonl")}
    rows = [row.split(",") for row in manifest.read_text().splitlines()]
    other = [[*row[:2], "brand new words", "calm"] if row[0] in tested else row for row in rows]
    (path := tmp_path / "other.csv").write_text("\n".join(map(",".join, other)))
    assert train(path, tmp_path / "run", "--config.train.epochs=4").status == 0
    assert losses(tmp_path / "run") == losses(finished)


def test_other_settings_or_data_are_refused_with_what_differs(manifest, finished, run, tmp_path):
    assert "seed was 0 and is now 1" in train(manifest, run, "--config.seed=1").err
    (path := tmp_path / "edited.csv").write_text(manifest.read_text().replace("kettle", "pot"))
    assert re.search("the train split has other .*text", train(path, run).err)
    (vectors := tmp_path / "vectors.txt").write_text("the 1 2\n")
    assert "vectors gives another" in train(manifest, run, f"--config.text.vectors={vectors}").err
    moved = scfa("eval", "--workdir", run, "--split=test", "--data", path)
    assert re.search("the test split has other .*text", moved.err)
    for name in ("config.json", "history.jsonl", "test/metrics.json"):
        assert (run / name).read_text() == (finished / name).read_text()


def test_more_epochs_leave_the_users_own_files_in_the_run(manifest, run):
    (run / "test/plot.png").write_text("mine")
    assert train(manifest, run, "--config.train.epochs=5").status == 0
    assert (run / "test/plot.png").read_text() == "mine"


def test_a_lost_best_model_is_named_when_an_earlier_one_stands_in(run):
    kept = max(run.glob("checkpoints/best/*"))
    history = [line | {"validation_score": 0.5} for line in read_lines(run / "history.jsonl")]
    lost = history[-1] | {"epoch": 5, "validation_score": 0.6}
    Run(run).write_lines("history.jsonl", [*history, lost])
    warning = scfa("eval", "--workdir", run, "--split=test").err
    assert f"its best epoch, 5; using that of epoch {kept.name}" in warning


def test_a_missing_modality_is_refused(manifest, run, tmp_path):
    assert "or train the text_only" in train(manifest, tmp_path / "new", "--config=manifest").err
    (path := tmp_path / "mute.csv").write_text("text,emotion\n,calm\n")
    assert "has text" in scfa("eval", "--workdir", run, "--input", path).err


def test_a_second_run_on_the_folder_is_refused(manifest, run):
    with Run(run).claim():
        assert "Another process is training" in train(manifest, run).err


@pytest.mark.parametrize("name", ["config.json", "history.jsonl", "test/notes.txt"])
def test_a_folder_with_other_files_under_a_runs_names_is_left_alone(manifest, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    assert "another --workdir" in train(manifest, tmp_path).err
    assert (tmp_path / name).read_text() == "{}"


def test_a_loss_that_is_not_finite_stops_the_run_and_a_mended_command_starts_it(manifest, tmp_path):
    outcome = train(manifest, tmp_path, "--config.train.learning_rate=1e30")
    assert (outcome.status, outcome.out) == (1, "")
    assert "not finite" in outcome.err
    assert train(manifest, tmp_path, "--config.train.epochs=1").status == 0


def test_the_model_alone_scores_a_labelled_file(run, tmp_path):
    for name in ("checkpoints/latest", "validation", "test", "tensorboard"):
        shutil.rmtree(run / name)
    path = tmp_path / "new.csv"
    path.write_text("text;Label\nthe kettle never;GLAD\nis gone lovely;calm\nunseen words;\n")
    scores = scfa("eval", "--workdir", run, "--input", path).result
    assert (scores["utterances"], scores["accuracy"]) == (2, 1)
    path.write_text("text,emotion\nthe,calm\nthe,bored\n")
    assert (
        "new.csv:3: the model has no emotion 'bored'"
        in scfa("eval", "--workdir", run, "--input", path).err
    )


def test_a_newer_format_a_damaged_run_and_no_run_are_named(run):
    def error():
        outcome = scfa("eval", "--workdir", run, "--split=test")
        assert outcome.status == 1
        return outcome.err

    for file in (run / "checkpoints/best").rglob("*"):
        if file.is_file():
            file.write_bytes(b"")
    assert "cannot be read" in error()
    (run / "inputs/constants.npz").write_bytes(b"PK")
    assert "constants.npz is damaged" in error()
    (run / "config.json").write_text(json.dumps({"format_version": 99}))
    assert "Upgrade scfa_jax" in error()
    shutil.rmtree(run)
    assert "has no config.json" in error()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "--config"),
        (["--config=demo", "--config.seed"], "needs a value"),
        (["eval", "--workdir=x"], "--split"),
        (["eval", "--workdir=x", "--split=test", "--config.seed=1"], "from the run"),
    ],
)
def test_wrong_flags_are_named(arguments, message):
    outcome = scfa(*arguments)
    assert outcome.status == 2
    assert message in outcome.err
