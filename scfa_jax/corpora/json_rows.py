"""JSON Lines, a JSON list of rows, and Whisper's or WhisperX's JSON, to a table."""

import dataclasses
import functools
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from scfa_jax.corpora.limits import check_rows
from scfa_jax.corpora.table import (
    Columns,
    NoTurnsError,
    Row,
    Table,
    column_names,
    heading_key,
    make_table,
    place_columns,
)
from scfa_jax.corpora.text import read_text, repaired
from scfa_jax.errors import UserError

_Placed = tuple[str, Any]  # A value, after its origin.

_VISIBLE = re.compile(r"\S")
_UNWRITABLE = re.compile("[\0\ud800-\udfff]")  # JSON's escapes can spell these; no file can.
_TWICE = object()  # The value of a key that an object repeats.
_FORMS = "Give an object for each turn, on lines or in a list, or Whisper's `segments`."


def read_json(path: Path, columns: Columns) -> Table:
    values = list(_values(path))
    whole = values[0][1] if len(values) == 1 else None
    if isinstance(whole, list):
        return _table(path, _numbered(path, "row", whole), columns)
    if isinstance(whole, dict):
        segments = _by_key(whole).get("segments")
        if isinstance(segments, list):
            return _as_segments(_table(path, _numbered(path, "segment", segments), columns))
        if path.suffix.lower() == ".json":
            raise NoTurnsError(f"{path} has no list of `segments`. {_FORMS}")
    return _table(path, values, columns)


def _values(path: Path) -> Iterator[_Placed]:
    """Each top-level value, whether it takes one line or many."""
    text = read_text(path)
    check_rows(path, max(text.count("{"), text.count("[")), "JSON objects")
    decoder = json.JSONDecoder(
        object_pairs_hook=_object,
        parse_int=str,  # Cells are text.
        parse_float=str,
        parse_constant=lambda name: None if name == "NaN" else name,  # As pandas writes a gap.
        strict=False,
    )
    start, end, line = 0, 0, 1
    while visible := _VISIBLE.search(text, end):
        line += text.count("\n", start, visible.start())
        start = visible.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise UserError(
                f"{path}:{error.lineno}: this is not valid JSON ({error.msg}: column "
                f"{error.colno}). Mend it here or just before, or export the file again."
            ) from error
        except RecursionError as error:
            raise UserError(f"{path}:{line}: the JSON is nested too deeply. {_FORMS}") from error
        yield f"{path}:{line}", value


def _object(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, value in pairs:
        values[name] = _TWICE if name in values else value
    return values


_key = functools.lru_cache(heading_key)  # Every row repeats the same few.


def _by_key(record: dict[str, Any]) -> dict[str, Any]:
    return _object([(_key(name), value) for name, value in record.items()])


def _numbered(path: Path, unit: str, values: Sequence[Any]) -> list[_Placed]:
    return [(f"{path}, {unit} {number}", value) for number, value in enumerate(values, start=1)]


def _table(path: Path, values: Sequence[_Placed], columns: Columns) -> Table:
    records = [(origin, value) for origin, value in values if isinstance(value, dict)]
    spellings = {_key(name): name for _, record in records for name in record}
    header, keys = list(spellings.values()), list(spellings)
    places = place_columns(str(path), header, column_names(columns))
    if not places:
        raise NoTurnsError(f"{path} has no turns, with keys such as `text`. {_FORMS}")
    rows = []
    for origin, value in values:
        if value is not None and not isinstance(value, dict):
            raise UserError(f"{origin}: this is not an object. {_FORMS}")
        record = _by_key(value or {})
        cells = {name: _cell(origin, name, record.get(keys[i])) for name, i in places.items()}
        if any(cells.values()):
            rows.append(Row(origin, cells))
        elif record and not any(keys[i] in record for i in places.values()):
            raise UserError(f"{origin}: this object has none of {', '.join(places)}. {_FORMS}")
    return make_table(str(path), header, places, rows)


def _cell(origin: str, column: str, value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return json.dumps(value)
    if value is _TWICE:
        raise UserError(f"{origin}: the {column} is given twice. Keep one.")
    if not isinstance(value, str):
        raise UserError(
            f"{origin}: the {column} is a list or an object. Give text, a number or null."
        )
    if broken := _UNWRITABLE.search(value):
        raise UserError(
            f"{origin}: the {column} holds {broken[0]!a}, which is not text. Remove it."
        )
    return repaired(value).strip()


def _as_segments(table: Table) -> Table:
    """WhisperX leaves out a speaker that it cannot place. As in its subtitles, the last goes on."""
    rows, speaker = [], ""
    for row in table.rows:
        speaker = row.cells.get("speaker") or speaker
        rows.append(Row(row.origin, {**row.cells, "speaker": speaker}))
    # A recogniser's many other keys are no sign of a mistake.
    return dataclasses.replace(table, rows=rows, ignored=())
