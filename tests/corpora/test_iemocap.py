import contextlib
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scfa_jax.corpora.iemocap import RELABELLED, VALIDATION
from scfa_jax.errors import UserError
from tests.corpora.reading import ids_of, mangled, read, seeded, turns_of
from tests.trees import write_iemocap

TRANSCRIPT = "Session1/dialog/transcriptions/Ses01M_impro03.txt"
LABELS = "Session1/dialog/EmoEvaluation/Ses01M_impro03.txt"


@pytest.fixture
def root(tmp_path):
    return write_iemocap(tmp_path / "data" / "IEMOCAP_full_release", turns=(6, 6))


def test_sessions_and_the_validation_list_decide_the_splits(root, caplog):
    corpus = read("iemocap", root)
    assert corpus.emotions == ("happy", "sad", "neutral", "angry", "excited", "frustrated")
    assert ids_of(corpus)["validation"] == ["Ses01M_impro01", "Ses03M_impro08a"]
    assert ids_of(corpus)["test"] == ["Ses05F_impro01", "Ses05M_script01_1b"]
    assert len(turns_of(corpus)) == 60
    assert all(turn.audio.is_file() for turn in turns_of(corpus))
    assert "10 dialogues instead of 151; 60 turns instead of 7,380" in caplog.text


def test_turns_follow_the_transcript_and_the_last_letter_is_the_speaker(root):
    (root / TRANSCRIPT).write_text(
        "Ses01M_impro03_M000 [006.2000-009.0300]: [LAUGHTER] Try: the shed.\r\n"
        "M: Hm.\n"
        "Ses01M_impro03_FXX0 [009.1000-009.6000]: Right.\n"
        "Ses01M_impro03_F001 [001.0000-002.0000]: Oh!\n"
        "Ses01M_impro03_F002 [004.1000-006.5500]:\n"
    )
    (root / LABELS).write_text(
        "[1.0000 - 2.0000]\tSes01M_impro03_F001\tsur\t[2.0, 3.5, 3.0]\n"
        "[4.1000 - 6.5500]\tSes01M_impro03_F002\tfru\t[2.0, 3.5, 3.0]\n"
        "[6.2000 - 9.0300]\tSes01M_impro03_M000\texc\t[2.0, 3.5, 3.0]\n"
    )
    turns = read("iemocap", root).splits["train"][0].turns
    assert [(t.speaker, t.text, t.emotion, t.audio.stem[-4:], t.origin) for t in turns] == [
        ("Ses01M", "[LAUGHTER] Try: the shed.", "excited", "M000", f"{root / TRANSCRIPT}:1"),
        ("Ses01F", "", "frustrated", "F002", f"{root / TRANSCRIPT}:5"),
    ]


def test_the_four_way_task_merges_excited_and_drops_frustrated(root):
    corpus = read("iemocap", root, classes=4)
    assert corpus.emotions == ("happy", "sad", "neutral", "angry")
    assert [turn.emotion for turn in turns_of(corpus)] == [
        turn.emotion.replace("excited", "happy")
        for turn in turns_of(read("iemocap", root))
        if turn.emotion != "frustrated"
    ]
    with pytest.raises(UserError, match="6 or 4"):
        read("iemocap", root, classes=5)


def test_relabelling_adds_only_the_listed_turns(root):
    added = set(turns_of(read("iemocap", root, relabel=True))) - set(
        turns_of(read("iemocap", root))
    )
    assert [(turn.audio.stem, turn.emotion) for turn in added] == [("Ses01M_impro03_F000", "happy")]
    assert (len(RELABELLED), len(VALIDATION)) == (53, 12)


def test_the_default_place_the_parent_and_home_all_work(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert read("iemocap") == read("iemocap", "~/data") == read("iemocap", root)


def test_an_absent_corpus_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=r"sail\.usc\.edu.*data/IEMOCAP_full_release"):
        read("iemocap")


def test_one_session_runs_with_a_dialogue_held_out(root):
    for number in (1, 3, 4, 5):
        shutil.rmtree(root / f"Session{number}")
    assert [len(ids) for ids in ids_of(read("iemocap", root)).values()] == [1, 1]


def test_text_needs_no_audio_and_a_missing_clip_keeps_its_path(root):
    whole = read("iemocap", root)
    shutil.rmtree(root / "Session1" / "sentences")
    assert read("iemocap", root) == whole
    assert {turn.audio for turn in turns_of(read("iemocap", root, with_audio=False))} == {None}


def test_damaged_files_are_named(root, caplog):
    (root / TRANSCRIPT).write_text("")
    read("iemocap", root)
    assert "no line for the labelled turn(s) Ses01M_impro03_F001" in caplog.text
    (root / TRANSCRIPT).unlink()
    with pytest.raises(UserError, match=f"Cannot read .*{TRANSCRIPT}"):
        read("iemocap", root)
    (root / LABELS).write_text("% header\n[1.0 - 2.0]\tSes01M_impro03_F000\tjoy\n")
    with pytest.raises(UserError, match=f"{LABELS}:2: expected"):
        read("iemocap", root)


@seeded
@given(name=st.sampled_from([TRANSCRIPT, LABELS]), data=st.data())
def test_a_mangled_file_gives_a_corpus_or_a_user_error(root, name, data):
    original = (root / name).read_bytes()
    (root / name).write_bytes(data.draw(mangled(original)))
    with contextlib.suppress(UserError):
        assert read("iemocap", root).splits["train"]
    (root / name).write_bytes(original)
