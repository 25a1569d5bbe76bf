"""`scfa predict` and `scfa eval --input`, and starting from a trained run."""

import csv
import json
import shutil
import stat

import jax
import numpy as np
import pytest
from flax import traverse_util

from scfa_jax import Recognizer, Turn, UserError
from scfa_jax.audio.decoding import decode
from scfa_jax.config import keys_set_by, load_settings
from scfa_jax.experiments.warm_start import inherit_settings
from scfa_jax.run.checkpoints import restore_best
from scfa_jax.run.folder import PREDICTIONS, SCORED_SPLITS, Run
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


def test_bad_files_in_a_folder_are_named_and_the_rest_is_written(run, talks, tmp_path, monkeypatch):
    monkeypatch.setattr("scfa_jax.experiments.predict.TURNS_AT_A_TIME", 6)
    (folder := tmp_path / "calls").mkdir()
    lost = tiny.changed(talks[2], 1, audio=tmp_path / "lost.wav")
    tiny.write_manifest(folder / "a.csv", talks[:2])
    (folder / "b.json").write_text("{")
    tiny.write_manifest(folder / "c.csv", [lost, talks[3]])
    (folder / "d.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nthe kettle\n")
    outcome = scfa("predict", "--workdir", run, "--input", folder, "--output", tmp_path / "o.jsonl")
    assert outcome.status == 1
    for sign in ("b.json", "lost.wav", "d.srt has audio", "2 bad"):
        assert sign in outcome.err
    written = dict.fromkeys(each["conversation"] for each in read_lines(tmp_path / "o.jsonl"))
    assert list(written) == ["a/c0", "a/c1", "c/c3", "d"]
    assert stat.S_IMODE((tmp_path / "o.jsonl").stat().st_mode) == 0o600, "as private as its input"


def test_interleaved_conversations_keep_their_rows_order_across_batches(run, tmp_path, monkeypatch):
    monkeypatch.setattr("scfa_jax.experiments.predict.TURNS_AT_A_TIME", 2)
    order = list("ababccdede")
    (path := tmp_path / "a.csv").write_text("conversation,text\n" + ",the\n".join([*order, ""]))
    assert [each["conversation"] for each in predict(run, "--input", path)] == order


def test_predictions_read_back_as_the_same_turns_with_their_channels(run, tmp_path):
    write_wav(tmp_path / "call.wav", np.random.default_rng(0).normal(0, [[0.01], [0.2]], (2, 4000)))
    rows = "speaker,text,audio,channel\nA,the kettle,call.wav,0\nB,水壶,call.wav,1\n"
    (path := tmp_path / "a.csv").write_text(rows)
    first = predict(run, "--input", path)
    assert [(each["channel"], each.get("notes")) for each in first] == [
        (0, None),
        (1, ["no_words"]),
    ]
    for name in ("out.csv", "out.jsonl"):
        predict(run, "--input", path, "--output", tmp_path / name)
        again = predict(run, "--input", tmp_path / name)
        assert [each["probabilities"] for each in again] == [x["probabilities"] for x in first]


def test_flags_name_the_inputs_columns_and_its_clock(run, tmp_path):
    (path := tmp_path / "a.csv").write_text("Who,Line,Mood\nAna,the kettle,calm\n")
    flags = "--input", path, "--columns=speaker=Who,text=Line,emotion=Mood", "--clock=samples"
    (only,) = predict(run, *flags)
    assert (only["speaker"], only["text"], only["clock"]) == ("Ana", "the kettle", "samples")
    assert scfa("eval", "--workdir", run, *flags).result["utterances"] == 1


def test_a_checkpoint_that_does_not_fit_its_settings_is_refused(run, tmp_path):
    config = read_json(shutil.copytree(run, tmp_path / "run") / "config.json")
    for change, fault in (
        ({"fusion": False}, "unused parameter audio_to"),
        ({"layers": 2}, "lacks"),
    ):
        edited = config | {"model": config["model"] | change}
        (tmp_path / "run/config.json").write_text(json.dumps(edited))
        with pytest.raises(UserError, match=fault):
            Recognizer.load(tmp_path / "run")


def test_a_forked_process_gets_an_error_and_does_not_hang(run, monkeypatch):
    recognizer = Recognizer.load(run)
    monkeypatch.setattr("os.getpid", lambda: -1)
    for call in (lambda: recognizer.predict([Turn(text="the")]), lambda: Recognizer.load(run)):
        with pytest.raises(UserError, match="forked"):
            call()


def test_predict_needs_no_cache(run, subtitles, tmp_path, monkeypatch):
    monkeypatch.setenv("SCFA_CACHE", str(subtitles[0] / "cache"))  # No folder can be made there.
    predict(run, "--input", subtitles[0], "--audio", subtitles[1], "--output", tmp_path / "o.jsonl")
    assert len(read_lines(tmp_path / "o.jsonl")) == 4


def test_a_finished_run_without_checkpoints_is_not_trained_over(run, folder, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run", ignore=shutil.ignore_patterns("checkpoints"))
    assert "would replace its results" in train(folder / "calls.csv", copy, *tiny.FLAGS).err
    for name in ("history.jsonl", "test/metrics.json"):
        assert (copy / name).read_text() == (run / name).read_text()


def test_the_vocabulary_is_sorted(run):
    assert Run(run).read_spec().encoders["text"].values["vocabulary"][1:] == sorted(tiny.WORDS[1:])


def test_a_new_run_is_not_scored_on_what_its_source_trained_on(run, talks, tmp_path):
    scored = {x["conversation"] for s in SCORED_SPLITS for x in read_lines(run / s / PREDICTIONS)}
    trained = [talk for talk in talks if talk.id not in scored]
    fresh = tiny.conversations(tmp_path, [4] * 4, seed=2)

    def start_with(test, name):
        splits = {"train": fresh[:2], "validation": fresh[2:3], "test": test}
        rows = [
            f"{split}{number},{turn.speaker},{turn.text},{turn.audio},{turn.emotion},{split}\n"
            for split, members in splits.items()
            for number, talk in enumerate(members)
            for turn in talk.turns
        ]
        header = "conversation,speaker,text,audio,emotion,split\n"
        (path := tmp_path / f"{name}.csv").write_text(header + "".join(rows))
        return train(path, tmp_path / name, f"--config.train.start_from={run}")

    outcome = start_with([*trained[:2], fresh[3]], "some")
    assert "2 of 3 test conversations are left out" in outcome.err
    assert outcome.result["test"]["utterances"] == 4
    assert scfa("eval", "--workdir", tmp_path / "some", "--split=test").result["utterances"] == 4
    assert "every labelled test conversation" in start_with(trained[:2], "all").err


def test_a_config_files_sizes_give_way_to_the_source_and_a_variant_is_refused(run):
    settings = load_settings("demo", {"train.start_from": str(run)})
    assert inherit_settings(settings, ()).model.width == 12
    baseline = load_settings("demo:clstm", {"train.start_from": str(run)})
    with pytest.raises(UserError, match=r"model\.conversation is 'clstm'"):
        inherit_settings(baseline, keys_set_by("demo:clstm"))


@pytest.fixture
def relabelled(tmp_path):
    path = tiny.write_manifest(
        tmp_path / "mine.csv", tiny.conversations(tmp_path, [4, 5, 3] * 3, 1)
    )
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
    assert (
        Run(new).read_spec().encoders["text"].values["vocabulary"]
        == Run(run).read_spec().encoders["text"].values["vocabulary"]
    )
    before, after = (restore_best(each / "checkpoints").weights["params"] for each in (run, new))
    before, after = (traverse_util.flatten_dict(each, sep="/") for each in (before, after))
    assert after.keys() == before.keys()
    for name, old in before.items():
        if "logits" in name:  # Calm is gone, and tired is new.
            old = np.concatenate([old[..., 1:], np.zeros_like(old[..., :1])], -1)
        tiny.assert_close(after[name], old)


def test_a_new_run_may_drop_a_modality_but_not_reshape_the_model(run, relabelled, tmp_path):
    flags = f"--config.train.start_from={run}", "--config.train.learning_rate=1e-9"
    assert train(relabelled, tmp_path / "new", *flags, "--config=manifest:text_only").result
    before, after = (
        restore_best(each / "checkpoints").weights["params"] for each in (run, tmp_path / "new")
    )
    assert set(after) == {"text", "text_conversation", "text_turn", "text_smoothing", "classifier"}
    tiny.assert_close(*(jax.tree.leaves(each["text"]) for each in (before, after)))
    wider = train(relabelled, tmp_path / "wider", *flags, "--config.model.width=300")
    assert "model.width is 300" in wider.err
    assert "is the run to start from" in train(relabelled, run, *flags).err
