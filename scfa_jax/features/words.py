"""From text to words, split as GloVe's are, and from words to ids."""

import functools
import math
import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from scfa_jax.conversation import Turn
from scfa_jax.features.passages import Passage

UNKNOWN = "<unknown>"  # Id 0. No text is split into this word.
MAX_TURN_WORDS = 2000  # Every step's GRU runs for as long as the longest turn.

# The acute accent is often typed for an apostrophe.
_PLAIN = str.maketrans("\u2018\u2019\u00b4`\u201c\u201d\u2013\u2014", "''''\"\"--")
# Combining marks are letters here: without them, words in Indic scripts would fall apart.
_LETTER = r"[\w\u0300-\u036f\u0900-\u0963\u0966-\u0dff]"
_WORD = re.compile(
    rf"{_LETTER}+?(?=n't\b)|n't\b|'(?:s|m|d|re|ve|ll|em|cause)\b|{_LETTER}+|\.\.\.|\S"
)
# Kana, and the ideographs.
_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U000323af]")


def plain_punctuation(text: str) -> str:
    return unicodedata.normalize("NFKC", text.translate(_PLAIN))


def split_words(text: str, *, characters: bool = False) -> list[str]:
    """With `characters`, each Chinese or Japanese character is a word, as no spaces part them."""
    text = plain_punctuation(text).lower()
    return _WORD.findall(_UNSPACED.sub(r" \g<0> ", text) if characters else text)


class Vocabulary:
    max_words = math.inf

    def __init__(self, words: Sequence[str], *, characters: bool = False) -> None:
        self._split = functools.partial(split_words, characters=characters)
        self._ids = {word: i for i, word in enumerate(words)}

    def excess(self, text: str) -> str:
        if len(text) <= MAX_TURN_WORDS or (count := len(self._split(text))) <= MAX_TURN_WORDS:
            return ""
        return f"{count:,} words and marks, and the limit is {MAX_TURN_WORDS:,}"

    def can_read(self, text: str) -> bool:
        """Punctuation and emoji do not count, even where they have a vector."""
        return any(word in self._ids and any(map(str.isalnum, word)) for word in self._split(text))

    def passages(self, turns: Sequence[Turn]) -> list[Passage]:
        """Each turn is read by itself."""
        passages = []
        for i, turn in enumerate(turns):
            ids = [self._ids.get(word, 0) for word in self._split(turn.text)]
            if ids:
                passages.append(Passage(np.array(ids), np.full(len(ids), i)))
        return passages
