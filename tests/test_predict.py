"""`scfa predict` and `scfa eval --input`, and starting from a trained run."""

import csv
import json
import shutil

import jax
import numpy as np
import pytest

from scfa_jax import Recognizer
from scfa_jax.features.decoding import decode
from scfa_jax.run.checkpoints import restore_best
from scfa_jax.run.folder import Run
from tests import tiny
from tests.command import read_json, read_lines, scfa
from tests.trees import write_wav


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("predict")


@pytest.fixture(scope="module")
def talks(folder):
    return tiny.conversations(folder, [4, 5, 3] * 7)


def train(manifest, run, *flags):
    data = f"--config.data.root={manifest}"
    return scfa("--config=manifest", data, "--config.train.epochs=1", f"--workdir={run}", *flags)


@pytest.fixture(scope="module")
def run(folder, talks):
    assert train(
        tiny.write_manifest(folder / "calls.csv", talks), folder / "run", *tiny.FLAGS
    ).result
    return folder / "run"


def predict(run, *flags):
    outcome = scfa("predict", "--workdir", run, *flags)
    assert outcome.status == 0, outcome.err
    return [json.loads(line) for line in outcome.out.splitlines()]


def test_predict_and_eval_on_the_test_rows_equal_the_runs_own_results(run, talks, tmp_path):
    stored = read_lines(run / "test/predictions.jsonl")
    tested = [talk for talk in talks if talk.id in {each["conversation"] for each in stored}]
    path = tiny.write_manifest(tmp_path / "test.csv", tested)
    assert predict(run, "--input", path) == stored
    assert [each.record() for each in Recognizer.load(str(run)).predict_file(path)] == stored
    scores = scfa("eval", "--workdir", run, "--input", path).result
    assert scores == read_json(run / "test/metrics.json")


@pytest.fixture
def subtitles(talks, tmp_path):
    """The first conversation as one recording."""
    clips = [np.pad(decode(turn.audio), (0, 16))[:6000] for turn in talks[0].turns]
    clips = [clip[: len(clip) // 16 * 16] for clip in clips]
    edges = np.cumsum([0, *map(len, clips)]) // 16
    times = [f"00:00:{edge // 1000:02},{edge % 1000:03}" for edge in edges]
    cues = [
        f"{i + 1}\n{times[i]} --> {times[i + 1]}\n[{turn.speaker}]: {turn.text}\n"
        for i, turn in enumerate(talks[0].turns)
    ]
    (path := tmp_path / "call.srt").write_text("\n".join(cues))
    return path, write_wav(tmp_path / "recording.wav", np.concatenate(clips))


def test_subtitles_and_their_recording_equal_the_separate_clips(run, talks, subtitles, tmp_path):
    joined = predict(run, "--input", subtitles[0], "--audio", subtitles[1])
    apart = predict(run, "--input", tiny.write_manifest(tmp_path / "clips.csv", talks[:1]))
    tiny.assert_close(*([each["probabilities"] for each in x] for x in (joined, apart)), 0.02)
    assert [each["speaker"] for each in joined] == [each["speaker"] for each in apart]
    assert all(each["notes"] == ["no_audio"] for each in predict(run, "--input", subtitles[0]))


def test_the_outputs_extension_chooses_its_format(run, subtitles, tmp_path):
    printed = predict(run, "--input", subtitles[0])
    for name in ("out.jsonl", "out.CSV", "out.html"):
        assert predict(run, "--input", subtitles[0], "--output", tmp_path / name) == []
    assert read_lines(tmp_path / "out.jsonl") == printed
    with (tmp_path / "out.CSV").open(encoding="utf-8-sig") as file:
        assert [row["text"] for row in csv.DictReader(file)] == [each["text"] for each in printed]
    assert printed[0]["text"] in (tmp_path / "out.html").read_text()


def test_a_recording_that_is_too_short_is_an_error_and_nothing_is_written(run, subtitles, tmp_path):
    short, output = write_wav(tmp_path / "short.wav", np.zeros(10)), tmp_path / "out.csv"
    flags = ["--input", subtitles[0], "--audio", short, "--output", output]
    outcome = scfa("predict", "--workdir", run, *flags)
    assert (outcome.status, outcome.out, output.exists()) == (1, "", False)
    assert "call.srt:" in outcome.err
    assert "past the recording's end" in outcome.err


def test_the_output_never_replaces_the_input(run, talks, tmp_path):
    path = tiny.write_manifest(tmp_path / "calls.csv", talks[:1])
    before = path.read_text()
    for source in (path, tmp_path):
        outcome = scfa("predict", "--workdir", run, "--input", source, "--output", path)
        assert "Choose another --output" in outcome.err
    assert path.read_text() == before


@pytest.fixture
def relabelled(talks, tmp_path):
    path = tiny.write_manifest(tmp_path / "mine.csv", talks[:9])
    path.write_text(path.read_text().replace(",calm", ",tired").replace("kettle", "pot"))
    return path


def test_a_new_run_starts_from_a_trained_one_under_other_labels(run, relabelled, tmp_path):
    source, new = shutil.copytree(run, tmp_path / "source"), tmp_path / "new"
    flags = f"--config.train.start_from={source}", "--config.train.learning_rate=1e-9"
    assert train(relabelled, new, *flags).result
    assert "Resuming" in train(relabelled, new, *flags).err
    assert "start_from gives another model" in train(relabelled, new, flags[1], *tiny.FLAGS).err
    shutil.rmtree(source)
    assert Recognizer.load(new).emotions == ("cross", "glad", "tired")
    assert Run(new).read_inputs().vocabulary == Run(run).read_inputs().vocabulary
    before, after = (restore_best(each / "checkpoints").weights["params"] for each in (run, new))
    old, fresh = (each["classifier"].pop("logits")["kernel"] for each in (before, after))
    tiny.assert_close(after, before)
    tiny.assert_close(fresh, np.c_[old[:, 1:], np.zeros(len(old))])


def test_a_new_run_may_drop_a_modality_but_not_reshape_the_model(run, relabelled, tmp_path):
    flags = f"--config.train.start_from={run}", "--config.train.learning_rate=1e-9"
    assert train(relabelled, tmp_path / "new", *flags, "--config=manifest:text_only").result
    before, after = (
        restore_best(each / "checkpoints").weights["params"] for each in (run, tmp_path / "new")
    )
    assert set(after) == {"text", "text_conversation", "classifier"}
    tiny.assert_close(*(jax.tree.leaves(each["text"]) for each in (before, after)))
    wider = train(relabelled, tmp_path / "wider", *flags, "--config.model.width=300")
    assert "model.width is 300" in wider.err
    assert "is the run to start from" in train(relabelled, run, *flags).err
