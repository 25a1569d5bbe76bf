"""Predictions as a CSV file that is safe to open in a spreadsheet."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator

from scfa_jax.reports.records import Record, emotions_of
from scfa_jax.reports.wording import percent

# Every file has every column, so that a script written for one file reads the next.
_FIELDS = (
    *("conversation", "turn", "speaker", "text", "emotion", "confidence"),
    *("label", "audio", "start", "end", "channel", "clock", "id"),
)
# Some spreadsheets trim spaces first, and East Asian ones take the full-width signs too.
_FORMULA = re.compile(r"[\t\r\n]|[\s\x00]*[=+\-@\uff1d\uff0b\uff0d\uff20]")


def spreadsheet(records: Iterable[Record]) -> Iterator[str]:
    """The file's lines. All records are from one model, so the first one names the emotions."""
    records = iter(records)
    first = list(itertools.islice(records, 1))
    emotions = emotions_of(first)
    yield "\ufeff"  # Without the mark, Excel reads UTF-8 as the local code page.
    # The prefix keeps an emotion's name from being another column's, or a formula.
    yield _line([*_FIELDS, "notes", "attended", *(f"probability_{name}" for name in emotions)])
    for record in itertools.chain(first, records):
        attended = (f"turn {to['turn']} ({percent(to['weight'])})" for to in record["attended"])
        cells = [
            *(record.get(field) for field in _FIELDS),
            " ".join(record.get("notes", ())),
            ", ".join(attended),
            *(record["probabilities"].get(name) for name in emotions),
        ]
        yield _line(map(_inert, cells))


def _line(cells: Iterable[object]) -> str:
    csv.writer(line := io.StringIO()).writerow(cells)
    return line.getvalue()


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
