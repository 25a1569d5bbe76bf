"""Splits text into words as GloVe's tokenizer did."""

import re

from scfa_jax.encoders.punctuation import plain_punctuation

UNKNOWN = "<unknown>"  # Id 0. No text is split into this word.

# Combining marks are letters here: without them, words in Indic scripts would fall apart.
_LETTER = r"[\w\u0300-\u036f\u0900-\u0963\u0966-\u0dff]"
_WORD = re.compile(
    rf"{_LETTER}+?(?=n't\b)|n't\b|'(?:s|m|d|re|ve|ll|em|cause)\b|{_LETTER}+|\.\.\.|\S"
)
# Kana, and the ideographs.
_UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U000323af]")


def split_words(text: str, *, characters: bool = False) -> list[str]:
    """Splits text in lower case. With `characters`, each Chinese or Japanese one is a word."""
    text = plain_punctuation(text).lower()
    return _WORD.findall(_UNSPACED.sub(r" \g<0> ", text) if characters else text)
