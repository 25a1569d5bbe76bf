"""Times as people write them, to seconds."""

import re
from collections.abc import Iterable

_CLOCK = re.compile(r"(?:(\d{1,4}):(?=[0-5]?\d:))?(\d{1,4}):([0-5]?\d(?:[.,]\d+)?)")
_UNIT = re.compile(r"(?<!\s)\s*(s|secs?|seconds?)$", re.IGNORECASE)
_PLAIN = re.compile(r"\+?(\d{1,9}\.?\d*|\.\d+)([eE][-+]?0?\d)?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([ ,.'\u2019\u202f])\d{3}(?!\1)([.,]\d+)?")
_DOUBTFUL = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")  # A decimal, or thousands.


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that a file's numbers of seconds use beyond doubt."""
    numbers = (_UNIT.sub("", cell) for cell in cells if ":" not in cell)
    certain = (number for number in numbers if not _DOUBTFUL.fullmatch(number))
    return {mark for number in certain for mark in re.findall(r"([.,])\d+$", number)}


def parse_seconds(cell: str, marks: set[str]) -> float:
    """Reads seconds, M:SS or H:MM:SS. `marks` are the file's. A ValueError says what to write."""
    if clock := _CLOCK.fullmatch(cell):
        hours, minutes, seconds = (float(part.replace(",", ".")) for part in clock.groups("0"))
        return round(3600 * hours + 60 * minutes + seconds, 9)  # As if written in seconds.
    number = _UNIT.sub("", cell)
    if _DOUBTFUL.fullmatch(number):
        whole, mark, rest = number[:-4], number[-4], number[-3:]
        if mark not in (marks or {"."}):
            raise ValueError(
                f"could be {whole}{rest} seconds or just over {whole}. "
                "Use one decimal mark, best a point, and no mark between thousands"
            )
    elif grouped := _GROUPED.fullmatch(number):
        number = number.replace(grouped[1], "")
    number = number.replace(",", ".")
    if not _PLAIN.fullmatch(number):
        raise ValueError("is not a time. Write seconds (83.5) or H:MM:SS.mmm (0:01:23.500)")
    return float(number)
