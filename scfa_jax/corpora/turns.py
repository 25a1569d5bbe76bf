"""A table's rows to turns."""

import collections
import logging
import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from scfa_jax.conversation import Turn
from scfa_jax.corpora.limits import check_turns
from scfa_jax.corpora.table import Row
from scfa_jax.corpora.times import decimal_marks, parse_seconds
from scfa_jax.errors import UserError

_log = logging.getLogger(__name__)


def conversation_ids(path: Path, rows: Sequence[Row]) -> list[str]:
    """One for each row. A file that gives none is one conversation, named after it."""
    stem, ids = path.stem, []
    for row in rows:
        if row.cells.get("conversation") == "":
            raise UserError(f"{row.origin}: the conversation is empty. Give its id on every row.")
        ids.append(_words(row, "conversation") or stem)
    check_turns(path, *collections.Counter(ids).most_common(1)[0])
    return ids


def make_turns(path: Path, rows: Sequence[Row], first_row: int) -> list[Turn]:
    marks = decimal_marks(row.cells.get(end, "") for row in rows for end in ("start", "end"))
    folder = path.absolute().parent
    return [_turn(row, number, folder, marks) for number, row in enumerate(rows, first_row)]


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


def _turn(row: Row, number: int, folder: Path, marks: set[str]) -> Turn:
    start, end = _time(row, "start", marks), _time(row, "end", marks)
    if start is not None and end is not None and end < start:
        raise UserError(
            f"{row.origin}: the turn ends ({row.cells['end']}) before it starts "
            f"({row.cells['start']}). Give both as positions in the recording."
        )
    # Unlike Path's, this expanduser leaves a file named "~draft.wav" alone.
    audio = os.path.expanduser(row.cells.get("audio", "").replace("\\", "/"))  # noqa: PTH111
    return Turn(
        speaker=_words(row, "speaker"),
        text=_words(row, "text"),
        audio=folder / audio if audio else None,
        start=start,
        end=end,
        channel=_channel(row),
        emotion=" ".join(_words(row, "emotion").lower().split()) or None,
        origin=row.origin,
        row=number,
    )


def _time(row: Row, column: str, marks: set[str]) -> float | None:
    cell = row.cells.get(column)
    try:
        return parse_seconds(cell, marks) if cell else None
    except ValueError as error:
        raise UserError(f"{row.origin}: the {column} {cell!r} {error}.") from error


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
