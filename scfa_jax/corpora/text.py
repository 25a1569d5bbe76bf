"""Text files to lines."""

import io
from pathlib import Path

from bs4.dammit import UnicodeDammit

from scfa_jax.errors import UserError

# Windows-1252 punctuation that was once read as Latin-1 lives on as control characters, as in
# MELD's archive.
_REPAIRS = {code: bytes([code]).decode("cp1252", "ignore") for code in range(0x80, 0xA0)}
_REPAIRS |= {0xA0: " ", 0xFEFF: "", 0x200B: "", 0x1A: ""}  # Odd spaces; DOS's end of file.


def read_lines(path: Path) -> list[str]:
    """The lines of a UTF-8, UTF-16 or Windows-1252 file, with every kind of line end as "\\n"."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text:
        raise UserError(
            f"{path} is not plain text, or is UTF-16 with no byte-order mark. "
            'Save it as UTF-8 text (in a spreadsheet, "CSV UTF-8").'
        )
    return io.StringIO(text.translate(_REPAIRS), newline=None).readlines()
