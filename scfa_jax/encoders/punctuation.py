"""Gives text the plain quotes and dashes that word vectors and tokenizers know best."""

import unicodedata

# The acute accent is often typed for an apostrophe.
_PLAIN = str.maketrans("\u2018\u2019\u00b4`\u201c\u201d\u2013\u2014", "''''\"\"--")


def plain_punctuation(text: str) -> str:
    return unicodedata.normalize("NFKC", text.translate(_PLAIN))
