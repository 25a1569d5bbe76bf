"""Sending predictions to a file or a stream, in the format that suits it."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from scfa_jax.atomic import atomic_write
from scfa_jax.errors import UserError
from scfa_jax.reports.records import Record
from scfa_jax.reports.spreadsheet import spreadsheet
from scfa_jax.reports.terminal import table


def _json_lines(records: Sequence[Record]) -> str:
    return "".join(json.dumps(record) + "\n" for record in records)


def _html(records: Sequence[Record]) -> str:
    # Imported here so that the other formats do not wait for Jinja.
    from scfa_jax.reports.conversation import conversation_report

    return conversation_report(records)


_FORMATS = {".jsonl": _json_lines, ".csv": spreadsheet, ".html": _html, ".htm": _html}


def check_output(path: Path) -> None:
    """Refuses a path that `write_predictions` could not write, so that no work is wasted."""
    try:
        nearest = next(place for place in (path, *path.parents) if place.exists())
    except OSError as error:
        raise _cannot_write(path, error.strerror) from error
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a file, such as {path / 'predictions.csv'}.")
    if path.suffix.lower() not in _FORMATS:
        raise UserError(
            f"Cannot tell which format to write to {path}. End its name in .jsonl, .csv or .html."
        )
    folder = path.parent if nearest == path else nearest
    if not folder.is_dir():
        raise _cannot_write(path, f"{folder} is not a folder")
    if not os.access(folder, os.W_OK):
        raise _cannot_write(path, f"{folder} is read-only")


def write_predictions(path: Path, records: Sequence[Record]) -> None:
    """Writes JSON Lines, CSV or an HTML report, by the path's extension."""
    check_output(path)
    # A transcript in JSON can hold half a surrogate pair, which UTF-8 cannot.
    content = _FORMATS[path.suffix.lower()](records).encode(errors="replace")
    try:
        with atomic_write(path) as file:
            file.write(content)
    except OSError as error:
        raise _cannot_write(path, error.strerror) from error


def print_predictions(records: Sequence[Record], stream: TextIO) -> None:
    """Prints a table for a person at a terminal, and JSON Lines for a program."""
    text = table(records) if stream.isatty() else _json_lines(records)
    encoding = stream.encoding or "utf-8"
    stream.write(text.encode(encoding, errors="replace").decode(encoding))


def _cannot_write(path: Path, cause: str | None) -> UserError:
    return UserError(f"Cannot write {path}: {cause}. Choose another place for the output.")
