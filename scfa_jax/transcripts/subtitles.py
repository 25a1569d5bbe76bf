"""SRT and WebVTT to a table. Subtitle libraries skip what they cannot parse; this refuses it."""

import dataclasses
import itertools
import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from scfa_jax.errors import UserError
from scfa_jax.transcripts.columns import Columns
from scfa_jax.transcripts.speakers import divide_by_speaker, plain_text, unnamed_speakers
from scfa_jax.transcripts.table import NoTurnsError, Row, Table
from scfa_jax.transcripts.text import read_lines

_log = logging.getLogger(__name__)

_TIMING = re.compile(r"(\d[\d:.,]*)\s*-->\s*(\d\S*)(\s+[A-Za-z]\w*:\S+)*")  # Then its placement.
_CLOCK = r"\d[\w:]{0,9}:\d\d?[.,:]\d{3}"
# Times with a bad arrow, or an arrow with bad times. `1:23.456 is the record` is neither.
_ALMOST_TIMING = re.compile(
    rf"^\W{{0,3}}{_CLOCK}(\W*$|\D{{0,8}}{_CLOCK})|-->\s*\d+:\d|:\d\d[.,\d]{{0,7}}\s*-->"
)
_ASIDE = re.compile(r"(?i:WEBVTT)\b|NOTE(\s|$)|(STYLE|REGION)$")
_FORM = "00:01:23,500 --> 00:01:25,000"


@dataclasses.dataclass(slots=True)
class _Cue:
    line: int
    start: str
    end: str
    id: str
    lines: list[str]


def read_subtitles(path: Path, _: Columns) -> Table:
    cues = _unroll(list(_join_highlights(_cues(path))))
    if not cues:
        raise NoTurnsError(f"{path} has no cues. Each starts with its times, such as {_FORM}.")
    _pad_milliseconds(cues)
    if marked := [cue for cue in cues if "[SPEAKER_TURN]" in "".join(cue.lines)]:
        raise unnamed_speakers(f"{path}:{marked[0].line}")
    spoken = divide_by_speaker(path, [(cue.id, "\n".join(cue.lines)) for cue in cues])
    rows = [
        Row(
            f"{path}:{cue.line}", {"start": cue.start, "end": cue.end, "speaker": who, "text": text}
        )
        for cue, parts in zip(cues, spoken, strict=True)
        for who, text in parts
    ]
    return Table(rows, frozenset(rows[0].cells), is_one_call=True)


def _lines(path: Path) -> Iterator[tuple[int, str, str, str]]:
    """Each line that has words: its number, itself, the line before (untrimmed), and the next."""
    lines = [line.rstrip("\n") for line in read_lines(path)]
    # Line ends that were converted twice double the spacing.
    step = 1 if any(map(str.strip, lines[1::2])) else 2
    lines = ["", *lines[::step], ""]
    for index, (before, line, after) in enumerate(zip(lines, lines[1:], lines[2:], strict=False)):
        if line.strip():
            yield index * step + 1, line.strip(), before, after.strip()


def _cues(path: Path) -> list[_Cue]:
    cues: list[_Cue] = []
    aside, id_ = False, ""
    for number, line, before, after in _lines(path):
        if opens := not before.strip():
            aside = bool(_ASIDE.match(line))
        # A line of spaces does not end a cue, nor does the dash that Meet puts between speakers.
        is_apart = opens and (
            (line.isdigit() and after) or (cues and cues[-1].lines and not before)
        )
        if timing := _TIMING.fullmatch(line):
            cues.append(_Cue(number, timing[1], timing[2], id_, []))
            aside, id_ = False, ""
        elif _ALMOST_TIMING.search(line) or ("-->" in line and (opens or aside)):
            raise UserError(f"{path}:{number}: {line!r} is not a cue's times. Write {_FORM}.")
        elif aside or ((opens or line.isdigit()) and _is_times(after)):
            id_ = "" if aside else line
        elif cues and (not is_apart or cues[-1].lines[-1:] == ["-"]):
            cues[-1].lines.append(line)
        elif cues or line.isdigit():
            raise UserError(
                f"{path}:{number}: {line!r} belongs to no cue. Give this block its times "
                f"({_FORM}), or remove the empty line above it."
            )
        else:
            _log.warning("%s:%d: skipping %r, which is above the first cue.", path, number, line)
    return cues


def _is_times(line: str) -> bool:
    return bool(_TIMING.match(line) or _ALMOST_TIMING.search(line))


def _pad_milliseconds(cues: Sequence[_Cue]) -> None:
    """Teams pads no field of its times, so its 0:0:3.80 is 3 seconds and 80 milliseconds."""
    times = " ".join(f"{cue.start} {cue.end}" for cue in cues)
    if re.search(r":\d[:.]", times) and not re.search(r"\.0\d", times):
        for cue in cues:
            cue.start, cue.end = (
                re.sub(r"(?<=\.)\d+$", lambda digits: digits[0].zfill(3), time)
                for time in (cue.start, cue.end)
            )


def _unroll(cues: list[_Cue]) -> list[_Cue]:
    """Drops the line with which YouTube's rolling captions repeat the cue before."""
    rolled = [
        cue
        for last, cue in itertools.pairwise(cues)
        if last.lines and cue.lines and _letters(last.lines[-1]) == _letters(cue.lines[0])
    ]
    # People repeat themselves too, but not so often, and not above a new line.
    if len(rolled) < max(2, len(cues) / 3) or all(len(cue.lines) == 1 for cue in rolled):
        return cues
    for cue in rolled:
        del cue.lines[0]
    return [cue for cue in cues if cue.lines]


def _join_highlights(cues: Sequence[_Cue]) -> Iterator[_Cue]:
    """Joins the copies of a cue that Whisper's `highlight_words` makes for each word and pause."""
    held, held_words, reached, in_pause = None, "", 0, False
    for cue in cues:
        text = "\n".join(cue.lines)
        words = _letters(text)
        passed = len(_letters(text.partition("</u>")[0])) if "</u>" in text else 0
        # The underline moves on, or else the same words are being said again.
        goes_on = passed > reached if passed else not in_pause and reached < len(words)
        if held and words == held_words and goes_on:
            held.end, reached = cue.end, max(passed, reached)
        else:
            if held:
                yield held
            held, held_words, reached = cue, words, passed
        in_pause = not passed
    if held:
        yield held


def _letters(text: str) -> str:
    return "".join(plain_text(text).split())
