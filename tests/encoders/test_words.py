import pytest
from hypothesis import given
from hypothesis import strategies as st

from scfa_jax.conversation import Turn
from scfa_jax.encoders.glove_gru.words import UNKNOWN, split_words
from scfa_jax.errors import UserError
from tests import tiny


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("I don’t KNOW… it's gone!", "i do n't know ... it 's gone !"),
        ("We can't—you'll see", "we ca n't - you 'll see"),
        ("[LAUGHTER] 'so' 007", "[ laughter ] ' so ' 007"),
        ("Cafe\u0301 हिन्दी", "café हिन्दी"),
    ],
)
def test_text_is_split_as_gloves_was(text, words):
    assert split_words(text) == words.split()


@given(st.text())
def test_words_are_never_empty_and_hold_no_space(text):
    assert all(word.split() == [word] for word in split_words(text))


def encoder_of(words):
    return tiny.parts(words=words).encoders["text"]


def test_a_new_word_keeps_its_place_as_unknown():
    turns = [Turn(text=""), Turn(text="The red shed")]
    ((ids, turn, _),) = encoder_of([UNKNOWN, "the", "shed"]).segments(turns)
    assert (ids.tolist(), turn) == ([1, 0, 2], 1)


def test_a_turn_past_the_limit_is_refused_with_its_line():
    with pytest.raises(UserError, match=r"a\.csv:7.*2,001 words"):
        encoder_of([UNKNOWN]).features([Turn(text="la " * 2001, origin="a.csv:7")])


def test_chinese_and_japanese_can_be_split_into_characters():
    assert split_words("很好ok, ありがとう", characters=True) == [*"很好", "ok", ",", *"ありがとう"]


@pytest.mark.parametrize(
    ("text", "readable"),
    [("The шкаф.", True), ("Это шкаф.", False), ("\N{POUTING FACE}.", False), ("", False)],
)
def test_a_turn_can_be_read_only_if_a_known_word_has_letters(text, readable):
    assert (
        encoder_of([UNKNOWN, "the", ".", "\N{POUTING FACE}"]).can_read(Turn(text=text)) == readable
    )
