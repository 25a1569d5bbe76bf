"""Predictions as a CSV file that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Sequence

from scfa_jax.reports.records import Record, emotions_of
from scfa_jax.reports.wording import percent

# Every file has every column, so that a script written for one file reads the next.
_FIELDS = (
    *("conversation", "turn", "speaker", "text", "emotion", "confidence"),
    *("label", "audio", "start", "end"),
)
# Some spreadsheets trim spaces first, and East Asian ones take the full-width signs too.
_FORMULA = re.compile(r"[\t\r\n]|[\s\x00]*[=+\-@\uff1d\uff0b\uff0d\uff20]")


def spreadsheet(records: Sequence[Record]) -> str:
    emotions = emotions_of(records)
    file = io.StringIO()
    file.write("\ufeff")  # Without the mark, Excel reads UTF-8 as the local code page.
    writer = csv.writer(file)
    # The prefix keeps an emotion's name from being another column's, or a formula.
    writer.writerow([*_FIELDS, "notes", "attended", *(f"probability_{name}" for name in emotions)])
    for record in records:
        attended = (f"turn {to['turn']} ({percent(to['weight'])})" for to in record["attended"])
        cells = [
            *(record.get(field) for field in _FIELDS),
            " ".join(record.get("notes", ())),
            ", ".join(attended),
            *(record["probabilities"].get(name) for name in emotions),
        ]
        writer.writerow(map(_inert, cells))
    return file.getvalue()


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
