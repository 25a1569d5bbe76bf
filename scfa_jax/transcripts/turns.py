"""A table's rows to turns."""

import logging
import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from scfa_jax.conversation import Turn
from scfa_jax.errors import UserError
from scfa_jax.transcripts.columns import heading_key
from scfa_jax.transcripts.table import Row, Table
from scfa_jax.transcripts.times import decimal_marks, parse_seconds

_log = logging.getLogger(__name__)

_MENDABLE = 0.5  # Seconds by which a turn may end before it starts, as recognisers' turns do.


def make_turns(path: Path, table: Table, first_row: int, as_written: bool) -> list[Turn]:
    marks = decimal_marks(row.cells.get(end, "") for row in table.rows for end in ("start", "end"))
    folder, unit = path.absolute().parent, 1000 if table.milliseconds else 1
    turns = []
    for number, row in enumerate(table.rows, first_row):
        start, end, notes = _times(row, marks, unit)
        emotion = " ".join(_words(row, "emotion").lower().split())
        turn = Turn(
            speaker=_words(row, "speaker"),
            text=_words(row, "text"),
            audio=audio_path(folder, row),
            start=start,
            end=end,
            clock=_clock(row, as_written),
            channel=_channel(row),
            emotion=(emotion if as_written else emotion_name(emotion)) or None,
            id=next((cell.strip() for h, cell in row.hints.items() if heading_key(h) == "id"), ""),
            notes=notes,
            origin=row.origin,
            row=number,
        )
        turns.append(turn)
    return turns


def audio_path(folder: Path, row: Row) -> Path | None:
    """The file that a row names, if its table lies in `folder`."""
    # Unlike Path's, this expanduser leaves a file named "~draft.wav" alone.
    audio = os.path.expanduser(row.cells.get("audio", "").replace("\\", "/"))  # noqa: PTH111
    return folder / audio if audio else None


def emotion_name(label: str) -> str:
    """Gives "1" for "1.0", which is how pandas writes it in a column that has gaps."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", label)


def warn_of_doubtful_speakers(turns: Sequence[Turn]) -> None:
    spellings: dict[str, str] = {}
    for name, turn in {turn.speaker: turn for turn in turns}.items():
        first = spellings.setdefault("".join(name.casefold().split()).rstrip(".:"), name)
        if first != name:
            _log.warning(
                "%s: %r and %r are read as two speakers. If they are one, spell the name one way.",
                turn.origin,
                first,
                name,
            )
    if "" in spellings and len(spellings) > 1:  # As merged cells in a spreadsheet leave it.
        _log.warning(
            "%s: the speaker is empty. Such turns are read as one more speaker; "
            "if they are not, write the name on every row.",
            next((turn for turn in turns if not turn.speaker), turns[0]).origin,
        )


def _words(row: Row, column: str) -> str:
    return unicodedata.normalize("NFC", row.cells.get(column, ""))


def _times(
    row: Row, marks: set[str], unit: int
) -> tuple[float | None, float | None, tuple[str, ...]]:
    """The start and end in seconds, and a note if they had to be mended."""
    start, end = _time(row, "start", marks, unit), _time(row, "end", marks, unit)
    if start is None or end is None or start <= end:
        return start, end, ()
    fault = (
        f"{row.origin}: the turn ends ({row.cells['end']}) before it starts ({row.cells['start']})"
    )
    if start - end > _MENDABLE:
        raise UserError(f"{fault}. Give both as positions in the recording.")
    _log.warning("%s, so it is given no length.", fault)
    return start, start, ("mended_times",)


def _time(row: Row, column: str, marks: set[str], unit: int) -> float | None:
    cell = row.cells.get(column)
    try:
        return parse_seconds(cell, marks) / unit if cell else None
    except ValueError as error:
        raise UserError(f"{row.origin}: the {column} {cell!r} {error}.") from error


def _clock(row: Row, as_written: bool) -> Literal["player", "samples"]:
    cell = row.cells.get("clock", "")
    # Earlier runs did not read this column, so theirs may hold anything.
    if cell.lower() not in ("", "player", "samples") and not as_written:
        raise UserError(
            f"{row.origin}: the clock {cell!r} is neither player nor samples. Write one of these, "
            "or rename the column if it means something else."
        )
    return "samples" if cell.lower() == "samples" else "player"


def _channel(row: Row) -> int | None:
    cell = row.cells.get("channel")
    if not cell:
        return None
    # pandas writes 1.0 in a column that has gaps.
    if number := re.fullmatch(r"(\d{1,3})([.,]0+)?", cell):
        return int(number[1])
    raise UserError(
        f"{row.origin}: the channel {cell!r} is not a whole number. "
        "Write 0 for left and 1 for right, or nothing to mix the channels down."
    )
