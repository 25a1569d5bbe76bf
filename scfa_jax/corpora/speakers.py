"""Who says what in subtitles' text.

`<v Ana>` and `[Ana]:` are always names. `Ana:` may be the start of a sentence, so the whole file
decides.
"""

import collections
import html
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from scfa_jax.corpora.text import repaired

_log = logging.getLogger(__name__)

# Only known tags, since `<laughs>` and `a < b` are words.
_STYLE = re.compile(
    r"</?(?:[biusv]|c|em|strong|font|span|lang|ruby)(?:\.[^\s<>]*)?(?:\s+[\w-]+=[^<>]*)?>"
    r"|<lang [\w-]+>|<rt>[^<>]*</rt>|<\d[\d:.]+>|\{\\[^{}]*\}|[\u200e\u200f]",
    re.IGNORECASE,
)
_ENTITY = re.compile(r"&#?\w{1,10};")
_BREAK = re.compile(r"\n|<br ?/?>|\\N|(?=<v[ .\t])", re.IGNORECASE)
_VOICE = re.compile(r"<v(?:\.[^\s<>]*)?\s([^<>]*)>", re.IGNORECASE)
_DASH = re.compile(r"(?:[-\u2013\u2014](?![-\d])|>>+)\s*")
_BRACKETED = re.compile(r"\[([^\[\]]{1,80})\] ?:|[\[(](speaker[ _]?\w{1,3})[\])]:?", re.IGNORECASE)
_LABEL = re.compile(r"([\w+][^:\uff1a?!\"]{0,79})[:\uff1a](?![/\\])(?!(?<=\d.)\d)")  # Not 10:30.
_PARTICLES = {"al", "bin", "da", "de", "del", "der", "di", "du", "la", "le", "van", "von"}
_NOT_NAMES = frozenset({
    "also", "and", "attention", "but", "caution", "edit", "example", "finally", "first", "fyi",
    "hey", "hint", "important", "listen", "look", "nb", "next", "no", "note", "now", "ok", "okay",
    "ps", "remember", "reminder", "second", "see", "so", "subject", "third", "tip", "title",
    "today", "update", "wait", "warning", "well", "yes",
})  # fmt: skip


class _Line(NamedTuple):
    text: str  # Without a dash or a certain name.
    dashed: bool
    name: str  # Certain.
    label: str  # Before a colon; perhaps a name.
    rest: str  # After the label.


def plain_text(marked: str) -> str:
    # Whole entities only: `html.unescape` alone would also rewrite `R&not`.
    return repaired(_ENTITY.sub(lambda match: html.unescape(match[0]), _STYLE.sub("", marked)))


def divide_by_speaker(path: Path, texts: Sequence[str]) -> Iterator[list[tuple[str, str]]]:
    """Each cue's speakers and their words. Words with no name continue the last speaker."""
    cues = [list(_lines(text)) for text in texts]
    names = _names(path, [cue for cue in cues if cue])
    speaker = other = ""
    for cue in cues:
        parts: list[tuple[str, list[str]]] = []
        for line in cue:
            name, text = (line.label, line.rest) if line.label in names else (line.name, line.text)
            answers = line.dashed and bool(parts)  # A dash within a cue marks a change of speaker.
            now = name or (other if answers else speaker)
            if now != speaker:
                speaker, other = now, speaker
            if answers or not parts or parts[-1][0] != speaker:
                parts.append((speaker, []))
            parts[-1][1].extend(text.split())
        yield [(who, " ".join(words)) for who, words in parts] or [(speaker, "")]


def _lines(cue: str) -> Iterator[_Line]:
    is_named = False
    for marked in _BREAK.split(cue):
        voice = _VOICE.match(marked)
        name = plain_text(voice[1]) if voice else ""
        text = plain_text(marked[voice.end() :] if voice else marked).strip()
        if dash := _DASH.match(text):
            text = text[dash.end() :]
        if not name and (bracketed := _BRACKETED.match(text)):
            name, text = bracketed[1] or bracketed[2], text[bracketed.end() :]
        name = " ".join(name.split())
        is_named = bool(name) or (is_named and not dash)
        found = None if is_named else _LABEL.match(text)
        label, rest = (" ".join(found[1].split()), text[found.end() :]) if found else ("", "")
        if name or text:
            yield _Line(text, bool(dash), name, "" if label.lower() in _NOT_NAMES else label, rest)


def _names(path: Path, cues: Sequence[Sequence[_Line]]) -> set[str]:
    """The labels that are speakers."""
    counts = collections.Counter(line.label for cue in cues for line in cue if line.label)
    names = {label for label, count in counts.items() if _looks_like_name(label, count)}
    openings = [cue[0].label for cue in cues if cue[0].label]
    # Zoom opens nearly every cue with whatever people typed as their name, such as `ana's iPad`.
    if len(openings) >= max(2, 0.8 * len(cues)):
        return names | set(openings)
    named = [any(line.name or line.label in names for line in cue) for cue in cues]
    recurring = sum(counts[name] > 1 for name in names)
    if not names or named[0] or recurring > 1 or sum(named) >= max(2, len(cues) / 3):
        return names
    _log.info(
        "%s: too few cues have a name, so %r is read as words. To mark a speaker, write [Ana]:.",
        path,
        f"{min(names)}:",
    )
    return set()


def _looks_like_name(label: str, count: int) -> bool:
    words = [word for word in label.partition("(")[0].split() if word not in _PARTICLES]
    if not label[0].isalpha() or len(words) > 4:
        return False
    return not any(word[0].islower() for word in words) or (len(words) == 1 and count > 1)
