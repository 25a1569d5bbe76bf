"""The summary of each conversation, and the links to recordings."""

import csv

from hypothesis import given, settings

from scfa_jax.reports.calls import summary_spreadsheet
from scfa_jax.reports.output import write_predictions
from tests.reports.examples import hostile, parse, record, saying, texts
from tests.reports.test_conversation import report

FEELINGS = ["anger", "anger", "joy", "joy", "neutral"]
RECORDS = [
    *(
        record(i, speaker="AB"[i % 2], emotion=felt, start=10 + 20 * i, end=25 + 20 * i)
        for i, felt in enumerate(FEELINGS)
    ),
    record(conversation="other", speaker="", emotion="anger", notes=["one_speaker"]),
]


def summary(records):
    return list(csv.reader("".join(summary_spreadsheet(records))[1:].splitlines(keepends=True)))


def test_the_table_and_the_csv_give_the_same_summary():
    assert texts(report(RECORDS), ".calls tr") == [
        "Conversation Length Turns Speakers neutral joy anger Ending",
        "call 1:35 5 2 20% 40% 40% joy 47%",
        "other 1 unknown 0% 0% 100% anger 60%",
    ]
    assert list(zip(*summary(RECORDS), strict=True)) == [
        ("conversation", "call", "other"),
        ("seconds", "95", ""),
        ("turns", "5", "1"),
        ("speakers", "2", "1"),
        ("speaker_names", "A, B", ""),
        ("share_neutral", "0.2", "0.0"),
        ("share_joy", "0.4", "0.0"),
        ("share_anger", "0.4", "1.0"),
        ("ending", "joy", "anger"),
        ("ending_probability", "0.4667", "0.6"),
        ("notes", "", "one_speaker"),
    ]
    assert summary(RECORDS[::-1])[2] == summary(RECORDS)[1], "rows need not be in spoken order"


def test_a_note_that_every_turn_has_is_said_once():
    page = report([record(i, notes=["one_speaker"]) for i in range(3)])
    (note,) = texts(page, ".note")
    assert "Speakers were not told apart" in note


@settings(max_examples=20)
@given(text=hostile)
def test_the_summary_starts_no_formula(text):
    for row in summary(saying(text)):
        assert not any(cell.lstrip().startswith(("=", "+", "-", "@")) for cell in row)


def test_a_turn_links_to_its_recording_if_that_is_at_hand(tmp_path):
    names = ["javascript:a #1?.wav", "clip.wav", "gone.wav"]
    for name in names[:2]:
        (tmp_path / name).touch()
    records = [record(i, audio=str(tmp_path / name)) for i, name in enumerate(names)]
    records[0] |= {"start": 1.5, "end": 2.0}
    for page, way in ((tmp_path / "out.html", ""), (tmp_path / "pages/out.html", "../")):
        write_predictions(page, records)
        assert [link["href"] for link in parse(page.read_text()).select("a.play")] == [
            f"{way}javascript%3Aa%20%231%3F.wav#t=1.5,2.0",
            f"{way}clip.wav#t=0",
        ]
