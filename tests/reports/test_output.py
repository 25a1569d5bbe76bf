import csv
import io
import json
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given

from scfa_jax.errors import UserError
from scfa_jax.reports.output import check_output, print_predictions, write_predictions
from tests.reports.examples import hostile, parse, record, saying, texts


class Terminal(io.TextIOWrapper):
    def isatty(self):
        return True


def on_terminal(records, encoding="utf-8"):
    stream = Terminal(io.BytesIO(), encoding=encoding, newline="", write_through=True)
    print_predictions(records, stream)
    return stream.buffer.getvalue().decode(encoding)


def csv_rows(folder, records):
    write_predictions(folder / "out.csv", records)
    with (folder / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_json_lines_are_the_same_in_a_file_and_a_pipe(tmp_path):
    records, pipe = saying("山田\n\x1b"), io.StringIO()
    write_predictions(tmp_path / "new" / "out.JSONL", records)
    print_predictions(records, pipe)
    expected = "".join(json.dumps(line) + "\n" for line in records)
    assert (tmp_path / "new" / "out.JSONL").read_text() == pipe.getvalue() == expected


@pytest.mark.parametrize("name", ["out.html", "out.HTM"])
def test_html_is_the_conversation_report(tmp_path, name):
    write_predictions(tmp_path / name, [record(text="山田")])
    assert texts(parse((tmp_path / name).read_text("utf-8")), ".said") == ["山田"]


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.html"])
def test_no_records_still_make_a_file(tmp_path, name):
    write_predictions(tmp_path / name, [])
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert on_terminal([]) == ""


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("out.xlsx", r"\.jsonl, \.csv or \.html"),
        ("out", r"\.jsonl, \.csv or \.html"),
        ("folder.csv", "is a folder"),
        ("file/below/out.csv", "file is not a folder"),
        ("long" * 100 + ".csv", "Cannot write"),
    ],
    ids=["unknown", "bare", "folder", "under a file", "too long"],
)
def test_a_bad_path_is_refused_before_any_work(tmp_path, name, message):
    (tmp_path / "folder.csv").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match=message):
        check_output(tmp_path / name)


def test_a_full_disk_is_explained_and_keeps_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "out.csv").write_text("old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(UserError, match="No space left"):
        write_predictions(tmp_path / "out.csv", [record()], overwrite=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.html"])
def test_only_our_own_unedited_output_is_replaced_unless_asked(tmp_path, name):
    (path := tmp_path / name).touch()
    for text in ("first", "second"):
        assert write_predictions(path, [record(text=text)]) == 1
    # The same bytes under another name may be a run's own predictions.
    (copy := path.with_stem("copy")).write_bytes(path.read_bytes())
    path.write_bytes(corrected := path.read_bytes().replace(b"second", b"corrected"))
    for other in (copy, path):
        with pytest.raises(UserError, match="--overwrite"):
            write_predictions(other, [record()])
    assert path.read_bytes() == corrected
    write_predictions(path, [record(text="third")], overwrite=True)
    assert b"third" in path.read_bytes()


def test_importing_loads_nothing_heavy():
    code = "import sys, scfa_jax.reports.output; print({'jinja2', 'jax'} & set(sys.modules))"
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True) == "set()\n"


def test_csv_holds_every_field(tmp_path):
    known = {"label": "text", "audio": "a.wav", "start": 0.0, "end": 1.5, "notes": ["no_audio"]}
    known |= {"channel": 0, "clock": "samples"}
    attended = [{"turn": 1, "weight": 0.5}, {"turn": 0, "weight": 0.25}]
    turn = record(2, emotions=("confidence", "text"), confidence=0.75, attended=attended, **known)
    assert list(zip(*csv_rows(tmp_path, [turn]), strict=True)) == [
        ("conversation", "call"),
        ("turn", "2"),
        ("speaker", "Ana"),
        ("text", "Line 2."),
        ("emotion", "confidence"),
        ("confidence", "0.75"),
        ("label", "text"),
        ("audio", "a.wav"),
        ("start", "0.0"),
        ("end", "1.5"),
        ("channel", "0"),
        ("clock", "samples"),
        ("id", ""),
        ("notes", "no_audio"),
        ("attended", "turn 1 (50%), turn 0 (25%)"),
        ("probability_confidence", "0.75"),
        ("probability_text", "0.25"),
    ]
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")


@given(text=hostile)
def test_csv_keeps_text_and_starts_no_formula(tmp_path_factory, text):
    header, *rows = csv_rows(tmp_path_factory.mktemp("csv"), saying(text))
    assert len(set(header)) == len(header)
    assert [len(row) for row in rows] == [len(header)] * 2
    for cell in (*header, *rows[0], *rows[1]):
        assert not cell.startswith(("\t", "\r"))
        assert not cell.lstrip().startswith(("=", "+", "-", "@"))
    kept = text.replace("\ud83d", "?")
    assert rows[0][header.index("text")] in (kept, f"'{kept}")


def test_terminal_columns_line_up_around_wide_and_combining_characters():
    records = [record(0, speaker="山田"), record(10, speaker="Zoe\u0308", notes=["no_audio"])]
    assert on_terminal(records).splitlines() == [
        "turn  speaker  emotion  confidence  notes     text",
        "   0  山田     neutral         60%            Line 0.",
        "  10  Zoe\u0308      neutral         60%  no audio  Line 10.",
    ]


def test_terminal_shortens_long_names_but_never_the_text():
    records = [record(conversation="long" * 50 + end, text="word " * 50 + "end") for end in "AB"]
    _, first, second = on_terminal(records).splitlines()
    assert first != second
    assert first.endswith(records[0]["text"])
    assert first.index("word") < 80


def test_a_terminal_that_lacks_a_character_gets_a_placeholder():
    assert on_terminal([record(text="山田")], "ascii").endswith("??\n")


@given(text=hostile)
def test_no_control_character_reaches_the_terminal(text):
    shown = on_terminal([*saying(text), record(conversation="another call")])
    assert [char for char in shown if unicodedata.category(char) == "Cc"] == ["\n"] * 4
    assert not set(shown) & set("\u202e\u2069\u2028")
