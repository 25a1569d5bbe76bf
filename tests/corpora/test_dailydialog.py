import shutil

import pytest

from scfa_jax.corpora import read_corpus
from scfa_jax.errors import UserError
from scfa_jax.settings import DataSettings

TEXT = "I ’ m late . __eou__ Again ? __eou__ Sorry . __eou__\nLovely day . __eou__\n"


def write(root, labels="0 6 5 \n4 \n"):
    for split in ("train", "validation", "test"):
        (folder := root / split).mkdir(parents=True)
        (folder / f"dialogues_{split}.txt").write_text(TEXT, encoding="utf-8")
        (folder / f"dialogues_emotion_{split}.txt").write_text(labels)
    return root


def read(root):
    return read_corpus(DataSettings(corpus="dailydialog", root=str(root)), with_audio=False)


def test_zip_files_and_their_folders_give_the_same_dialogues(tmp_path):
    corpus = read(write(tmp_path / "folders"))
    assert [(t.speaker, t.text, t.emotion) for t in corpus.splits["test"][0].turns] == [
        ("A", "I'm late .", "neutral"),
        ("B", "Again ?", "surprise"),
        ("A", "Sorry .", "sadness"),
    ]
    assert "4 train turns instead of 87,171" in corpus.partial
    for split in corpus.splits:
        shutil.make_archive(tmp_path / "zips" / split, "zip", tmp_path / "folders", split)
    assert read(tmp_path / "zips") == corpus


def test_a_dialogue_with_more_turns_than_labels_is_not_labelled(tmp_path, caplog):
    turns = read(write(tmp_path, "0 6 \n4 \n")).splits["train"][0].turns
    assert [turn.emotion for turn in turns] == [None] * 3
    assert "dialogues_train.txt:1 has 3 turns but 2 labels" in caplog.text


@pytest.mark.parametrize(("labels", "cause"), [("0 6 5", "labels for 1"), ("0 6 5\n7", "txt:2")])
def test_labels_that_do_not_fit_are_refused(tmp_path, labels, cause):
    with pytest.raises(UserError, match=cause):
        read(write(tmp_path, labels))


def test_a_missing_or_damaged_corpus_is_named(tmp_path):
    with pytest.raises(UserError, match="neither"):
        read(tmp_path)
    (tmp_path / "train.zip").write_text("not a zip file")
    with pytest.raises(UserError, match=r"Cannot read dialogues_train\.txt in .*train\.zip"):
        read(tmp_path)
