import contextlib
import html

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scfa_jax.conversation import Turn
from scfa_jax.errors import UserError
from tests.corpora.reading import mangled, said, seeded, turns_in

SRT = """\
1
00:00:00,500 --> 00:00:02,250
Zoë: It’s gone
& lost.

2
00:00:02,250 --> 00:01:01,125
Bo: 007

3
00:01:02,000 --> 00:01:03,000
42
"""
TEAMS = """\
WEBVTT - a call
Kind: captions

STYLE
::cue { color: lime }

NOTE checked at 10:30
by Cy: twice

4f2a-9c/17-0
00:00.500 --> 00:02.250 align:start position:10%
<v.loud Zo&#235;>It’s <i>gone</i>&nbsp;
&amp; <c.red>lost.</c></v>

0:0:2.250 --> 0:1:1.125
<v Bo><00:00:03.000>007

01:02.000 --> 01:03.000
42
"""
TURNS = [
    Turn(speaker="Zoë", text="It’s gone & lost.", start=0.5, end=2.25),
    Turn(speaker="Bo", text="007", start=2.25, end=61.125),
    Turn(speaker="Bo", text="42", start=62, end=63),
]
SAVED = {
    "clean": SRT,
    "teams": TEAMS,
    "zoom": "WEBVTT\n\n" + SRT.replace(",", "."),
    "whisperx": SRT.replace("Zoë:", "[Zoë]:").replace("Bo:", "[Bo]:"),
    "mixed marks": SRT.replace("Zoë: ", "<v Zoë>"),
    "styled": SRT.replace("Bo: 007", '{\\an8}<font color="#fff"><b>Bo:</b> 007</font>'),
    "utf-16": SRT.encode("utf-16"),
    "windows-1252": SRT.replace("\n", "\r\n").encode("cp1252"),
    "line ends converted twice": SRT.replace("\n", "\r\r\n"),
    "no empty lines": SRT.replace("\n\n", "\n"),
    "many empty lines": "\n" + SRT.replace("\n\n", "\n \n\n"),
    "title": "Our call\n\n" + SRT,
    "tight arrows": SRT.replace(" --> ", "-->"),
}


def cues(*texts):
    return "".join(f"{i + 1}\n0:{i:02},0 --> 0:{i + 1:02},0\n{t}\n\n" for i, t in enumerate(texts))


@pytest.mark.parametrize("form", SAVED)
def test_a_cue_is_a_turn_however_it_is_saved(save, form):
    assert turns_in(save(SAVED[form], "call.SRT")) == TURNS


def test_a_turn_comes_from_the_line_of_its_times(save):
    path = save(TEAMS, "call.vtt")
    assert [turn.origin for turn in turns_in(path)] == [f"{path}:{n}" for n in (11, 15, 18)]


@pytest.mark.parametrize(
    "texts",
    [
        ["Note: it is late.", "Listen: go.", "10:30 is fine.", "At 10:30 then."],
        ["Here is the thing: no."],
        ["1:23.456 is the record.", "10:30 - 11:00"],
        ["Problem: it leaks.", "Where?", "There.", "Since when?"],
        ["[Music]", "[Applause]", "[Music]", "(Sighs) Well.", "(laughs) No.", "(sobs) Yes."],
        ["[Music] La la.", "We went.", "It rained.", "[Music] La."],
        ["We went.", "It rained.", "Paris: a lovely town.", "Then home."],
        ["See https://example.org", "<laughs> a < b --> c", "[music] R&not", "-5 degrees"],
    ],
)
def test_with_no_speakers_every_word_stays(save, texts):
    assert said(save(cues(*texts), "a.srt")) == [("", text) for text in texts]


@pytest.mark.parametrize(
    "names",
    [
        ["Ana"],
        ["Dr. Ana de la Cruz (she/her)", "Speaker 2", "李明"],
        ["ana's iPad", "Smith, Bo", "+1 555 0100"],
    ],
)
def test_names_as_people_have_them(save, names):
    path = save(cues(*(f"{name}: Plan B: run." for name in names)), "a.vtt")
    assert said(path) == [(name, "Plan B: run.") for name in names]


def test_a_sentence_with_a_colon_continues_its_speaker(save):
    path = save(cues("Ana: Hi.", "Listen: no.", "[Bo]: I saw\nParis: lovely.", ""), "a.srt")
    assert said(path) == [
        ("Ana", "Hi."),
        ("Ana", "Listen: no."),
        ("Bo", "I saw Paris: lovely."),
        ("Bo", ""),
    ]


@pytest.mark.parametrize(
    "text", ["Ana: Hi.\nBo: No.", "- Ana: Hi.\n- Bo: No.", "<v Ana>Hi.</v> <v Bo>No.</v>"]
)
def test_two_speakers_in_a_cue_share_its_times(save, text):
    assert turns_in(save(cues(text), "a.vtt")) == [
        Turn(speaker="Ana", text="Hi.", start=0, end=1),
        Turn(speaker="Bo", text="No.", start=0, end=1),
    ]


def test_a_dash_within_a_cue_is_the_previous_speakers_answer(save):
    path = save(cues("Ana: Hi.", "Bo: Oh.", "- Tea?\n- Yes."), "a.srt")
    assert said(path)[2:] == [("Bo", "Tea?"), ("Ana", "Yes.")]


def test_highlighted_words_are_one_turn_and_words_said_again_are_two(save):
    once = ["[A]: <u>No,</u> no.", "[A]: No, no.", "[A]: No, <u>no.</u>"]
    turns = turns_in(save(cues(*once, *once, "[A]: Go.", "[A]: Go."), "a.srt"))
    assert [(turn.text, turn.start, turn.end) for turn in turns] == [
        ("No, no.", 0, 3),
        ("No, no.", 3, 6),
        ("Go.", 6, 7),
        ("Go.", 7, 8),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("WEBVTT\n", "has no cues"),
        (SRT.replace("250 --> 00:01", "250 -> 00:01"), r":7: .* is not a cue's times"),
        (SRT.replace("00:00:00,500 --> ", ""), r":2: .* is not a cue's times"),
        (SRT.replace("00:00:02,250 --> 00:01:01,125\n", ""), r":6: '2' belongs to no cue"),
        (SRT.replace("01,125\n", "01,125 "), r":7: .* is not a cue's times"),
        (SRT.replace("01:01,125", "01:61,125"), r":7: the end .* is not a time"),
        (SRT.replace("01:01,125", "00:01,125"), r":7: the turn ends .* before it starts"),
        (SRT + "\nstray words\n", r":14: 'stray words' belongs to no cue"),
        ("WEBVTT\n00:01.000 -> 00:02.000\nHi\n\n" + SRT, r":2: .* is not a cue's times"),
        (SRT.replace("\n\n2\n00:00:02,250", "\n2\nsoon"), r":6: .* is not a cue's times"),
    ],
    ids=range(10),
)
def test_a_broken_cue_is_refused_with_its_line(save, content, message):
    with pytest.raises(UserError, match=message):
        turns_in(save(content, "a.srt"))


WORDS = st.text("aZé7 :<>&.", min_size=1, max_size=12).map(lambda text: " ".join(text.split()))


@seeded
@given(st.lists(st.tuples(WORDS.filter(bool), WORDS.map("a{}".format)), min_size=1, max_size=5))
def test_voices_and_escaped_words_are_read_back(save, spoken):
    texts = [f"<v {html.escape(who)}>{html.escape(text)}" for who, text in spoken]
    assert said(save(cues(*texts), "a.vtt")) == spoken


@seeded
@given(content=mangled(SRT.encode()) | mangled(TEAMS.encode()) | st.binary())
def test_mangled_subtitles_give_turns_or_a_user_error(save, content):
    with contextlib.suppress(UserError):
        assert turns_in(save(content, "a.vtt"))


@seeded
@given(st.lists(st.text("aZ (:)[]-><v/u&;\n+1", max_size=14), min_size=1, max_size=4))
def test_any_cue_text_gives_turns_or_a_user_error(save, texts):
    with contextlib.suppress(UserError):
        assert len(turns_in(save(cues(*texts), "a.srt"))) >= 1


@pytest.mark.parametrize("form", ["{}: {}", "- [{}] {}", "({})\n{}", "({}) {}", "[{}]\n{}"])
def test_any_word_can_be_a_name_in_any_of_the_usual_marks(save, form):
    spoken = [("Ana Ruiz", "Tea?"), ("Well", "Not now."), ("Ana Ruiz", "Later?"), ("Well", "Yes.")]
    assert said(save(cues(*(form.format(*turn) for turn in spoken)), "a.srt")) == spoken


def test_names_are_found_in_a_transcript_in_lower_case(save):
    path = save(cues("Ana: tea", "or coffee", "Bo: tea please"), "a.srt")
    assert said(path) == [("Ana", "tea"), ("Ana", "or coffee"), ("Bo", "tea please")]


def test_sounds_in_brackets_stay_words_beside_names(save):
    path = save(cues("Ana: Hi.", "(Laughs) Oh.", "Bo: No.", "(Sighs) So.", "Ana: Yes."), "a.srt")
    assert said(path)[1::2] == [("Ana", "(Laughs) Oh."), ("Bo", "(Sighs) So.")]


@pytest.mark.parametrize("gap", [" ", ""])
def test_meet_puts_two_speakers_in_one_cue(save, gap):
    text = f"(Ana (she/her))\nTea?\n-\n{gap}\n(Bo)\nYes."
    assert said(save(cues(text, "(bo's phone)\nHello?"), "a.srt")) == [
        ("Ana (she/her)", "Tea?"),
        ("Bo", "Yes."),
        ("bo's phone", "Hello?"),
    ]


@pytest.mark.parametrize(
    ("ids", "speakers"),
    [(["Ana", "Bo", "Ana"], ["Ana", "Bo", "Ana"]), (["Intro", "Part 1", "Part 2"], [""] * 3),
     (["1", "2", "1"], [""] * 3)],
)  # fmt: skip
def test_cue_ids_are_speakers_only_if_they_are_names_that_recur(save, ids, speakers):
    blocks = [f"{id_}\n00:0{i}.000 --> 00:0{i}.900\nHi.\n" for i, id_ in enumerate(ids)]
    assert [who for who, _ in said(save("\n".join(["WEBVTT\n", *blocks]), "a.vtt"))] == speakers


@pytest.mark.parametrize(
    ("times", "seconds"),
    [("0:0:1.5 --> 0:12:14.60", (1.005, 734.06)), ("0:00:01.5 --> 0:12:14.60", (1.5, 734.6))],
)
def test_milliseconds_are_unpadded_where_the_other_fields_are(save, times, seconds):
    (turn,) = turns_in(save(f"WEBVTT\n\n{times}\n<v Ana>Hi.</v>\n", "a.vtt"))
    assert (turn.start, turn.end) == seconds


@pytest.mark.parametrize("tagged", ["we<00:00:00.400><c> left</c>", "we left"])
def test_rolling_captions_give_each_line_once(save, tagged):
    texts = [f" \n{tagged}", "we left\n ", "we left\nat noon", "at noon\n ", "at noon\nat noon"]
    assert [(turn.text, turn.start) for turn in turns_in(save(cues(*texts), "a.vtt"))] == [
        ("we left", 0),
        ("at noon", 2),
        ("at noon", 4),
    ]


def test_a_cue_that_is_slightly_reversed_is_mended_and_noted(save):
    first, second, _ = turns_in(save(SRT.replace("00:01:01,125", "00:00:02,240"), "a.srt"))
    assert (second.start, second.end, second.notes) == (2.25, 2.25, ("mended_times",))
    assert first == TURNS[0]


def test_a_change_of_speaker_with_no_name_is_refused(save):
    with pytest.raises(UserError, match=r":2: .*not who speaks"):
        turns_in(save(cues("Tea? [SPEAKER_TURN]", "Yes."), "a.srt"))
