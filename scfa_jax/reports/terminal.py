"""Predictions as an aligned table for a terminal."""

from collections.abc import Sequence

from rich.cells import cell_len

from scfa_jax.reports.records import Record
from scfa_jax.reports.wording import clock, percent, printable

_WIDEST = 28  # In cells. One long name would otherwise push every turn's text off the screen.
_NUMBERS = {"turn", "start", "confidence"}


def table(records: Sequence[Record]) -> str:
    """A line a turn. The text comes last and whole; columns with nothing to say are left out."""
    if not records:
        return ""
    rows = [_cells(record) for record in records]
    names = [name for name in rows[0] if any(row[name] for row in rows)]
    if len({record["conversation"] for record in records}) == 1:
        names = [name for name in names if name != "conversation"]
    columns = [_aligned(name, [name, *(row[name] for row in rows)]) for name in names]
    return "".join("  ".join(line).rstrip(" ") + "\n" for line in zip(*columns, strict=True))


def _cells(record: Record) -> dict[str, str]:
    cells = {
        "conversation": record["conversation"],
        "turn": str(record["turn"]),
        "start": clock(record["start"]) if "start" in record else "",
        "speaker": record["speaker"],
        "emotion": record["emotion"],
        "confidence": percent(record["confidence"]),
        "label": record.get("label", ""),
        "notes": ", ".join(record.get("notes", ())).replace("_", " "),
        "text": record["text"],
    }
    return {name: printable(cell) for name, cell in cells.items()}


def _aligned(name: str, cells: list[str]) -> list[str]:
    if name == "text":
        return cells
    cells = [_shortened(cell) for cell in cells]
    width = max(map(cell_len, cells))
    justify = str.rjust if name in _NUMBERS else str.ljust
    return [justify(cell, width + len(cell) - cell_len(cell)) for cell in cells]


def _shortened(cell: str) -> str:
    """Cuts out the middle, because names that start alike often differ at the end."""
    kept = _WIDEST // 2
    short = cell
    while cell_len(short) > _WIDEST:
        kept -= 1
        short = f"{cell[:kept]}…{cell[-kept:]}"
    return short
