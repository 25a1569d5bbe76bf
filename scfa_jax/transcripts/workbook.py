"""An Excel workbook to a table. openpyxl streams a sheet, so a stray far cell costs nothing."""

import contextlib
import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from scfa_jax.errors import UserError
from scfa_jax.transcripts.columns import HOW_TO_NAME, Columns
from scfa_jax.transcripts.limits import check_bytes, check_rows
from scfa_jax.transcripts.table import HEADER_WITHIN, NoTurnsError, Row, Table, make_table
from scfa_jax.transcripts.text import read_bytes, repaired

_WIDEST = 1024  # Columns in which a heading is looked for.
_ESCAPED = re.compile(r"_x00([01][1-9A-F]|10)_")  # How Excel stores a control character.


class _Header(NamedTuple):
    sheet: str
    row: int  # From 1.
    cells: list[str]
    columns: set[str]


def read_workbook(path: Path, columns: Columns) -> Table:
    data = read_bytes(path)
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_bytes(f"{path}, unpacked,", sum(part.file_size for part in archive.infolist()))
        with warnings.catch_warnings(action="ignore"):  # Of styles and add-ins that it skips.
            return _table(path, data, columns)
    except UserError:
        raise
    except Exception as error:  # A damaged part fails in zip, XML or openpyxl, in any way at all.
        raise UserError(
            f"{path} is not a whole .xlsx workbook ({error}). "
            "Save it again as .xlsx with no password, or as CSV."
        ) from error


def _sheets(data: bytes, *, results: bool) -> dict[str, Any]:
    """The visible sheets by name. Their formulas give the stored `results`, or else themselves."""
    import openpyxl  # Slow to import.

    book = openpyxl.load_workbook(
        io.BytesIO(data), read_only=True, data_only=results, keep_links=False
    )
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Some programs state too few rows.
    return {sheet.title: sheet for sheet in book.worksheets if sheet.sheet_state == "visible"}


def _table(path: Path, data: bytes, columns: Columns) -> Table:
    sheets = _sheets(data, results=False)
    header = _only_header(path, [_header(sheet, columns) for sheet in sheets.values()], columns)
    where = f"{path}, sheet {header.sheet!r}, row"
    places = columns.place(f"{where} {header.row}", header.cells)
    indices = [*places.columns.values(), *places.hints.values()]
    records = dict(_records(path, sheets[header.sheet], header, indices))
    if any(cell.data_type == "f" for cells in records.values() for cell in cells):
        sheet = _sheets(data, results=True)[header.sheet]
        for number, results in _records(path, sheet, header, indices, keep_empty=True):
            if number in records:
                records[number] = list(map(_result, records[number], results))
    headings = [header.cells[i] for i in places.columns.values()]
    rows = []
    for number, cells in records.items():
        origin = f"{where} {number}"
        texts = [
            _cell(origin, name, cell) for name, cell in zip(places.columns, cells, strict=False)
        ]
        hints = ["" if cell.value is None else str(cell.value) for cell in cells[len(texts) :]]
        if any(texts) and (texts != headings or len(texts) == 1):
            read = dict(zip(places.columns, texts, strict=True))
            rows.append(Row(origin, read, dict(zip(places.hints, hints, strict=True))))
    return make_table(f"{where} {header.row}", header.cells, places, rows)


def _header(sheet: Any, columns: Columns) -> _Header:
    """The first of a sheet's top rows to name the most columns."""
    best = _Header(sheet.title, 0, [], set())
    rows = sheet.iter_rows(max_row=HEADER_WITHIN, max_col=_WIDEST, values_only=True)
    for number, values in enumerate(rows, start=1):
        cells = ["" if value is None else repaired(str(value)).strip() for value in values]
        if len(found := columns.among(filter(None, cells))) > len(best.columns):
            best = _Header(sheet.title, number, cells, found)
    return best


def _only_header(path: Path, headers: Sequence[_Header], columns: Columns) -> _Header:
    headers = [header for header in headers if header.columns]
    # A sheet of notes or totals may name a column or two, but it has no turns.
    headers = [each for each in headers if each.columns & {"text", "audio", "start"}] or headers[:1]
    headers = [each for each in headers if len(each.columns) > 1] or headers
    if not headers:
        raise NoTurnsError(
            f"{path} has no header on any visible sheet. Start one with a row of column names "
            f"({', '.join(columns.known)}), or name its own headings with {HOW_TO_NAME}."
        )
    if len(headers) > 1:
        raise UserError(
            f"{path}: the sheets {' and '.join(repr(each.sheet) for each in headers)} each hold "
            "turns. Hide all but one, or join them and add a `conversation` column."
        )
    return headers[0]


def _records(
    path: Path, sheet: Any, header: _Header, indices: Sequence[int], *, keep_empty: bool = False
) -> Iterator[tuple[int, list[Any]]]:
    """The number of each row below the header, and its cells at `indices`."""
    rows = sheet.iter_rows(min_row=header.row + 1, max_col=max(indices, default=0) + 1)
    with contextlib.closing(rows):
        for number, row in enumerate(rows, start=header.row + 1):
            check_rows(path, number, "rows")
            cells = [row[i] for i in indices]
            if keep_empty or any(cell.value is not None for cell in cells):
                yield number, cells


def _result(cell: Any, result: Any) -> Any:
    """A formula stays one if no spreadsheet has worked it out. Empty text is a result."""
    return cell if result.value is None and result.data_type == "n" else result


def _cell(origin: str, column: str, cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if cell.data_type in ("e", "f"):
        raise UserError(
            f"{origin}: the {column} is a formula with no result ({value}). "
            "Mend it in a spreadsheet and save, or format the cell as text."
        )
    if isinstance(value, datetime.time | datetime.timedelta):
        return _clock(origin, column, value, cell.number_format.lower())
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        padding = cell.number_format if re.fullmatch("0+", cell.number_format) else ""  # As in 007.
        return (str(value) if isinstance(value, int) else f"{value:.15g}").zfill(len(padding))
    text = str(value).removesuffix(" 00:00:00") if cell.is_date else str(value)
    return repaired(_ESCAPED.sub(lambda match: chr(int(match[1], 16)), text)).strip()


def _clock(origin: str, column: str, value: datetime.time | datetime.timedelta, form: str) -> str:
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    minutes, seconds = divmod(value.total_seconds(), 60)
    short = f"{minutes // 60:.0f}:{minutes % 60:02.0f}"
    if "s" in form or seconds:
        return f"{short}:{seconds:09.6f}".rstrip("0").rstrip(".")
    if column in ("start", "end") and minutes:  # Excel takes a typed 1:23 for hours and minutes.
        raise UserError(
            f"{origin}: the {column} {short} is stored as hours and minutes, but may mean minutes "
            "and seconds. Write seconds (83.5) or H:MM:SS (0:01:23)."
        )
    return short
