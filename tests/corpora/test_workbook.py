import contextlib
import datetime
import io
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scfa_jax.conversation import Turn
from scfa_jax.errors import UserError
from scfa_jax.transcripts import limits
from tests.corpora.reading import mangled, said, seeded, turns_in

SHEET = "xl/worksheets/sheet1.xml"
PLAIN = [["speaker", "text"], ["Ana", "Hi."]]


def workbook(hidden=(), **sheets):
    """A cell given as a pair is a value and its number format."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row, cells in enumerate(rows, start=1):
            for column, cell in enumerate(cells, start=1):
                if isinstance(cell, tuple):
                    sheet.cell(row, column, cell[0]).number_format = cell[1]
                else:
                    sheet.cell(row, column, cell)
    book.save(file := io.BytesIO())
    return file.getvalue()


def edited(data, edit):
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(out := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, edit(old.read(name)) if name == SHEET else old.read(name))
    return out.getvalue()


def test_cells_are_read_as_they_are_shown(save):
    header = [None, "Speaker", "Utterance", "Start", "End", "Channel"]
    rows = [
        ["Text of call 1"],
        [],
        header,
        [None, "007", "NA", 1.234, datetime.time(0, 1, 1, 125_000), 1.0],
        [],
        header,
        [None, (7, "000"), 0.1 + 0.2, "1:23,5", datetime.timedelta(hours=25)],
        [None, True, (datetime.time(10, 30), "h:mm")],
    ]
    path = save(workbook(Calls=rows), "a.XLSX")
    turns = turns_in(path)
    assert turns == [
        Turn(speaker="007", text="NA", start=1.234, end=61.125, channel=1),
        Turn(speaker="007", text="0.3", start=83.5, end=90_000),
        Turn(speaker="TRUE", text="10:30"),
    ]
    assert turns[1].origin == f"{path}, sheet 'Calls', row 7"


def test_notes_totals_and_hidden_sheets_are_passed_over(save):
    notes, totals = [["text", "What was said"], ["and", "more"]], [["speaker", "emotion"], [1, 2]]
    data = workbook(Notes=notes, Totals=totals, Turns=PLAIN, Old=PLAIN, Empty=[], hidden=["Old"])
    assert said(save(data, "a.xlsx")) == [("Ana", "Hi.")]


def test_a_formula_gives_its_stored_result(save):
    data = workbook(A=[*PLAIN, ["=A2", "=1"]])
    data = edited(
        data, lambda xml: xml.replace(b"<v />", b"<v>5</v>").replace(b"<v/>", b"<v>5</v>")
    )
    assert said(save(data, "a.xlsx")) == [("Ana", "Hi."), ("5", "5")]


def test_a_sheets_stated_size_is_not_trusted(save):
    data = edited(workbook(A=PLAIN), lambda xml: xml.replace(b'"A1:B2"', b'"A1:A1"'))
    assert said(save(data, "a.xlsx")) == [("Ana", "Hi.")]


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ({"A": [["Ana", "Hi."]]}, "has no header"),
        ({"A": PLAIN[:1]}, "row 1: there are no rows"),
        ({"A": PLAIN, "B": PLAIN}, "'A' and 'B' each hold turns"),
        ({"A": [*PLAIN, ["Bo", "#NAME?"]]}, "row 3: the text is a formula with no result"),
        ({"A": [*PLAIN, ["Bo", "=B2"]]}, "row 3: the text is a formula with no result"),
        ({"A": [["start"], [(datetime.time(1, 23), "h:mm")]]}, "row 2: the start 1:23 is stored"),
        ({"A": [["start"], [datetime.date(2024, 5, 1)]]}, "'2024-05-01' is not a time"),
    ],
    ids=range(7),
)
def test_a_doubtful_workbook_is_refused_with_its_row(save, sheets, message):
    with pytest.raises(UserError, match=message):
        turns_in(save(workbook(**sheets), "a.xlsx"))


def test_the_size_limit_counts_unpacked_bytes(save, monkeypatch):
    data = workbook(A=PLAIN)
    monkeypatch.setattr(limits, "MAX_BYTES", len(data))
    with pytest.raises(UserError, match="unpacked, is over the limit"):
        turns_in(save(data, "a.xlsx"))


WHOLE = workbook(
    A=[["speaker", "text", "start"], ["Ana", "Hi.", datetime.time(0, 0, 1)], [1, 2, 3]]
)


@seeded
@given(st.data())
def test_a_mangled_workbook_gives_turns_or_a_user_error(save, data):
    inside = edited(WHOLE, lambda xml: data.draw(mangled(xml)))
    for content in (inside, data.draw(mangled(WHOLE[-600:]).map(WHOLE[:-600].__add__))):
        with contextlib.suppress(UserError):
            assert turns_in(save(content, "a.xlsx"))
