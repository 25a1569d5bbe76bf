"""Chooses the transcripts in a folder: one for each call."""

import collections
import logging
from collections.abc import Iterator, Mapping
from pathlib import Path

from scfa_jax.errors import UserError
from scfa_jax.transcripts.columns import Columns, is_prediction
from scfa_jax.transcripts.formats import READERS, read_transcript
from scfa_jax.transcripts.recordings import Recordings
from scfa_jax.transcripts.table import NoTurnsError, Table

_log = logging.getLogger(__name__)


def read_folder(
    recordings: Recordings, columns: Columns, as_written: bool, may_be_empty: bool
) -> Iterator[tuple[Path, Table | UserError]]:
    """Reads the transcripts beside `recordings` one call at a time, in order of name."""
    outputs, is_empty = [], True
    for paths in _calls(recordings, as_written):
        tables = {}
        for path in paths:
            try:
                tables[path] = read_transcript(path, columns)
            except NoTurnsError as error:
                _log.warning("Skipping a file: %s", error)
            except UserError as error:
                is_empty = False
                yield path, error
        for versions in _versions(tables):
            best = _richest(versions)
            if all(is_prediction(table.headings) for table in versions.values()):
                outputs.append(best)
            else:
                is_empty = False
                yield best, tables[best]
    if is_empty and not (outputs or may_be_empty):
        raise UserError(
            f"{recordings.folder} holds no transcripts ({', '.join(READERS)}). Subfolders are not "
            "searched. If it has only recordings, `scfa predict --transcripts` transcribes them."
        )
    for path in outputs:
        if is_empty:
            yield path, read_transcript(path, columns)
        else:  # Predictions saved among their own transcripts would repeat every turn.
            _log.warning("Skipping %s, which holds predictions. To read it, name it alone.", path)


def _calls(recordings: Recordings, as_written: bool) -> Iterator[list[Path]]:
    """The files that may be transcripts of each call, in the order of READERS."""
    folder, calls = recordings.folder, collections.defaultdict(list)
    try:
        for path in sorted(folder.iterdir(), key=lambda path: path.stem):
            is_hidden = path.name.startswith((".", "~$"))  # Office locks a file with `~$NAME`.
            if path.suffix.lower() in READERS and not is_hidden and not path.is_dir():
                calls[path.stem if as_written else recordings.call_name(path)].append(path)
    except OSError as error:
        raise UserError(f"Cannot list {folder}: {error.strerror}. Check its access.") from error
    order = list(READERS)
    for paths in calls.values():
        yield sorted(paths, key=lambda p: (order.index(p.suffix.lower()), len(p.name), p.name))


def _versions(tables: Mapping[Path, Table]) -> list[dict[Path, Table]]:
    """Keeps manifests such as calls.en.csv and calls.de.csv apart, since each holds many calls."""
    manifests = {path.stem for path, table in tables.items() if not table.is_one_call}
    versions = collections.defaultdict[str, dict[Path, Table]](dict)
    for path, table in tables.items():
        versions[path.stem if len(manifests) > 1 else ""][path] = table
    return [versions[name] for name in sorted(versions)]


def _richest(tables: Mapping[Path, Table]) -> Path:
    def richness(table: Table) -> tuple[bool, ...]:
        labels, *others = (
            any(row.cells.get(column) for row in table.rows)
            for column in ("emotion", "text", "speaker", "start")
        )
        return labels, not is_prediction(table.headings), *others

    best = max(tables, key=lambda path: richness(tables[path]))
    if others := [path.name for path in tables if path != best]:
        # Different names may still be different calls, so the user should see this.
        level = logging.WARNING if len({path.stem for path in tables}) > 1 else logging.INFO
        _log.log(level, "%s is read in place of %s, as the same call.", best, ", ".join(others))
    return best
