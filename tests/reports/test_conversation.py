import pytest
from hypothesis import given, settings

from scfa_jax.reports.colours import colours
from scfa_jax.reports.conversation_page import conversation_report
from scfa_jax.reports.wording import printable
from tests.reports.examples import (
    EMOTIONS,
    assert_self_contained,
    parse,
    record,
    saying,
    structure,
    texts,
    visible,
)


def report(records):
    return parse(conversation_report(records))


def marks(page):
    return [(float(r["x"][:-1]), float(r["width"][:-1])) for r in page.select(".track rect")]


def test_transcript_gives_confidence_label_and_notes():
    page = report(
        [
            record(0, emotion="joy", confidence=0.87, label="anger", notes=["no_audio"]),
            record(1, text="", speaker="", notes=["shortened_audio"]),
        ]
    )
    assert texts(page, ".turn") == [
        "#0 Ana Line 0. Judged without audio joy 87% Label: anger",
        "#1 No text Judged on shortened audio neutral 60%",
    ]
    assert "a model's estimates" in page.get_text()


def test_each_speaker_has_named_emotions_with_their_shares():
    turns = [("Bo", "anger"), ("Ana", "joy"), ("Ana", "neutral"), ("Ana", "joy")]
    page = report([record(i, speaker=who, emotion=felt) for i, (who, felt) in enumerate(turns)])
    assert texts(page, ".speaker h4") == ["Ana 3 turns", "Bo 1 turn"]
    assert texts(page, ".speaker .row > bdi") == ["neutral", "joy", "anger"]
    assert texts(page, ".speaker .total") == ["33%", "67%", "100%"]


def test_timed_turns_are_placed_by_their_seconds():
    page = report([record(0, start=100, end=110), record(1, start=150, end=200)])
    assert marks(page) == [(0, 10), (50, 50)]
    assert texts(page, ".axis text") == ["2:00", "2:30", "3:00"]


@pytest.mark.parametrize("second", [{}, {"start": 5}, {"start": 0, "end": 9, "audio": "1.wav"}])
def test_turns_without_a_shared_clock_are_placed_by_number(second):
    page = report([record(0, start=0, end=1, audio="0.wav"), record(1, **second)])
    assert marks(page) == marks(report([record(0), record(1)]))
    assert texts(page, ".axis text") == ["0", "1"]


@pytest.mark.parametrize("times", [{}, {"start": 3.5, "end": 3.5}])
def test_a_single_turn_has_a_mark(times):
    [(left, width)] = marks(report([record(**times)]))
    assert 0 <= left < left + width <= 100


def test_attended_links_stay_within_their_interleaved_conversation():
    attended = [{"turn": 0, "weight": 0.4}]
    page = report(
        [record(0, conversation=name, text=f"{name} opens") for name in "AB"]
        + [record(1, conversation=name, attended=attended) for name in "BA"]
    )
    assert texts(page, "h2 bdi") == ["A", "B"]
    assert texts(page, ".attended a") == ["#0 Ana 40%"] * 2
    targets = [texts(page, f"{link['href']} .said") for link in page.select(".attended a")]
    assert targets == [["A opens"], ["B opens"]]
    assert_self_contained(page)


@pytest.mark.parametrize("field", ["speaker", "conversation"])
def test_size_is_linear_even_if_every_turn_brings_a_new_name(field):
    def size(turns):
        records = [record(i, emotion=EMOTIONS[i % 3], **{field: str(i)}) for i in range(turns)]
        return len(conversation_report(records)) - len(conversation_report([]))

    assert size(500) < 11 * size(50)


@settings(max_examples=30)
@given(text=visible)
def test_hostile_text_stays_text(text):
    page = report(saying(text))
    assert structure(page) == structure(report(saying("plain")))
    assert page.select_one(".said").get_text() == printable(text)


def test_usual_emotions_keep_their_colours_and_others_get_their_own():
    assert colours(["anger", "joy"])["anger"] == colours(["bored", "sad", "angry"])["angry"]
    names = ["bored", "joy", "happy", "neutral", *"abcdefgh"]
    assert len(set(colours(names).values())) == len(names)
    assert len(colours([str(i) for i in range(30)])) == 30
