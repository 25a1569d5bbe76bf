import json
import logging
from pathlib import Path

import pytest

from scfa_jax.errors import UserError
from scfa_jax.transcripts.reading import conversations_by_file, read_conversations
from tests.corpora.reading import ids_of, read, turns_in

SRT = "1\n00:00:00,000 --> 00:00:01,000\nHi.\n\n2\n00:00:01,000 --> 00:00:02,000\nNo.\n"
PREDICTIONS = '{"turn": 0, "text": "Hi.", "emotion": "joy", "confidence": 1, "start": 0, "end": 1}'


def segments(*extras):
    return json.dumps({"segments": [{"start": 0, "end": 1, "text": "Hi."} | e for e in extras]})


def recordings(path, audio=None):
    return [turn.audio for turn in turns_in(path, audio)]


def test_a_named_recording_is_given_to_every_turn(save, tmp_path, monkeypatch):
    path, audio = save(SRT, "a.srt"), save("", "other.mp3")
    save("", "a.wav")
    monkeypatch.chdir(tmp_path)
    assert recordings(path, Path("other.mp3")) == [audio, audio]
    assert recordings(save("text\nHi.\n"), audio) == [audio]
    assert recordings(save("audio,start,end\nother.mp3,0,1\n,1,2\n"), audio) == [audio, audio]


def test_a_named_recording_that_cannot_be_cut_is_refused(save, tmp_path):
    audio = save("", "call.wav")
    for path, named, message in [
        (save(SRT, "a.srt"), tmp_path / "gone.wav", r"gone\.wav: No such file"),
        (save(SRT, "a.srt"), tmp_path, "Give --audio one recording"),
        (tmp_path, audio, "is a folder, but --audio"),
        (save("text,audio\nHi.,b.wav\n", "b.csv"), audio, ":2: this turn already names its audio"),
        (save("text\nHi.\nNo.\n", "c.csv"), audio, ":2: this turn lacks the times"),
    ]:
        with pytest.raises(UserError, match=message):
            read_conversations(path, named)


@pytest.mark.parametrize(
    ("name", "beside"),
    [
        ("call.srt", ["Call.MP4", "call2.wav", "call.txt"]),
        ("call.srt", ["call.m4a", "call.mp4"]),
        ("call.wav.srt", ["call.wav", "call.mp3"]),
        ("call.transcript.vtt", ["call.mp4"]),
        ("call.en.srt", ["call.mkv"]),
    ],
)
def test_a_transcript_finds_the_recording_of_its_name(save, caplog, name, beside):
    caplog.set_level(logging.INFO)
    audio, *_ = [save("", each) for each in beside]
    assert recordings(save(SRT, name)) == [audio, audio]
    assert f"its recording is {audio.name}" in caplog.text


def test_a_recording_is_not_paired_without_times_or_with_other_audio(save, tmp_path, caplog):
    save("", "turns.wav")
    assert recordings(save("text\nHi.\n")) == [None]
    assert "turns.wav is not used" in caplog.text
    assert recordings(save("audio,start,end\nb.wav,0,1\n,1,2\n")) == [tmp_path / "b.wav", None]


def test_two_recordings_of_one_name_are_refused(save):
    save("", "a.wav"), save("", "a.mp3")
    with pytest.raises(UserError, match=r"a\.mp3 and a\.wav could each be"):
        turns_in(save(SRT, "a.srt"))


def test_a_folders_conversations_stay_distinct_and_in_order(save, tmp_path):
    for name in ("b.csv", "c.csv"):
        save("conversation,text\n1,x\n2,y\n1,z\n", name)
    save(SRT, "a.srt")
    audio = save("", "a.FLAC")
    assert [each.id for each in read_conversations(tmp_path)] == ["a", "b/1", "b/2", "c/1", "c/2"]
    assert [turn.row for turn in turns_in(tmp_path)] == [0, 1, 2, 4, 3, 5, 7, 6]
    assert recordings(tmp_path) == [audio] * 2 + [None] * 6


def test_of_files_with_one_name_the_richest_is_read(save, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    save(SRT, "a.srt"), save(SRT, "a.vtt"), save("Hi.", "a.txt"), save(PREDICTIONS, "a.jsonl")
    save("start\tend\ttext\n0\t1000\tHi.\n", "a.tsv")
    save(segments({"speaker": "Ana"}), "a.json")
    assert [turn.speaker for turn in turns_in(tmp_path)] == ["Ana"]
    assert "a.json is read in place of a.jsonl, a.vtt, a.srt, a.tsv" in caplog.text
    save("start\tend\ttext\temotion\n0\t1000\tHi.\tsad\n", "a.tsv")
    assert [turn.emotion for turn in turns_in(tmp_path)] == ["sad"]


def test_other_files_are_passed_over_but_a_damaged_one_is_not(save, tmp_path, caplog):
    save(SRT, "a.srt")
    for name in ("._a.srt", ".b.csv", "~$c.xlsx", "d.pdf"):
        save(b"\0\1", name)
    (tmp_path / "e.json").mkdir()
    skipped = {
        "config.json": '{"text": {}}',
        "ages.csv": "speaker,age\nAna,30\n",
        "silence.json": segments(),
        "out.jsonl": PREDICTIONS,
    }
    for name, content in skipped.items():
        save(content, name)
    assert [each.id for each in read_conversations(tmp_path)] == ["a"]
    assert all(name in caplog.text for name in skipped)
    save(segments({})[:-3], "cut.json")
    with pytest.raises(UserError, match=r"cut\.json:1: this is not valid JSON"):
        read_conversations(tmp_path)


def test_a_folder_serves_training(save, tmp_path):
    for name in "abc":
        save(segments({"label": "joy"}, {"label": "Sad"}, {"text": name}), f"{name}.json")
    corpus = read("manifest", tmp_path)
    assert corpus.emotions == ("joy", "sad")
    assert sorted(ids_of(corpus).values()) == [["a"], ["b"], ["c"]]


def test_splits_are_given_in_every_file_or_in_none(save, tmp_path):
    save("conversation,text,emotion,split\n1,a,joy,train\n2,b,sad,dev\n", "a.csv")
    save("conversation,text,emotion,split\n1,a,joy,test\n", "b.csv")
    splits = ids_of(read("manifest", tmp_path))
    assert splits == {"train": ["a/1"], "validation": ["a/2"], "test": ["b/1"]}
    save(SRT, "c.srt")
    with pytest.raises(UserError, match=r"c\.srt:2: the split is ''"):
        read("manifest", tmp_path)


def test_a_folder_is_read_file_by_file_and_each_bad_file_is_named(save, tmp_path):
    save(SRT, "a.srt"), save("{", "b.json"), save("text,start\nHi.,soon\n", "c.csv")
    save("", "d.srt")
    files = conversations_by_file(tmp_path)
    path, (first,) = next(files)
    assert (path.name, first.id) == ("a.srt", "a")
    save(SRT, "d.srt")  # It has not been read yet.
    (_, broken), (_, untimed), (_, (last,)) = files
    assert "b.json:1: this is not valid JSON" in str(broken)
    assert "c.csv:2: the start 'soon'" in str(untimed)
    assert [(turn.row, turn.start, turn.audio) for turn in last.turns] == [
        (2, 0, None),
        (3, 1, None),
    ]


def test_a_file_named_alone_yields_its_error_too(tmp_path):
    ((path, error),) = conversations_by_file(tmp_path / "gone.srt")
    assert path.name == "gone.srt"
    assert isinstance(error, UserError)


def test_a_folder_of_predictions_alone_is_read(save, tmp_path):
    save(PREDICTIONS, "out.jsonl")
    assert [turn.text for turn in turns_in(tmp_path)] == ["Hi."]


@pytest.mark.parametrize(
    ("names", "ids"),
    [
        (["call.en.srt", "call.srt"], ["call"]),
        (["call.de.vtt", "call.pt-BR.vtt", "other.vtt"], ["call.de", "other"]),
        (["call.cc.vtt", "call.transcript.vtt"], ["call.cc"]),
        (["call.wav.srt", "call.srt", "call.wav"], ["call"]),
        (["day.am.srt", "day.pm.srt", "day.am.wav", "day.pm.wav"], ["day.am", "day.pm"]),
        (["call.1.srt", "call.2.srt"], ["call.1", "call.2"]),
    ],
)
def test_transcripts_of_one_call_are_one_conversation(save, tmp_path, names, ids):
    for name in names:
        save(SRT, name)
    assert [each.id for each in read_conversations(tmp_path)] == ids


def test_manifests_in_two_languages_are_both_read(save, tmp_path):
    save("text\nHello.\n", "calls.en.csv"), save('[{"text": "Hallo."}]', "calls.de.json")
    assert [turn.text for turn in turns_in(tmp_path)] == ["Hallo.", "Hello."]


def test_a_calls_predictions_do_not_keep_its_transcripts_apart(save, tmp_path):
    save(SRT, "call.srt"), save(SRT, "call.en.srt"), save(PREDICTIONS, "call.jsonl")
    assert [each.id for each in read_conversations(tmp_path)] == ["call"]
