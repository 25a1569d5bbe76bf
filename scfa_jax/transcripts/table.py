"""Delimited text to rows of named cells. What could be read in two ways is refused."""

import csv
import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from scfa_jax.errors import UserError
from scfa_jax.transcripts.columns import HOW_TO_NAME, Columns, Places, heading_key
from scfa_jax.transcripts.text import read_lines

_SEPARATORS = ",\t;|"
HEADER_WITHIN = 50  # Lines; those above the header are a title.
_QUOTING = 'Put quotes around a cell that holds a separator or a quote, and double inner ones ("").'


class NoTurnsError(UserError):
    """The file is not damaged, but holds nothing to read. A folder may have such files."""


@dataclasses.dataclass(frozen=True, slots=True)
class Row:
    origin: str  # "file:line"
    cells: Mapping[str, str]  # By the column's own name; absent columns have no key. In order.
    hints: Mapping[str, str] = dataclasses.field(default_factory=dict)  # By heading.


@dataclasses.dataclass(frozen=True)
class Table:
    rows: Sequence[Row]  # Never empty.
    columns: frozenset[str]
    ignored: Sequence[str] = ()  # Headings that name no known column.
    headings: frozenset[str] = frozenset()  # All of them, as keys. Subtitles have none.
    milliseconds: bool = False  # Whether its times count these instead of seconds.
    is_one_call: bool = False  # Whether its format holds a single conversation.

    def with_cells(self, changes: Callable[[Row], Mapping[str, str]]) -> "Table":
        rows = [Row(row.origin, {**row.cells, **changes(row)}, row.hints) for row in self.rows]
        return dataclasses.replace(self, rows=rows)


def read_table(path: Path, names: Sequence[str]) -> Table:
    columns = Columns({name: (heading_key(name),) for name in names})
    return parse_table(path, read_lines(path), columns)


def parse_table(path: Path, lines: Sequence[str], columns: Columns) -> Table:
    top, separator = find_header(lines, columns)
    if not separator:
        raise NoTurnsError(
            f"{path} has no header that names a known column ({', '.join(columns.known)}). Start "
            f"it with a row of these names, or name its own headings with {HOW_TO_NAME}. "
            "If it is not a table, check its extension."
        )
    (origin, header), *records = _records(path, lines, top, separator)
    places = columns.place(origin, header)
    if len(header) > 1:  # Files joined end to end repeat it; a lone cell may be a turn's words.
        records = [record for record in records if record[1] != header]
    _check_widths(header, records)
    rows = [
        Row(at, *({name: cells[i] for name, i in part.items()} for part in places))
        for at, cells in records
    ]
    return make_table(origin, header, places, rows)


def make_table(origin: str, header: Sequence[str], places: Places, rows: Sequence[Row]) -> Table:
    if not rows:
        raise NoTurnsError(
            f"{origin}: there are no rows below the header. Add a row for each turn."
        )
    return Table(
        rows=rows,
        columns=frozenset(places.columns),
        ignored=[
            cell for i, cell in enumerate(header) if cell and i not in places.columns.values()
        ],
        headings=frozenset(map(heading_key, header)),
    )


def find_header(lines: Sequence[str], columns: Columns) -> tuple[int, str]:
    """The first line, and its separator, to name the most columns. No separator if none does."""
    best, most = (0, ""), 0
    for index, line in enumerate(lines[:HEADER_WITHIN]):
        for separator in _SEPARATORS:
            count = len(columns.among(line.split(separator)))
            if count > most:
                best, most = (index, separator), count
    return best


def _records(
    path: Path, lines: Sequence[str], top: int, separator: str
) -> Iterator[tuple[str, list[str]]]:
    """The origin and the trimmed cells of each row that is not empty, from the header on."""
    reader = csv.reader(lines[top:], delimiter=separator, skipinitialspace=True, strict=True)
    first = top
    try:
        for cells in reader:
            origin, last = f"{path}:{first + 1}", top + reader.line_num
            spanned = [line for line in lines[first:last] if line.strip()]
            # A later stray quote can close an unclosed one, leaving valid CSV with rows missing.
            if len(spanned) > 1 and all(s.count(separator) >= len(cells) - 1 for s in spanned):
                raise UserError(
                    f"{origin}: a quote opens here and closes on line {last}, taking in what look "
                    f"like other rows. Close it, or remove the cell's line breaks. {_QUOTING}"
                )
            cells = [cell.strip() for cell in cells]
            if any(cells):
                yield origin, cells
            first = last
    except csv.Error as error:
        raise UserError(
            f"{path}:{first + 1}: a quote is not closed at the end of its cell ({error}). "
            + _QUOTING
        ) from error


def _check_widths(header: Sequence[str], records: Sequence[tuple[str, list[str]]]) -> None:
    named = max((index + 1 for index, heading in enumerate(header) if heading), default=0)
    # Empty cells at the end are harmless if the header or every row has them. On one row alone,
    # they are the sign of a stray separator that has pushed the cells along.
    even = len({len(cells) for _, cells in records}) == 1
    for origin, cells in records:
        if len(cells) < named:
            raise UserError(
                f"{origin}: this row has {len(cells)} cell(s), but the header has {named}. "
                "Keep the separators of empty cells, and remove lines that are not turns."
            )
        if any(cells[named:]) or (len(cells) > len(header) and not even):
            raise UserError(
                f"{origin}: this row has {len(cells)} cells, but the header names {named}. "
                + _QUOTING
            )
