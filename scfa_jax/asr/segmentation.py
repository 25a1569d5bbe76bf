"""Gathers a recogniser's words into turns."""

import math
import re
from collections.abc import Iterator, Sequence

from scfa_jax.asr.whisper import Word

# In seconds. A sentence's end closes a turn after a short pause, or once the turn has some length.
PAUSE, LONGEST = 1.0, 25.0
SENTENCE_PAUSE, SENTENCE_LENGTH = 0.2, 3.0
TAIL = 0.2  # Whisper ends a word about so much before its sound has faded.
_SENTENCE_END = re.compile(r"[.?!\u2026\u3002\uff01\uff1f\u061f\u0964]\W*$")
_TITLE = re.compile(r"\s*(Mrs?|Ms|Dr|Prof|St)\.")


def gather_turns(words: Sequence[Word], speakers: Sequence[str]) -> Iterator[tuple[str, Word]]:
    """Yields each turn's speaker, and its words joined into one."""
    first = 0
    for after in range(1, len(words) + 1):
        turn, speaker = words[first:after], speakers[first]
        if after == len(words) or speakers[after] != speaker or _ends_before(turn, words[after]):
            text = " ".join("".join(word.text for word in turn).split())
            if any(map(str.isalnum, text)):  # Whisper writes notes for music, and dots for noise.
                end = max(word.end for word in turn)
                room = words[after].start - end if after < len(words) else math.inf
                yield speaker, Word(text, turn[0].start, end + min(max(room, 0), TAIL))
            first = after


def _ends_before(turn: Sequence[Word], following: Word) -> bool:
    last = turn[-1]
    pause, length = following.start - last.end, last.end - turn[0].start
    if _SENTENCE_END.search(last.text) and not _TITLE.fullmatch(last.text):
        return pause >= SENTENCE_PAUSE or length >= SENTENCE_LENGTH
    return pause >= PAUSE or length >= LONGEST
