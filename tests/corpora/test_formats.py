import json
import subprocess
import sys

import pytest

from scfa_jax.conversation import Turn
from scfa_jax.errors import UserError
from scfa_jax.transcripts import limits
from tests.corpora.reading import turns_in


def test_whispers_tsv_counts_milliseconds_and_has_no_quoting(save):
    path = save('start\tend\ttext\n0\t1234\t"Go," she said.\n1234\t3000\t"No\n', "a.tsv")
    assert turns_in(path) == [
        Turn(text='"Go," she said.', start=0, end=1.234, clock="samples"),
        Turn(text='"No', start=1.234, end=3, clock="samples"),
    ]


def test_whispers_tsv_still_counts_milliseconds_once_labelled_in_a_spreadsheet(save):
    path = save("start;end;speaker;text;emotion\n500.0;2 000;Ana;Hi.;joy\n")
    assert turns_in(path) == [
        Turn(speaker="Ana", text="Hi.", start=0.5, end=2, clock="samples", emotion="joy")
    ]


@pytest.mark.parametrize(("end", "text"), [(3603, "Hi."), (3900, "A long speech. " * 200)])
def test_whole_seconds_stay_seconds(save, end, text):
    (turn,) = turns_in(save(f"start\tend\ttext\n3600\t{end}\t{text}\n", "a.tsv"))
    assert (turn.start, turn.end) == (3600, end)


@pytest.mark.parametrize(
    ("content", "name"),
    [("text,start,end\nHi.,0,200\n", "a.csv"), ('[{"start":0,"end":200,"text":"Hi."}]', "a.json")],
)
def test_other_files_that_look_like_milliseconds_get_a_warning(save, caplog, content, name):
    assert turns_in(save(content, name))[0].end == 200
    assert "divide them by 1000" in caplog.text


GUESS = {"turn": 0, "text": "Hi.", "emotion": "joy", "confidence": 0.9, "probabilities": {"joy": 1}}


@pytest.mark.parametrize(
    ("content", "name", "emotions"),
    [
        (json.dumps(GUESS), "a.jsonl", [None]),
        (json.dumps(GUESS) + "\n" + json.dumps(GUESS | {"label": "sad"}), "a.jsonl", [None, "sad"]),
        ("turn,text,emotion,confidence\n0,Hi.,joy,0.9\n", "a.csv", [None]),
        ("text,emotion,confidence,label\nHi.,joy,0.9,\nNo.,joy,0.5,sad\n", "a.csv", [None, "sad"]),
    ],
    ids=range(4),
)
def test_a_models_guess_is_not_a_label(save, caplog, content, name, emotions):
    assert [turn.emotion for turn in turns_in(save(content, name))] == emotions
    assert "holds predictions" in caplog.text


def test_predictions_lose_the_apostrophe_that_guards_a_formula(save):
    path = save("turn,text,emotion,confidence\n0,'- No.,joy,1\n1,'Tis,joy,1\n")
    assert [turn.text for turn in turns_in(path)] == ["- No.", "'Tis"]


def test_a_persons_confidence_leaves_the_label_with_a_warning(save, caplog):
    assert turns_in(save("text,emotion,confidence\nHi.,joy,high\n"))[0].emotion == "joy"
    assert "read as the true label" in caplog.text


@pytest.mark.parametrize(
    ("limit", "content", "name", "message"),
    [
        ("MAX_BYTES", "text\nhi\n", "a.csv", "MB for a transcript"),
        ("MAX_ROWS", "text\na\nb\n", "a.csv", "limit of 2 lines"),
        ("MAX_ROWS", '{"text": "a"}' * 3, "a.jsonl", "limit of 2 JSON objects"),
        ("MAX_TURNS", "text\na\nb\nc\n", "a.csv", "'a' has 3 turns, over the limit of 2"),
    ],
)
def test_a_limit_is_refused_by_name(save, monkeypatch, limit, content, name, message):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(UserError, match=message):
        turns_in(save(content, name))


def test_importing_the_readers_loads_no_slow_library():
    code = "import sys, scfa_jax.corpora; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"av", "chardet", "jax", "openpyxl", "pooch", "praatio", "requests", "tqdm"} & set(
        loaded
    )


@pytest.mark.parametrize("name", ["a.txt", "a.dat", "a"])
def test_a_table_is_read_under_any_other_extension(save, name):
    for content in ("Our call\nSpeaker\tUtterance\nAna\tHi.\n", "text\nHi.\n"):
        assert [turn.text for turn in turns_in(save(content, name))] == ["Hi."]


@pytest.mark.parametrize("content", ["Transcript\nAna: Hi.\n", "Notes\nText\nHi.\n", "Ana 0:01\n"])
def test_a_document_is_refused_with_the_list_of_formats(save, content):
    with pytest.raises(UserError, match=r"in no format that can be read.*\.textgrid, \.vtt"):
        turns_in(save(content, "a.txt"))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Мы опоздали на поезд.", "cp1251"),
        ("Spóźniliśmy się na pociąg.", "cp1250"),
        ("Où est passé le train?", "cp1252"),
        ("我们没有赶上火车", "gbk"),
        ("電車に乗り遅れました", "cp932"),
        ("We missed the train.", "utf-16-le"),
    ],
)
def test_a_code_page_is_recognised(save, text, encoding):
    assert turns_in(save(f"speaker,text\nAna,{text}\n".encode(encoding)))[0].text == text


def test_an_accent_far_into_a_file_settles_its_encoding(save):
    content = "text\n" + "We waited for the train to come. " * 30 + "\n"
    content += content[5:] * 250 + "It’s at the café.\n"
    assert turns_in(save(content.encode("cp1252")))[-1].text == "It’s at the café."


def test_utf8_with_a_stray_byte_is_refused_with_its_line(save):
    with pytest.raises(UserError, match=r":3: this line has a character that is not UTF-8"):
        turns_in(save("text\nRenée’s here.\n".encode() + "Olé.\n".encode("cp1252")))


def test_predictions_keep_their_clock_and_channel_and_lose_their_notes(save):
    row = GUESS | {"clock": "samples", "channel": 1, "notes": ["mended_times"]}
    table = "turn,text,emotion,confidence,clock,channel,notes\n0,Hi.,joy,1,Samples,1,no_audio\n"
    for path in (save(json.dumps(row), "a.jsonl"), save(table)):
        assert turns_in(path) == [Turn(text="Hi.", clock="samples", channel=1)]
    with pytest.raises(UserError, match=":2: the clock '9:30' is neither player nor samples"):
        turns_in(save("text,clock\nHi.,9:30\n"))
