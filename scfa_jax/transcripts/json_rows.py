"""JSON Lines, a JSON list of rows, and speech recognisers' JSON, to a table."""

import dataclasses
import functools
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from scfa_jax.errors import UserError
from scfa_jax.transcripts.columns import HOW_TO_NAME, Columns, heading_key
from scfa_jax.transcripts.limits import check_rows
from scfa_jax.transcripts.services import SERVICES, Service
from scfa_jax.transcripts.speakers import unnamed_speakers
from scfa_jax.transcripts.table import NoTurnsError, Row, Table, make_table
from scfa_jax.transcripts.text import read_text, repaired

_Placed = tuple[str, Any]  # A value, after its origin.

_VISIBLE = re.compile(r"\S")
_UNWRITABLE = re.compile("[\0\ud800-\udfff]")  # JSON's escapes can spell these; no file can.
_TWICE = object()  # The value of a key that an object repeats.
_FORMS = "Give an object for each turn, on lines or in a list, or the JSON of " + (
    ", ".join(f"{service.name} (with `{service.turns}`)" for service in SERVICES) + "."
)


def read_json(path: Path, columns: Columns) -> Table:
    values = list(_values(path))
    whole = values[0][1] if len(values) == 1 else None
    if isinstance(whole, list):
        values = _numbered(path, "row", whole)
    elif isinstance(whole, dict):
        for service in SERVICES:
            if isinstance(_at(whole, service.turns), list) and (
                not service.sign or _has(whole, service.sign)
            ):
                return _read_service(path, whole, service, columns)
        if path.suffix.lower() == ".json":
            raise NoTurnsError(f"{path} has no list of turns that is known. {_FORMS}")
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


def _at(value: Any, path: str) -> Any:
    """The value at a dotted path, or None if there is none."""
    for step in path.split("."):
        if isinstance(value, list):
            value = value[int(step)] if step.isdigit() and int(step) < len(value) else None
        else:
            value = _by_key(value).get(_key(step)) if isinstance(value, dict) else None
    return value


def _has(whole: dict[str, Any], paths: Sequence[str]) -> bool:
    return any(_at(whole, path) is not None for path in paths)


def _table(path: Path, values: Sequence[_Placed], columns: Columns) -> Table:
    records = [(origin, value) for origin, value in values if isinstance(value, dict)]
    spellings = {_key(name): name for _, record in records for name in record}
    header, keys = list(spellings.values()), list(spellings)
    places = columns.place(str(path), header)
    if not (known := {name: keys[i] for name, i in places.columns.items()}):
        raise NoTurnsError(
            f"{path} has no turns, with keys such as `text`. {_FORMS} "
            f"Other keys can be named with {HOW_TO_NAME}."
        )
    rows = []
    for origin, value in values:
        if value is not None and not isinstance(value, dict):
            raise UserError(f"{origin}: this is not an object. {_FORMS}")
        record = _by_key(value or {})
        cells = {name: _cell(origin, name, record.get(key)) for name, key in known.items()}
        if "avglogprob" in record and not cells.get("clock"):  # Only Whisper's segments have it.
            cells["clock"] = "samples"
        if any(cells.values()):
            hints = {heading: str(record.get(keys[i]) or "") for heading, i in places.hints.items()}
            rows.append(Row(origin, cells, hints))
        elif record and record.keys().isdisjoint(known.values()):
            raise UserError(f"{origin}: this object has none of {', '.join(known)}. {_FORMS}")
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


def _read_service(path: Path, whole: dict[str, Any], service: Service, columns: Columns) -> Table:
    segments = _numbered(path, "segment", _at(whole, service.turns))
    clock = {"clock": "samples"} if _has(whole, service.whisper_if) else {}
    for origin, segment in segments:
        if _at(segment, "speaker_turn_next") is True:
            raise unnamed_speakers(origin)
        if isinstance(segment, dict) and segment:
            found = {name: _at(segment, key) for name, key in service.keys.items()} | clock
            segment.update({k: v for k, v in found.items() if v and _at(segment, k) is None})
    table = _table(path, segments, columns)
    if service.first_channel is not None:
        table = _with_channels(table, service.first_channel)
    rows, speaker = [], ""
    for row in table.rows:  # WhisperX leaves out a speaker that it cannot place. The last goes on.
        speaker = row.cells.get("speaker") or speaker
        rows.append(Row(row.origin, {**row.cells, "speaker": speaker}))
    # A recogniser's many other keys are no sign of a mistake.
    return dataclasses.replace(
        table, rows=rows, ignored=(), milliseconds=service.milliseconds, is_one_call=True
    )


def _with_channels(table: Table, first: int) -> Table:
    """Counts a service's channels from 0, and keeps their speakers apart."""
    voices = {(row.cells.get("channel", ""), row.cells.get("speaker", "")) for row in table.rows}
    if (
        len({channel for channel, _ in voices}) == 1
    ):  # It mixed them down, and calls that channel 0.
        return table.with_cells(lambda row: {"channel": ""})
    is_shared = len({speaker for _, speaker in voices}) < len(voices)

    def cells(row: Row) -> dict[str, str]:
        channel, speaker = row.cells["channel"].removeprefix("ch_"), row.cells.get("speaker", "")
        channel = str(int(channel) - first) if re.fullmatch(r"\d{1,3}", channel) else channel
        who = f"channel {channel} {speaker}".strip() if is_shared else speaker
        return {"channel": channel, "speaker": who}

    return table.with_cells(cells)
