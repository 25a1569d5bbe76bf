import contextlib
import csv
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scfa_jax.conversation import Conversation, Turn
from scfa_jax.errors import UserError
from scfa_jax.transcripts.reading import read_conversations
from tests.corpora.reading import SHARED, ids_of, mangled, needs_shared, read, seeded, turns_of

CLEAN = """\
conversation,speaker,text,audio,start,end,channel,emotion,split
007,Zoë,"Well, it’s ""gone"".",calls/a.wav,0.5,2.25,0,anger,train
007,NA,None,calls/a.wav,2.25,61.125,1,,train
b,Bo,007,b.wav,,,,joy,train
c,Bo,,c.wav,,,,joy,validation
"""


def separated(separator):
    return CLEAN.replace(",", separator).replace(f"Well{separator}", "Well,")


def numbered(count, split=None):
    column, cell = (",split", f",{split}") if split else ("", "")
    rows = [f"c{i},hi {i},{emotion}{cell}" for i in range(count) for emotion in ("joy", "anger")]
    return "\n".join([f"conversation,text,emotion{column}", *rows])


def test_cells_become_turns(save, tmp_path):
    corpus = read("manifest", save(CLEAN))
    call = tmp_path / "calls" / "a.wav"
    assert corpus.emotions == ("anger", "joy")
    assert ids_of(corpus) == {"train": ["007", "b"], "validation": ["c"]}
    assert turns_of(corpus, "train") == [
        Turn(speaker="Zoë", text='Well, it’s "gone".', audio=call, start=0.5, end=2.25, channel=0,
             emotion="anger"),
        Turn(speaker="NA", text="None", audio=call, start=2.25, end=61.125, channel=1),
        Turn(speaker="Bo", text="007", audio=tmp_path / "b.wav", emotion="joy"),
    ]  # fmt: skip


SAVED = {
    "semicolons and decimal commas": separated(";").replace("0.5", "0,5").replace("2.2", "2,2")
    .replace("61.125", "61,125"),
    "tabs": separated("\t"),
    "pipes": separated("|"),
    "spaces after commas": separated(", "),
    "utf-8 with a mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ë", "e\u0308"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "usual names": CLEAN.replace("conversation,speaker,text", "Dialogue_ID, SPEAKER ,Utterance")
    .replace("emotion", "label").replace("start,end", "Start (s),End Time"),
    "label case": CLEAN.replace("anger", " ANGER ").replace("validation", "Dev"),
    "clock times": CLEAN.replace("0.5", "500e-3 s").replace("61.125", '"0:01:01,125"'),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,,,,\n"),
    "title": 'Speaker, "study 2\nsep=,\n\n' + CLEAN,
    "empty last column": CLEAN.replace("\n", ",\n"),
    "repeated header": CLEAN.replace("b,Bo", CLEAN.splitlines()[0] + "\nb,Bo"),
    "windows paths": CLEAN.replace("calls/", ".\\calls\\"),
    "channel from pandas": CLEAN.replace(",1,,", ",1.0,,"),
}  # fmt: skip


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_equals_the_clean_one(save, form):
    assert read("manifest", save(SAVED[form], "saved.csv")) == read("manifest", save(CLEAN))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no header"),
        ("Ana,hello\n", "has no header"),
        ("text,emotion\n", r":1: there are no rows"),
        (b"PK\x03\x04\x00\x00", "not plain text"),
        ("speaker,words\nAna,hi\n", "neither a `text` nor.*words"),
        ("text,Text\na,b\n", r":1: 'text' and 'Text' could each be"),
        ('text,emotion\n"hi,joy\nbye,joy\n', r":2: a quote is not closed"),
        ('text,emotion\n"hi,joy\nit is 5",joy\n', r":2: a quote opens here and closes on line 3"),
        ("text,emotion\nok,joy\nwell, no,joy\n", r":3: this row has 3 cells"),
        ("text,emotion\nok,joy\nwell, no,\n", r":3: this row has 3 cells"),
        ("speaker,text,emotion\nhello,joy\n", r":2: this row has 2 cell"),
        ("conversation,text\na,hi\n,bye\n", r":3: the conversation is empty"),
        ("text,start\nhi,soon\n", r":2: the start 'soon' is not a time"),
        ("text;start\nhi;1,234\n", r":2: the start '1,234' could be 1234 seconds"),
        ("text;start;end\nhi;0,5;1.234\n", r":2: the end '1.234' could be 1234 seconds"),
        ("text,start,end\nhi,3,2\n", r":2: the turn ends \(2\) before it starts"),
        ("text,channel\nhi,left\n", r":2: the channel 'left'"),
        ("text\nhi\n", "no labels"),
        ("text,emotion\nhi,joy\nno,anger\n", "1 labelled conversation.*at least 3"),
        (numbered(3).replace("anger", "joy"), "only one emotion"),
        (numbered(3, "test"), "0 labelled conversation"),
        (CLEAN.replace("validation", "holdout"), r":5: the split is 'holdout'"),
        (CLEAN.replace("joy,validation", ",validation"), r":5: no validation row has an emotion"),
        (CLEAN.replace("c,Bo", "b,Bo"), r":5: conversation 'b' is in validation.*train at.*:4"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_doubtful_file_is_refused_with_its_line(save, content, message):
    with pytest.raises(UserError, match=message):
        read("manifest", save(content))


def test_a_missing_manifest_is_named(tmp_path):
    with pytest.raises(UserError, match="No manifest is named"):
        read("manifest")
    with pytest.raises(UserError, match=r"gone\.csv: No such file"):
        read("manifest", tmp_path / "gone.csv")
    with pytest.raises(UserError, match="holds no transcripts"):
        read("manifest", tmp_path)


def test_paths_are_absolute_however_the_manifest_is_named(save, tmp_path, monkeypatch):
    save("audio\na.wav\n/clips/b.wav\n~/c.wav\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", "/home/ana")
    (conversation,) = read_conversations(Path("turns.csv"))
    assert [turn.audio for turn in conversation.turns] == [
        tmp_path / "a.wav",
        Path("/clips/b.wav"),
        Path("/home/ana/c.wav"),
    ]


def test_origins_count_titles_empty_rows_and_line_breaks_in_cells(save):
    path = save('A title\n\nspeaker,text,emotion\nAna,"one\ntwo",joy\n\nBo,three,\n')
    (conversation,) = read_conversations(path)
    assert conversation.id == "turns"
    assert [(turn.text, turn.origin) for turn in conversation.turns] == [
        ("one\ntwo", f"{path}:4"),
        ("three", f"{path}:7"),
    ]


def test_interleaved_rows_are_gathered_and_splits_ignored(save):
    assert read_conversations(save("conversation,text,split\nb,1,x\na,2,\nb,3,y\n")) == (
        Conversation("b", (Turn(text="1"), Turn(text="3"))),
        Conversation("a", (Turn(text="2"),)),
    )


def test_a_columns_own_name_wins_and_the_rest_are_reported(save, caplog):
    (conversation,) = read_conversations(save("label,text,emotion,spaeker\n3,hi,joy,Ana\n"))
    assert conversation.turns == (Turn(text="hi", emotion="joy"),)
    assert "'label', 'spaeker'" in caplog.text


def test_speakers_spelled_almost_alike_stay_apart_with_a_warning(save, caplog):
    (conversation,) = read_conversations(save("speaker,text\nAna,hi\nBo,oh\nANA,bye\n"))
    assert [turn.speaker for turn in conversation.turns] == ["Ana", "Bo", "ANA"]
    assert "turns.csv:4: 'Ana' and 'ANA' are read as two speakers" in caplog.text


def test_validation_is_held_out_of_train_and_test_may_be_absent(save):
    corpus = read("manifest", save(numbered(20, "train")), split_by="id")
    assert {name: len(ids) for name, ids in ids_of(corpus).items()} == {
        "train": 18,
        "validation": 2,
    }


def test_conversations_without_labels_are_never_held_out(save):
    content = numbered(3) + "".join(f"\nu{i},hi," for i in range(30))
    corpus = read("manifest", save(content))
    assert all(turn.emotion for turn in turns_of(corpus, "validation", "test"))


def test_a_label_outside_train_stays_a_class_with_a_warning(save, caplog):
    corpus = read("manifest", save(CLEAN.replace("joy,validation", "NA,validation")))
    assert corpus.emotions == ("anger", "joy", "na")
    assert "turns.csv:5: the emotion 'na' is in validation but not in train" in caplog.text
    assert "leave the cell empty" in caplog.text


CELL = st.text("abZé’ ,;\t|\"'07", max_size=12).map(str.strip)


@seeded
@given(
    rows=st.lists(st.tuples(CELL.filter(bool), CELL), min_size=1, max_size=5),
    separator=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_what_a_csv_writer_wrote_is_read_back(tmp_path, rows, separator, encoding):
    with (tmp_path / "a.csv").open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("speaker", "text"), *rows])
    (conversation,) = read_conversations(tmp_path / "a.csv")
    assert [(turn.speaker, turn.text) for turn in conversation.turns] == rows


@seeded
@given(content=mangled(CLEAN.encode()) | mangled(CLEAN.encode("utf-16")) | st.binary())
def test_a_mangled_file_gives_a_corpus_or_a_user_error(save, content):
    with contextlib.suppress(UserError):
        assert all(read("manifest", save(content)).splits.values())


@needs_shared
def test_the_ravdess_manifest_names_real_files():
    corpus = read("manifest", SHARED / "ravdess.csv")
    assert [len(members) for members in corpus.splits.values()] == [840, 120, 240]
    assert all(turn.audio.is_file() for turn in turns_of(corpus))
