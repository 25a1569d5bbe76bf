"""A recording's transcript as a CSV file to correct and read back. None is ever replaced."""

import logging
import os
from pathlib import Path

from scfa_jax.errors import UserError
from scfa_jax.reports.spreadsheet import csv_lines
from scfa_jax.storage.atomic import atomic_write
from scfa_jax.storage.permissions import closed_bits, restrict
from scfa_jax.transcripts.columns import SAVED_COLUMNS, manifest_columns
from scfa_jax.transcripts.formats import read_transcript
from scfa_jax.transcripts.recordings import CannotTranscribeError
from scfa_jax.transcripts.table import Table
from scfa_jax.transcripts.turns import audio_path

_log = logging.getLogger(__name__)


def saved_path(folder: Path, recording: Path) -> Path:
    return folder / f"{recording.stem}.csv"


def prepare_folder(folder: Path) -> None:
    """Refuses a folder that cannot take a transcript, before the time to make one is spent."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        cause = None if os.access(folder, os.W_OK) else "it is read-only"
    except OSError as error:
        cause = error.strerror
    if cause:
        raise CannotTranscribeError(
            f"Cannot save transcripts in {folder}: {cause}. Choose another folder."
        )


def save_transcript(path: Path, recording: Path, table: Table) -> None:
    # A relative path still holds when the transcripts and the recordings move together.
    audio = os.path.relpath(recording.parent.resolve() / recording.name, path.parent.resolve())
    cells = ({**row.cells, "audio": audio} for row in table.rows)
    rows = ([each[name] for name in SAVED_COLUMNS] for each in cells)
    with atomic_write(path) as file:
        restrict(Path(file.name), closed_bits([recording]))
        file.write("".join(csv_lines(SAVED_COLUMNS, rows)).encode(errors="replace"))
        if os.path.lexists(path):
            raise UserError(f"{path} appeared while {recording} was transcribed, and is kept.")


def read_saved(path: Path, recording: Path) -> Table:
    """Refuses the transcript of another recording that has the same name."""
    table = read_transcript(path, manifest_columns(""))
    for row in table.rows:
        named = audio_path(path.parent, row)
        if named and os.path.realpath(named) != os.path.realpath(recording):
            raise UserError(
                f"{row.origin}: this is a transcript of {row.cells['audio']}, not of {recording}. "
                "Choose another folder for the transcripts. If the recording has moved, correct "
                "the `audio` column or remove it."
            )
    if recording.stat().st_mtime > path.stat().st_mtime:
        _log.warning("%s is newer than %s. Delete that to transcribe it again.", recording, path)
    _log.info("%s: its saved transcript is %s.", recording, path)
    return table
