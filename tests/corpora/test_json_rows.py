import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scfa_jax.conversation import Conversation, Turn
from scfa_jax.errors import UserError
from scfa_jax.transcripts.reading import read_conversations
from tests.corpora.reading import mangled, said, seeded, turns_in

ROWS = [
    {"Dialogue_ID": 7, "speaker": 0, "Utterance": "007", "start": 1.234, "end": 3, "label": "Joy"},
    {"dialogue id": "7", "speaker": "Zoë", "utterance": 42, "start": None, "label": float("nan")},
]
LINES = "\n".join(json.dumps(row, ensure_ascii=False) for row in ROWS)
WHISPERX = json.dumps({
    "text": "All of it",
    "segments": [
        {"id": 0, "start": 0.0, "end": 1.5, "text": " Hi.", "speaker": "SPEAKER_00",
         "words": [{"word": "Hi.", "score": 0.9}], "emotion": "joy"},
        {"id": 1, "start": 1.5, "end": 2.125, "text": " Note: no.", "tokens": [1, 2]},
    ],
})  # fmt: skip


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (LINES, "a.jsonl"),
        (LINES, "a.json"),
        (("\n" + LINES.replace("\n", "\r\n\r\n{}\n")).encode("utf-16"), "a.NDJSON"),
        (json.dumps(ROWS, indent=2), "a.json"),
    ],
    ids=["lines", "lines as json", "untidy", "list"],
)
def test_objects_are_rows(save, content, name):
    first = Turn(speaker="0", text="007", start=1.234, end=3, emotion="joy")
    assert read_conversations(save(content, name)) == (
        Conversation("7", (first, Turn(speaker="Zoë", text="42"))),
    )


def test_segments_are_turns_and_one_with_no_speaker_continues_the_last(save, caplog):
    path = save(WHISPERX, "call.json")
    turns = turns_in(path)
    assert turns == [
        Turn(speaker="SPEAKER_00", text="Hi.", start=0, end=1.5, emotion="joy"),
        Turn(speaker="SPEAKER_00", text="Note: no.", start=1.5, end=2.125),
    ]
    assert turns[1].origin == f"{path}, segment 2"
    assert not caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no turns"),
        ('{"text": "a"}\n\n{"text": "b",}', r":3: this is not valid JSON"),
        ('{"text": "a"}\n\n"b"', r":3: this is not an object"),
        ('{"text": "a"}\n{"txet": "b"}', r":2: this object has none of text"),
        ('[{"text": "a"}, {"text": ["b"]}]', r"row 2: the text is a list"),
        ('[{"text": "a", "text": "b"}]', r"row 1: the text is given twice"),
        ('[{"text": "\\ud83d"}]', r"row 1: the text holds '\\ud83d'"),
        ('{"segments": [{"start": -1}]}', r"segment 1: the start '-1' is not a time"),
        ('{"text": {"size": 3}}', "no list of turns.*Deepgram"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=range(10),
)
def test_doubtful_json_is_refused_with_its_place(save, content, message):
    with pytest.raises(UserError, match=message):
        turns_in(save(content, "a.json"))


CELL = st.text('aé😀 "\\{\n\u20287', max_size=8).map(str.strip)
KEYS = st.sampled_from(["segments", "text", "start", "end", "audio", "conversation", "label", ""])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
)


@seeded
@given(st.lists(st.tuples(CELL.filter(bool), CELL), min_size=1, max_size=5), st.booleans())
def test_what_json_wrote_is_read_back(save, rows, escaped):
    lines = [json.dumps({"speaker": a, "text": b}, ensure_ascii=escaped) for a, b in rows]
    assert said(save("\n".join(lines), "a.jsonl")) == rows


@seeded
@given(mangled(LINES.encode()) | mangled(WHISPERX.encode()) | VALUES.map(json.dumps))
def test_any_json_gives_turns_or_a_user_error(save, content):
    with contextlib.suppress(UserError):
        assert turns_in(save(content, "a.jsonl"))
