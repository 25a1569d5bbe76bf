"""Files to bytes, text and lines."""

import io
import logging
import re
from pathlib import Path

from scfa_jax.errors import UserError
from scfa_jax.transcripts import limits

_log = logging.getLogger(__name__)

_SAVE = 'Save the file as UTF-8 text (in a spreadsheet, "CSV UTF-8" or .xlsx).'
# Windows-1252 punctuation that was once read as Latin-1 lives on as control characters, as in
# MELD's archive.
_REPAIRS = {chr(code): bytes([code]).decode("cp1252", "ignore") for code in range(0x80, 0xA0)}
_REPAIRS |= {"\xa0": " ", "\ufeff": "", "\u200b": "", "\x1a": ""}  # Odd spaces; DOS's end of file.
_ENCODINGS = (
    "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32",
    "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256",
    "cp932", "gb18030", "cp949", "big5",
)  # fmt: skip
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
    """Reads Unicode or a Windows code page, with every kind of line end as "\\n"."""
    import chardet  # Slow to import.

    data = read_bytes(path)
    found = chardet.detect(data, max_bytes=limits.MAX_BYTES, include_encodings=_ENCODINGS)
    encoding = found["encoding"] or "utf-8"  # A few control characters make text look binary.
    not_text = UserError(
        f"{path} is not plain text, or is damaged. {_SAVE} "
        "If it is a recording, give it its format's extension, such as .wav."
    )
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        raise not_text from error
    if "\0" in text:
        raise not_text
    if not encoding.lower().startswith(("ascii", "utf")):
        _refuse_mixed_encodings(path, data)
        _log.info("%s is read as %s. If its letters look wrong, save it as UTF-8.", path, encoding)
    return repaired(text)


def _refuse_mixed_encodings(path: Path, data: bytes) -> None:
    """Refuses UTF-8 with a stray byte, which would pass for a code page and be garbled."""
    text = data.decode(errors="replace")
    stray = text.count("\ufffd")
    if 0 < stray <= len(text) - len(text.encode("ascii", "ignore")) - stray:
        line = text.count("\n", 0, text.index("\ufffd")) + 1
        raise UserError(
            f"{path}:{line}: this line has a character that is not UTF-8, though others in the "
            f"file are. Type it again. {_SAVE}"
        )


def read_lines(path: Path) -> list[str]:
    text = read_text(path)
    limits.check_rows(path, text.count("\n"), "lines")
    return io.StringIO(text).readlines()


def repaired(text: str) -> str:
    text = _DAMAGED.sub(lambda match: _REPAIRS[match[0]], text)
    return text.replace("\r\n", "\n").replace("\r", "\n")
