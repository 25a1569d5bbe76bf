"""A transcript of any format to a table with the manifest's columns."""

import dataclasses
import logging
import re
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path

from scfa_jax.corpora.json_rows import read_json
from scfa_jax.corpora.subtitles import read_subtitles
from scfa_jax.corpora.table import (
    Columns,
    NoTurnsError,
    Row,
    Table,
    column_names,
    heading_key,
    parse_table,
)
from scfa_jax.corpora.text import read_lines
from scfa_jax.corpora.times import parse_seconds
from scfa_jax.corpora.workbook import read_workbook

_log = logging.getLogger(__name__)

_COLUMNS = {
    "text": ("utterance", "transcript", "transcription", "sentence"),
    "speaker": ("speakerid", "speakername"),
    "conversation": ("conversationid", "convid", "dialogue", "dialogueid", "dialog", "dialogid"),
    "audio": ("audiopath", "audiofile", "audiofilepath", "wav", "wavpath", "path", "file"),
    "start": ("starttime", "starts", "startsec", "startseconds", "begin"),
    "end": ("endtime", "ends", "endsec", "endseconds", "stop"),
    "channel": (),
    "emotion": ("label", "emotionlabel"),
    "split": ("set", "subset", "partition"),
}
# In predictions, `emotion` is the model's guess and `label` the truth.
_PREDICTION_COLUMNS = {name: others for name, others in _COLUMNS.items() if name != "emotion"}
_PREDICTION_COLUMNS["label"] = ("emotionlabel",)
_GUESS = {"emotion", "confidence"}
# Predictions saved as CSV have an apostrophe before what a spreadsheet would take for a formula.
_GUARD = re.compile(r"^'(?=[=+\-@\uff1d\uff0b\uff0d\uff20])")
_TIMES = ("start", "end")
_WHISPER_COLUMNS = (*_TIMES, "text")


def read_transcript(path: Path, group: str = "") -> Table:
    """`group` is the heading of one more column to read."""
    read = READERS.get(path.suffix.lower(), _read_delimited)
    extra: Columns = {group: ()} if group and column_named(group) not in _COLUMNS else {}
    table = read(path, {**_COLUMNS, **extra})
    if group and heading_key(group) in map(heading_key, table.ignored):
        extra = {group: ()}  # It has a known column's other name, as speaker_id beside speaker.
        table = read(path, {**_COLUMNS, **extra})
    if is_prediction(table):
        table = _as_input(read(path, {**_PREDICTION_COLUMNS, **extra}))
    if not table.columns & {"text", "audio", "start"}:
        raise NoTurnsError(
            f"{path} has neither a `text` nor an `audio` column. Rename the one that holds the "
            f"words or the clips; these were not recognised: {', '.join(table.ignored) or 'none'}."
        )
    return _in_seconds(path, table) if _counts_milliseconds(table.rows) else table


def column_named(heading: str) -> str:
    return column_names(_COLUMNS).get(heading_key(heading), heading)


def is_prediction(table: Table) -> bool:
    """People note their confidence in a label too, so that alone is not enough."""
    return table.headings >= _GUESS and bool(table.headings & {"turn", "probabilities", "label"})


def warn_of_unread_columns(path: Path, table: Table) -> None:
    if is_prediction(table):
        _log.warning(
            "%s holds predictions, so its `emotion` column is ignored. "
            "True emotions go in a `label` column.",
            path,
        )
        return
    if table.headings >= _GUESS:
        _log.warning(
            "%s: `emotion` is read as the true label. If a model guessed it, remove it.", path
        )
    if table.ignored:
        _log.warning(
            "%s: ignoring the column(s) %s. The known ones are %s.",
            path,
            ", ".join(map(repr, table.ignored)),
            ", ".join(_COLUMNS),
        )


def _as_input(predictions: Table) -> Table:
    rows = []
    for row in predictions.rows:
        cells = {name: _GUARD.sub("", cell) for name, cell in row.cells.items()}
        rows.append(Row(row.origin, {**cells, "emotion": cells.get("label", "")}))
    return dataclasses.replace(predictions, rows=rows)


def _read_delimited(path: Path, columns: Columns) -> Table:
    lines = read_lines(path)
    return _whisper_table(path, lines) or parse_table(path, lines, columns)


def _whisper_table(path: Path, lines: Sequence[str]) -> Table | None:
    """Whisper's TSV has no quoting: a quote in it is part of the words."""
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


def _in_seconds(path: Path, table: Table) -> Table:
    # By their order, Whisper's columns are still known after a spreadsheet has added labels.
    order = tuple(name for name in table.rows[0].cells if name in _WHISPER_COLUMNS)
    if order != _WHISPER_COLUMNS or READERS.get(path.suffix.lower()) is read_json:
        _log.warning(
            "%s: the times are read as seconds, which makes the turns very long. "
            "If they are milliseconds, divide them by 1000.",
            path,
        )
        return table
    _log.info("%s: the times are read as milliseconds, as Whisper writes them.", path)
    rows = []
    for row in table.rows:
        # With three decimals, 1.234 could be taken for a thousand.
        times = {t: f"{_whole(row.cells[t]) / 1000:.4f}" for t in _TIMES if row.cells[t]}
        rows.append(Row(row.origin, {**row.cells, **times}))
    return dataclasses.replace(table, rows=rows)


# Of files that have one name and say as much, a folder gives the first in this order.
READERS: dict[str, Callable[[Path, Columns], Table]] = {
    ".xlsx": read_workbook,
    ".csv": _read_delimited,
    ".jsonl": read_json,
    ".ndjson": read_json,
    ".json": read_json,
    ".vtt": lambda path, _: read_subtitles(path),
    ".srt": lambda path, _: read_subtitles(path),
    ".tsv": _read_delimited,
}
