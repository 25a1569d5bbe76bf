"""Sending predictions to a file or a stream, in the format that suits it."""

import contextlib
import functools
import itertools
import json
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TextIO

from scfa_jax.errors import UserError
from scfa_jax.reports.calls import summary_spreadsheet
from scfa_jax.reports.ownership import is_own_output, remember_output
from scfa_jax.reports.records import Record
from scfa_jax.reports.spreadsheet import spreadsheet
from scfa_jax.reports.terminal import table
from scfa_jax.storage.atomic import atomic_write

Format = Callable[[Iterable[Record]], Iterator[str]]


def _json_lines(records: Iterable[Record]) -> Iterator[str]:
    return (json.dumps(record) + "\n" for record in records)


def _html(records: Iterable[Record], folder: Path) -> Iterator[str]:
    # Imported here so that the other formats do not wait for Jinja.
    from scfa_jax.reports.conversation_page import conversation_report

    yield conversation_report(list(records), folder)


def _format_of(path: Path) -> Format | None:
    html = functools.partial(_html, folder=path.parent)
    formats: dict[str, Format] = {".jsonl": _json_lines, ".csv": spreadsheet}
    return (formats | {".html": html, ".htm": html}).get(path.suffix.lower())


def check_output(path: Path, *, overwrite: bool = False) -> None:
    """Refuses a path that `write_predictions` could not or must not write."""
    try:  # Unlike `exists`, this tells of a name that is too long or a folder that is closed.
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            path.stat()
    except OSError as error:
        raise _cannot_write(path, error.strerror) from error
    nearest = next(place for place in (path, *path.parents) if place.exists())
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a file, such as {path / 'predictions.csv'}.")
    if not _format_of(path):
        raise UserError(
            f"Cannot tell which format to write to {path}. End its name in .jsonl, .csv or .html."
        )
    folder = path.parent if nearest == path else nearest
    if not folder.is_dir():
        raise _cannot_write(path, f"{folder} is not a folder")
    if not os.access(folder, os.W_OK):
        raise _cannot_write(path, f"{folder} is read-only")
    if nearest == path and path.stat().st_size and not (overwrite or is_own_output(path)):
        raise UserError(
            f"{path} exists, and is not an unedited output of `scfa predict`. "
            "Choose another name, or add --overwrite to replace it."
        )


def write_predictions(path: Path, records: Iterable[Record], *, overwrite: bool = False) -> int:
    """Writes JSON Lines, CSV or an HTML report, by the path's extension. Counts the turns."""
    return _write(path, _format_of(path), records, overwrite)


def write_summary(path: Path, records: Iterable[Record], *, overwrite: bool = False) -> None:
    """Writes a CSV file with a row for each conversation."""
    _write(path, summary_spreadsheet, records, overwrite)


def _write(path: Path, lines: Format | None, records: Iterable[Record], overwrite: bool) -> int:
    """The lines go to a temporary file as they come, which takes the path's place once whole."""
    check_output(path, overwrite=overwrite)
    assert lines
    count = itertools.count()
    counted = (record for record, _ in zip(records, count, strict=False))
    try:
        with atomic_write(path) as file:
            for text in lines(counted):
                # A transcript in JSON can hold half a surrogate pair, which UTF-8 cannot.
                file.write(text.encode(errors="replace"))
            check_output(path, overwrite=overwrite)  # It may have been edited in the meantime.
    except OSError as error:
        if error.filename and Path(error.filename).parent != path.parent:
            raise  # The records are made as they are written, so the fault may be an input's.
        raise _cannot_write(path, error.strerror) from error
    remember_output(path)
    return next(count)


def print_predictions(records: Iterable[Record], stream: TextIO) -> None:
    """Prints a table for a person at a terminal, and JSON Lines for a program."""
    encoding = stream.encoding or "utf-8"
    for text in [table(list(records))] if stream.isatty() else _json_lines(records):
        stream.write(text.encode(encoding, errors="replace").decode(encoding))


def _cannot_write(path: Path, cause: str | None) -> UserError:
    return UserError(f"Cannot write {path}: {cause}. Choose another place for the output.")
