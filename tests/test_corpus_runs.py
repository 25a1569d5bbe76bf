"""The command, from raw corpus files with their known faults to scores."""

import shutil

from tests import tiny
from tests.command import read_json, read_lines, scfa, scfa_process
from tests.trees import write_iemocap, write_meld


def test_meld_trains_with_its_faults_and_a_moved_run_gives_the_same_scores(tmp_path):
    corpus, run = write_meld(tmp_path / "MELD.Raw"), tmp_path / "run"
    (vectors := tmp_path / "vectors.txt").write_text("the 1 0 2\nkettle 0 1 -1\nlate 1 1 0\n")
    outcome = scfa_process(
        "--config=configs/meld.py",
        *tiny.FLAGS,
        f"--config.data.root={corpus}",
        f"--config.text.vectors={vectors}",
        "--config.audio.max_seconds=2",
        "--config.train.epochs=2",
        f"--workdir={run}",
    )
    assert [scores["utterances"] for scores in outcome.result.values()] == [9, 11]
    assert "not the official ones" in outcome.err
    for name in ("dia125_utt3", "dia110_utt7", "dia155_utt3", "dia38_utt4"):
        assert outcome.err.count(name) == 1
    predictions = read_lines(run / "test/predictions.jsonl")
    assert [each["turn"] for each in predictions] == [0, 1, 2, 0, 1, 2, 3, 0, 1, 2, 3]
    right = [each["emotion"] == each["label"] for each in predictions]
    assert sum(right) / 11 == outcome.result["test"]["accuracy"]

    run, corpus = shutil.move(run, tmp_path / "moved"), shutil.move(corpus, tmp_path / "there")
    vectors.unlink()
    assert "--data" in scfa("eval", "--workdir", run, "--split=test").err
    again = scfa_process("eval", "--workdir", run, "--split=test", "--data", corpus)
    assert again.result == read_json(run / "test/metrics.json")


def test_iemocap_needs_no_flag_in_its_default_place_and_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = ["--config=configs/iemocap.py", *tiny.FLAGS, "--config.model.layers=2"]
    absent = scfa(*flags)
    assert absent.status == 1
    assert "sail.usc.edu" in absent.err
    assert "IEMOCAP_full_release" in absent.err

    write_iemocap(tmp_path / "data/IEMOCAP_full_release")
    scored = scfa(*flags, "--config.train.epochs=1").result["test"]["utterances"]
    metrics = read_json(tmp_path / "runs/iemocap/test/metrics.json")
    assert list(metrics["per_class"]) == [
        "happy",
        "sad",
        "neutral",
        "angry",
        "excited",
        "frustrated",
    ]
    assert sum(map(sum, metrics["confusion"])) == scored >= 8
    monkeypatch.chdir(tmp_path / "runs")
    assert scfa("eval", "--workdir=iemocap", "--split=test").result == metrics


def test_a_small_model_learns_the_demo_from_words_voices_and_speakers(tmp_path):
    outcome = scfa_process("--config=demo", "--config.train.epochs=5", "--workdir", tmp_path)
    assert outcome.result["validation"]["accuracy"] > 0.92  # Both clues without context give 0.85.
