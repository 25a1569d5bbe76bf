import json

import pytest

from scfa_jax.errors import UserError
from scfa_jax.transcripts.reading import read_conversations
from tests.corpora.reading import read, turns_in, turns_of
from tests.corpora.test_workbook import workbook

ROWS = [
    ["Scene No.", "Season", "Who", "Line", "Text", "Mood"],
    ["1", "2", "Ana", "Tea?", "x", "calm"],
    ["1", "2", "Bo", "Yes.", "x", "glad"],
    ["1", "3", "Ana", "Again?", "x", "cross"],
]
CSV = "\n".join(map(",".join, ROWS))
NAMES = "conversation=Season+scene_no, speaker=Who, text=Line, emotion=MOOD"
FILES = {
    "a.csv": CSV,
    "a.xlsx": workbook(A=ROWS),
    "a.json": json.dumps([dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]),
}


@pytest.mark.parametrize("name", FILES)
def test_users_name_their_columns(save, name):
    assert [
        (each.id, [(turn.speaker, turn.text, turn.emotion) for turn in each.turns])
        for each in read_conversations(save(FILES[name], name), columns=NAMES)
    ] == [
        ("2/1", [("Ana", "Tea?", "calm"), ("Bo", "Yes.", "glad")]),
        ("3/1", [("Ana", "Again?", "cross")]),
    ]


@pytest.mark.parametrize("name", FILES)
def test_a_table_of_scenes_is_refused_until_the_user_says_what_a_conversation_is(save, name):
    path = save(FILES[name], name)
    with pytest.raises(UserError, match=r"into 2 parts.*conversation=Scene No\.\+Season"):
        read_conversations(path)
    assert [each.id for each in read_conversations(path, columns="conversation=")] == ["a"]


def test_a_column_that_names_the_one_call_is_harmless(save):
    assert len(turns_in(save("call_id,text\n7,Tea?\n7,Yes.\n"))) == 2


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("Line", "does not name a column"),
        ("words=Line", "does not name a column"),
        ("text=Line,text=Who", "does not name a column"),
        ("conversation=Season+Act", "has no column 'Act'"),
    ],
)
def test_a_wrong_naming_is_refused(save, columns, message):
    with pytest.raises(UserError, match=message):
        read_conversations(save(CSV), columns=columns)


def test_a_long_table_with_no_conversations_is_not_trained_on(save, tmp_path):
    for name in "abc":
        rows = [f"{i // 9},{name} {i},{i % 2}" for i in range(1001)]
        save("\n".join(["Clip,text,emotion", *rows]), f"{name}.csv")
    with pytest.raises(UserError, match=r"1,001 turns would be one conversation.*: Clip"):
        read("manifest", tmp_path)
    assert len(read("manifest", tmp_path, columns="conversation=Clip").conversations) == 3 * 112
    assert len(read("manifest", tmp_path, columns="conversation=").conversations) == 3


def test_ids_and_turn_numbers_need_no_warning(save, caplog):
    caplog.set_level("INFO")
    assert len(turns_in(save("id,turn,text\n7,0,Tea?\n"))) == 1
    assert not caplog.text


def test_a_whole_number_is_one_label_however_it_is_written(save):
    path = save("conversation,text,label\na,w,1\na,x,1.0\nb,y,10.00\nc,z,1.5\n")
    assert read("manifest", path).emotions == ("1", "1.5", "10")
    assert read("manifest", path, as_written=True).emotions == ("1", "1.0", "1.5", "10.00")


BY_SPEAKER = "speaker,text,start,{}\nAna,a,0,{}\nAna,c,4,{}\nBo,b,2,{}\n"


@pytest.mark.parametrize(
    ("column", "order"),
    [
        (["id", 1, 2, 3], "abc"),
        (["Utterance_ID", 0, 2, 1], "abc"),
        (["audio", "call.wav", "call.wav", "call.wav"], "abc"),
        (["Utterance_ID", 0, 1, 3], "acb"),  # As in MELD.
        (["audio", "1.wav", "2.wav", "3.wav"], "acb"),
    ],
)
def test_turns_are_ordered_by_time_unless_the_times_cannot_say(save, column, order):
    turns = turns_in(save(BY_SPEAKER.format(*column)))
    assert "".join(turn.text for turn in turns) == order
    assert "".join(turn.text for turn in sorted(turns, key=lambda turn: turn.row)) == "acb"


def test_an_earlier_run_keeps_its_rows_as_they_stand(save):
    rows = ["a,x,5,joy,9:30,train", "a,y,1,sad,9:31,train", "b,z,0,joy,9:32,dev"]
    path = save("\n".join(["conversation,text,start,emotion,clock,split", *rows]))
    assert [turn.text for turn in turns_of(read("manifest", path, as_written=True))] == list("xyz")
