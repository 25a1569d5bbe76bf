"""A transcript of any format to a table with the manifest's columns."""

import dataclasses
import logging
import re
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path

from scfa_jax.errors import UserError
from scfa_jax.transcripts.columns import (
    GUESS,
    HOW_TO_NAME,
    KNOWN,
    TURN_NUMBER,
    Columns,
    heading_key,
    is_prediction,
    is_transcribed,
)
from scfa_jax.transcripts.json_rows import read_json
from scfa_jax.transcripts.subtitles import read_subtitles
from scfa_jax.transcripts.table import NoTurnsError, Row, Table, find_header, parse_table
from scfa_jax.transcripts.text import read_lines
from scfa_jax.transcripts.textgrid import read_textgrid
from scfa_jax.transcripts.times import parse_seconds
from scfa_jax.transcripts.workbook import read_workbook

_log = logging.getLogger(__name__)

# Our own CSV files have an apostrophe before what a spreadsheet would take for a formula.
_GUARD = re.compile(r"^'(?=[=+\-@\uff1d\uff0b\uff0d\uff20])")
_TIMES = ("start", "end")
_WHISPER_COLUMNS = (*_TIMES, "text")


def read_transcript(path: Path, columns: Columns) -> Table:
    table = READERS.get(path.suffix.lower(), _read_delimited)(path, columns)
    unread = ", ".join(table.ignored) or "none"
    if not table.columns & {"text", "audio", "start"}:
        raise NoTurnsError(
            f"{path} has neither a `text` nor an `audio` column. Rename the one that holds the "
            f"words or the clips, or name it with {HOW_TO_NAME}. "
            f"These were not recognised: {unread}."
        )
    if is_prediction(table.headings) or is_transcribed(table.headings):
        return table.with_cells(lambda row: {k: _GUARD.sub("", v) for k, v in row.cells.items()})
    for given in filter(None, columns.named.values()):
        if table.headings and heading_key(given) not in table.headings:
            raise UserError(
                f"{path} has no column {given!r}. Check {HOW_TO_NAME} against the headings "
                f"that were not recognised: {unread}."
            )
    return _with_units(path, table)


def warn_of_unread_columns(path: Path, table: Table) -> None:
    if is_prediction(table.headings):
        _log.warning(
            "%s holds predictions, so its `emotion` column is ignored. "
            "True emotions go in a `label` column.",
            path,
        )
        return
    if table.headings >= GUESS and table.ignored:
        _log.warning(
            "%s: `emotion` is read as the true label. If a model guessed it, remove it.", path
        )
    keys = {heading: heading_key(heading) for heading in table.ignored}
    quiet = ("id", "language") if is_transcribed(table.headings) else ("id",)
    if unread := [
        h for h, key in keys.items() if key not in quiet and not TURN_NUMBER.fullmatch(key)
    ]:
        _log.warning(
            "%s: ignoring the column(s) %s. To read one as %s, name it with %s.",
            path,
            ", ".join(map(repr, unread)),
            ", ".join(KNOWN),
            HOW_TO_NAME,
        )


def _read_delimited(path: Path, columns: Columns) -> Table:
    lines = read_lines(path)
    if path.suffix.lower() not in READERS:
        # Any document may have a line such as "Transcript", so more is needed to make a header.
        top, separator = find_header(lines, columns)
        cells = lines[top].split(separator) if separator else []
        has_own_name = top == 0 and not KNOWN.keys().isdisjoint(map(heading_key, cells))
        if len(columns.among(cells)) < 2 and not has_own_name:
            raise UserError(
                f"{path} is in no format that can be read. Export it as one of "
                f"{', '.join(READERS)}. If it is one already, give it that extension."
            )
    return _whisper_table(path, lines) or parse_table(path, lines, columns)


def _whisper_table(path: Path, lines: Sequence[str]) -> Table | None:
    """Reads Whisper's TSV, which has no quoting: a quote in it is part of the words."""
    if not lines or lines[0].rstrip() != "\t".join(_WHISPER_COLUMNS):
        return None
    rows = []
    for number, line in enumerate(lines[1:], start=2):
        cells = [cell.strip() for cell in line.split("\t")]
        if len(cells) == len(_WHISPER_COLUMNS) and any(cells):
            rows.append(Row(f"{path}:{number}", dict(zip(_WHISPER_COLUMNS, cells, strict=True))))
        elif any(cells):
            return None
    return Table(rows, frozenset(_WHISPER_COLUMNS)) if _counts_milliseconds(rows) else None


def _with_units(path: Path, table: Table) -> Table:
    """Recognises Whisper's TSV, even after a spreadsheet has added speakers and labels to it."""
    if table.milliseconds or not _counts_milliseconds(table.rows):
        return table
    order = tuple(name for name in table.rows[0].cells if name in _WHISPER_COLUMNS)
    if order != _WHISPER_COLUMNS or READERS.get(path.suffix.lower()) in (read_json, read_textgrid):
        _log.warning(
            "%s: the times are read as seconds, which makes the turns very long. "
            "If they are milliseconds, divide them by 1000.",
            path,
        )
        return table
    _log.info("%s: the times are read as milliseconds, as Whisper writes them.", path)
    table = table.with_cells(lambda row: {"clock": row.cells.get("clock") or "samples"})
    return dataclasses.replace(table, milliseconds=True, is_one_call=True)


def _counts_milliseconds(rows: Sequence[Row]) -> bool:
    """Whether the times are whole numbers that, as seconds, would be far too slow for speech."""
    lengths, letters = [], 0
    for row in rows:
        try:
            times = [_whole(cell) for name in _TIMES if (cell := row.cells.get(name))]
        except ValueError:
            return False
        if len(times) == len(_TIMES):
            lengths.append(times[1] - times[0])
            letters += len(row.cells.get("text", ""))
    # A letter takes about 0.07 s to say, or 70 ms.
    return letters > 0 and statistics.median(lengths) >= 100 and sum(lengths) >= 5 * letters


def _whole(cell: str) -> float:
    number = parse_seconds(cell, set())
    if ":" in cell or cell[-1].isalpha() or not number.is_integer():  # A clock or unit settles it.
        raise ValueError(cell)
    return number


# Of files that have one name and say as much, a folder gives the first in this order.
READERS: dict[str, Callable[[Path, Columns], Table]] = {
    ".xlsx": read_workbook,
    ".csv": _read_delimited,
    ".jsonl": read_json,
    ".ndjson": read_json,
    ".json": read_json,
    ".textgrid": read_textgrid,
    ".vtt": read_subtitles,
    ".srt": read_subtitles,
    ".tsv": _read_delimited,
}
