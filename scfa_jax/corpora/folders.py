"""Chooses the transcripts in a folder: one for each name."""

import collections
import logging
from collections.abc import Sequence
from pathlib import Path

from scfa_jax.corpora.formats import READERS, is_prediction, read_transcript
from scfa_jax.corpora.limits import check_rows
from scfa_jax.corpora.table import NoTurnsError, Table
from scfa_jax.errors import UserError

_log = logging.getLogger(__name__)


def read_folder(folder: Path, group: str) -> list[tuple[Path, Table]]:
    """In order of name. Subfolders are not searched."""
    chosen: list[tuple[Path, Table]] = []
    outputs: list[tuple[Path, Table]] = []
    count = 0
    for paths in _namesakes(folder):
        if not (tables := _read_each(paths, group)):
            continue
        best = max(tables, key=lambda path: _richness(tables[path]))
        if others := [path.name for path in tables if path != best]:
            _log.info("%s is read in place of %s.", best, ", ".join(others))
        is_output = all(map(is_prediction, tables.values()))
        (outputs if is_output else chosen).append((best, tables[best]))
        count += len(tables[best].rows)
        check_rows(folder, count, "rows")
    if not chosen and not outputs:
        raise UserError(
            f"{folder} holds no transcripts ({', '.join(READERS)}). Subfolders are not searched. "
            "If it has only recordings, transcribe them first, for instance with WhisperX."
        )
    # Predictions saved among their own transcripts would repeat every turn.
    for path, _ in outputs if chosen else ():
        _log.warning("Skipping %s, which holds predictions. To read it, name it alone.", path)
    return chosen or outputs


def _namesakes(folder: Path) -> list[list[Path]]:
    """The files that may be transcripts, by name, and within a name in the order of READERS."""
    groups = collections.defaultdict(list)
    try:
        for path in sorted(folder.iterdir()):
            is_hidden = path.name.startswith((".", "~$"))  # Office locks a file with `~$NAME`.
            if path.suffix.lower() in READERS and not is_hidden and not path.is_dir():
                groups[path.stem].append(path)
    except OSError as error:
        raise UserError(f"Cannot list {folder}: {error.strerror}. Check its access.") from error
    order = list(READERS)
    return [
        sorted(groups[name], key=lambda path: order.index(path.suffix.lower()))
        for name in sorted(groups)
    ]


def _read_each(paths: Sequence[Path], group: str) -> dict[Path, Table]:
    tables = {}
    for path in paths:
        try:
            tables[path] = read_transcript(path, group)
        except NoTurnsError as error:
            _log.warning("Skipping a file: %s", error)
    return tables


def _richness(table: Table) -> tuple[bool, ...]:
    def has(column: str) -> bool:
        return any(row.cells.get(column) for row in table.rows)

    return has("emotion"), not is_prediction(table), has("text"), has("speaker"), has("start")
