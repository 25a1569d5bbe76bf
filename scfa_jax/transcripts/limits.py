"""The most that is read, so that a wrong file is refused before it fills the memory."""

from pathlib import Path

from scfa_jax.errors import UserError

MAX_BYTES = 256 << 20  # Of a file, and of a workbook once unpacked.
MAX_ROWS = 2_000_000  # Of a file or a folder.
MAX_TURNS = 200_000  # Of a conversation.


def check_bytes(name: object, count: int) -> None:
    if count > MAX_BYTES:
        raise UserError(
            f"{name} is over the limit of {MAX_BYTES >> 20} MB for a transcript. "
            "Divide it into several files; a recording goes with --audio."
        )


def check_rows(path: Path, count: int, unit: str) -> None:
    if count > MAX_ROWS:
        raise UserError(f"{path} is over the limit of {MAX_ROWS:,} {unit}. Read it in parts.")


def check_turns(path: Path, conversation: str, count: int) -> None:
    if count > MAX_TURNS:
        raise UserError(
            f"{path}: conversation {conversation!r} has {count:,} turns, over the limit of "
            f"{MAX_TURNS:,}. Divide it with a `conversation` column, or into several files."
        )
