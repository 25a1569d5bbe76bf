"""Predictions, and other tables, as CSV that is safe to open in a spreadsheet."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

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

    def cells(record: Record) -> list[object]:
        attended = (f"turn {to['turn']} ({percent(to['weight'])})" for to in record["attended"])
        return [
            *(record.get(field) for field in _FIELDS),
            " ".join(record.get("notes", ())),
            ", ".join(attended),
            *(record["probabilities"].get(name) for name in emotions),
        ]

    # The prefix keeps an emotion's name from being another column's, or a formula.
    header = [*_FIELDS, "notes", "attended", *(f"probability_{name}" for name in emotions)]
    yield from csv_lines(header, map(cells, itertools.chain(first, records)))


def csv_lines(header: Sequence[str], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    """A table's lines, in which no cell starts a formula."""
    yield "\ufeff"  # Without the mark, Excel reads UTF-8 as the local code page.
    for cells in itertools.chain([header], rows):
        csv.writer(line := io.StringIO()).writerow(map(_inert, cells))
        yield line.getvalue()


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
