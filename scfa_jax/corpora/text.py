"""Files to bytes, text and lines."""

import io
import re
from pathlib import Path

from scfa_jax.corpora import limits
from scfa_jax.errors import UserError

# Windows-1252 punctuation that was once read as Latin-1 lives on as control characters, as in
# MELD's archive.
_REPAIRS = {chr(code): bytes([code]).decode("cp1252", "ignore") for code in range(0x80, 0xA0)}
_REPAIRS |= {"\xa0": " ", "\ufeff": "", "\u200b": "", "\x1a": ""}  # Odd spaces; DOS's end of file.
_DAMAGED = re.compile(f"[{''.join(_REPAIRS)}]")


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limits.MAX_BYTES + 1)  # A pipe has no size to ask for.
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    limits.check_bytes(path, len(data))
    return data


def read_text(path: Path) -> str:
    """A UTF-8, UTF-16 or Windows-1252 file, with every kind of line end as "\\n"."""
    from bs4.dammit import UnicodeDammit  # Slow to import.

    data = read_bytes(path)
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text:
        raise UserError(
            f"{path} is not plain text, or is UTF-16 with no byte-order mark. "
            'Save it as UTF-8 text (in a spreadsheet, "CSV UTF-8" or .xlsx). '
            "If it is a recording, give its transcript instead."
        )
    return repaired(text)


def read_lines(path: Path) -> list[str]:
    text = read_text(path)
    limits.check_rows(path, text.count("\n"), "lines")
    return io.StringIO(text).readlines()


def repaired(text: str) -> str:
    text = _DAMAGED.sub(lambda match: _REPAIRS[match[0]], text)
    return text.replace("\r\n", "\n").replace("\r", "\n")
