"""RTTM files, in which a diariser says who speaks when."""

import dataclasses
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scfa_jax.conversation import Turn
from scfa_jax.errors import UserError
from scfa_jax.transcripts.text import read_lines
from scfa_jax.transcripts.times import decimal_marks, parse_seconds

_log = logging.getLogger(__name__)

_FORM = "SPEAKER call 1 START DURATION <NA> <NA> NAME <NA> <NA>"
_OTHER_TYPES = frozenset({
    "A/P", "CB", "EDIT", "FILLER", "IP", "LEXEME", "NO_RT_METADATA", "NON-LEX", "NON-SPEECH",
    "NOSCORE", "SEGMENT", "SPKR-INFO", "SU",
})  # fmt: skip
_FAR = 2.0  # Seconds from any segment, at which speech is not covered by the file.
_MOSTLY_COVERED = 0.8


class Segment(NamedTuple):
    speaker: str
    start: float  # Seconds.
    end: float


@dataclasses.dataclass(frozen=True)
class Diarisation:
    path: Path
    segments: Sequence[Segment]  # Never empty.

    def speakers(self, spans: Sequence[tuple[float, float]]) -> list[str]:
        """For each start and end, the speaker who talks most in it, or else nearest to it.

        Of speakers who talk at once, the one who has most of all the spans wins. That is the
        right one when the spans come from one party's channel.
        """
        if not spans:
            return []
        names, owners = np.unique([each.speaker for each in self.segments], return_inverse=True)
        starts, ends = np.transpose([(each.start, each.end) for each in self.segments])
        scores = np.zeros((len(spans), len(names)))
        for score, (start, end) in zip(scores, spans, strict=True):
            shared = np.minimum(ends, end) - np.maximum(starts, start)  # Negative for a gap.
            score[:] = -np.inf
            np.maximum.at(score, owners, np.minimum(shared, 0))
            np.add.at(score, owners, np.maximum(shared, 0))
        if (covered := np.mean(scores.max(axis=1) > -_FAR)) < _MOSTLY_COVERED:
            _log.warning(
                "%s covers only %.0f%% of the speech. The rest goes to the nearest speaker.",
                self.path,
                100 * covered,
            )
        ranked = np.argsort(-np.maximum(scores, 0).sum(axis=0), kind="stable")
        return names[ranked[scores[:, ranked].round(6).argmax(axis=1)]].tolist()


def diarisation_of(recording: Path) -> Diarisation | None:
    """Reads the RTTM file beside a recording, if there is one: call.rttm or call.wav.rttm."""
    names = (name + end for name in (recording.stem, recording.name) for end in (".rttm", ".RTTM"))
    path = next(filter(os.path.isfile, (recording.parent / name for name in names)), None)
    return read_rttm(path, recording.stem) if path else None


def with_speakers(turns: list[Turn], *, note_absence: bool) -> list[Turn]:
    """Gives turns that have no speakers those of their recording's RTTM file, if it has one."""
    if any(turn.speaker for turn in turns):
        return turns
    spans = [(t.start, t.end) for t in turns if t.start is not None and t.end is not None]
    recording, *others = {turn.audio for turn in turns}
    is_cut = len(spans) == len(turns) and not others
    if is_cut and isinstance(recording, Path) and (diarisation := diarisation_of(recording)):
        _log.info("%s: its speakers are those of %s.", recording, diarisation.path.name)
        named = zip(turns, diarisation.speakers(spans), strict=True)
        return [dataclasses.replace(turn, speaker=name) for turn, name in named]
    if note_absence:
        return [dataclasses.replace(turn, notes=(*turn.notes, "one_speaker")) for turn in turns]
    return turns


def read_rttm(path: Path, recording: str) -> Diarisation:
    """The segments of the recording with that name, or of the file's only one."""
    rows = []
    for number, line in enumerate(read_lines(path), start=1):
        fields = line.split()
        if fields and not fields[0].startswith((";", "#")) and fields[0] not in _OTHER_TYPES:
            rows.append(_fields(f"{path}:{number}", fields))
    if not rows:
        raise UserError(f"{path} names no speaker. Give it lines such as `{_FORM}`, or remove it.")
    if len(names := {row.recording for row in rows}) > 1:
        if recording not in names:
            raise UserError(
                f"{path} describes {len(names):,} recordings, such as {min(names)!r}, and none is "
                f"{recording!r}. Keep only this recording's lines."
            )
        rows = [row for row in rows if row.recording == recording]
    marks = decimal_marks(time for row in rows for time in row.times)
    return Diarisation(path, [_segment(row, marks) for row in rows])


class _Fields(NamedTuple):
    origin: str
    recording: str
    times: Sequence[str]  # The start and the duration.
    speaker: str


def _fields(origin: str, fields: Sequence[str]) -> _Fields:
    # A name with a space would shift the fields, so those around the speaker's are checked.
    is_whole = 8 <= len(fields) <= 10 and fields[0].upper() == "SPEAKER"
    if not (is_whole and _is_blank(fields[5]) and all(map(_is_value, fields[8:]))):
        raise UserError(f"{origin}: this line is not `{_FORM}`. No name may have a space.")
    if _is_blank(fields[7]):
        raise UserError(f"{origin}: the speaker has no name. It is the eighth field of `{_FORM}`.")
    return _Fields(origin, fields[1], fields[3:5], fields[7])


def _is_blank(field: str) -> bool:
    return field.upper() == "<NA>"


def _is_value(field: str) -> bool:
    return _is_blank(field) or field.replace(",", ".").replace(".", "", 1).isdecimal()


def _segment(row: _Fields, marks: set[str]) -> Segment:
    times = []
    for name, cell in zip(("start", "duration"), row.times, strict=True):
        try:
            times.append(parse_seconds(cell, marks))
        except ValueError as error:
            raise UserError(f"{row.origin}: the {name} {cell!r} {error}.") from error
    return Segment(row.speaker, times[0], sum(times))
