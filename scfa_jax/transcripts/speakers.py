"""Who says what in subtitles' text.

`<v Ana>` and `[Ana]:` are always names. `Ana:` may be the start of a sentence, and `[Ana]` or
`(Ana)` may be a sound, so the whole file decides about those.
"""

import collections
import html
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from scfa_jax.errors import UserError
from scfa_jax.transcripts.text import repaired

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
_ENCLOSED = re.compile(r"\[([^\[\]]{1,80})\]|\(((?:[^()]|\([^()]*\)){1,80})\)")
_PARTICLES = {"al", "bin", "da", "de", "del", "der", "di", "du", "la", "le", "van", "von"}


class _Line(NamedTuple):
    text: str  # Without a dash or a certain name.
    dashed: bool
    name: str  # Certain.
    label: str  # Perhaps a name.
    enclosed: bool  # Whether the label is in brackets, and not before a colon.
    rest: str  # After the label.


def plain_text(marked: str) -> str:
    # Whole entities only: `html.unescape` alone would also rewrite `R&not`.
    return repaired(_ENTITY.sub(lambda match: html.unescape(match[0]), _STYLE.sub("", marked)))


def unnamed_speakers(origin: str) -> UserError:
    return UserError(
        f"{origin}: whisper.cpp's tinydiarize marks that the speaker changes here, but not who "
        "speaks. Replace its marks with names, or transcribe without that option."
    )


def divide_by_speaker(
    path: Path, written: Sequence[tuple[str, str]]
) -> Iterator[list[tuple[str, str]]]:
    """Turns each cue's id and text into its speakers and their words.

    Words with no name continue the last speaker.
    """
    ids = collections.Counter(id_ for id_, _ in written)
    # WebVTT's ids are unique, so names that recur in their place are speakers.
    are_voices = len(ids) < len(written) and all(_looks_like_name(id_, 1) for id_ in ids)
    cues = [list(_lines(f"<v {id_}>{text}" if are_voices else text)) for id_, text in written]
    spoken = [cue for cue in cues if cue]
    # A file marks its speakers in one way, so that `(Laughs)` is no name beside `Ana:`.
    names = max(
        _names_before_colons(path, spoken),
        _names_in_brackets(spoken),
        key=lambda names: sum(cue[0].label in names for cue in spoken),
    )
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
        found = None if is_named else _LABEL.match(text) or _ENCLOSED.match(text)
        label = " ".join((found[1] or found[2]).split()) if found else ""
        rest = text[found.end() :].strip() if found else text
        if name or text:
            yield _Line(text, bool(dash), name, label, bool(found and found.re is _ENCLOSED), rest)


def _names_before_colons(path: Path, cues: Sequence[Sequence[_Line]]) -> set[str]:
    lines = [line for cue in cues for line in cue if line.label and not line.enclosed]
    counts = collections.Counter(line.label for line in lines)
    openings = [cue[0].label for cue in cues if cue[0].label in counts]
    names = {label for label, count in counts.items() if _looks_like_name(label, count)}
    # Zoom opens every cue with whatever people typed as their name, such as `ana's iPad`.
    if len(openings) >= max(2, 0.8 * len(cues)):
        names |= set(openings)
    # A speaker starts a sentence, but after `Listen:` one goes on in lower case. This says nothing
    # in a file that is written in lower case, or that labels every cue.
    in_lower_case = sum(cue[0].rest[:1].islower() for cue in cues) > len(cues) / 2
    if not in_lower_case and len(openings) < max(3, len(cues)):
        starters = {line.label for line in lines if not line.rest[:1].islower()}
        names = {name for name in names if name in starters or not name.isalpha()}
    named = [any(line.name or line.label in names for line in cue) for cue in cues]
    recurring = sum(counts[name] > 1 for name in names)
    if not (any(named[:1]) or recurring > 1 or sum(named) >= max(2, len(cues) / 3)):
        names = set()
    if words := [f"{each}:" for each in counts if each not in names and _looks_like_name(each, 1)]:
        _log.info("%s: %r is read as words. To mark a speaker, write [Ana]:.", path, words[0])
    return names


def _names_in_brackets(cues: Sequence[Sequence[_Line]]) -> set[str]:
    """Names open many cues, and words follow them. A sound such as `[Music]` is rarer, or alone."""
    labels = [
        line.label
        for cue in cues
        for line, after in zip(cue, [*cue[1:], None], strict=True)
        if line.enclosed and (line.rest or (after and not after.enclosed))
    ]
    names = [label for label in labels if _looks_like_name(label, 1)]
    # Google Meet opens every cue with a display name, of any form, on a line of its own.
    if len(labels) > 1 and all(cue[0].enclosed and not cue[0].rest for cue in cues):
        return {*names, *(cue[0].label for cue in cues if cue[1:])}
    share = 1 / 3 if len(set(names)) > 1 else 0.8
    return set(names) if len(names) >= max(2, share * len(cues)) else set()


def _looks_like_name(label: str, count: int) -> bool:
    words = [word for word in label.partition("(")[0].split() if word not in _PARTICLES]
    if not label[:1].isalpha() or len(words) > 4:
        return False
    return not any(word[0].islower() for word in words) or (len(words) == 1 and count > 1)
