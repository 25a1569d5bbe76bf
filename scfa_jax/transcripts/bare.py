"""Hands the recordings that have no transcript to a transcriber."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from scfa_jax.errors import UserError
from scfa_jax.transcripts.recordings import CannotTranscribeError, Recordings, check_recording
from scfa_jax.transcripts.rttm import Diarisation, diarisation_of
from scfa_jax.transcripts.table import NoTurnsError, Table
from scfa_jax.transcripts.turns import audio_path

_log = logging.getLogger(__name__)

Transcribe = Callable[[Path, Diarisation | None], Table]
Tables = Iterator[tuple[Path, Table | UserError]]


def with_bare_recordings(tables: Tables, recordings: Recordings, transcribe: Transcribe) -> Tables:
    """Yields a folder's transcripts, and then those of the recordings that none of them uses."""
    transcripts, clips, unread = [], set[Path](), []
    for path, table in tables:
        transcripts.append(path)
        if isinstance(table, Table):
            clips.update(filter(None, (audio_path(path.parent, row) for row in table.rows)))
        elif not recordings.find(path):
            unread.append(path)
        yield path, table
    bare = list(recordings.others(transcripts, clips))
    if bare and unread:
        message = "%d recording(s) were not transcribed, as they may be the clips of %s."
        _log.warning(message, len(bare), unread[0])
    else:
        yield from read_bare(bare, transcribe)


def read_bare(calls: Sequence[Sequence[Path]], transcribe: Transcribe) -> Tables:
    """Yields each call's recording with its table or its error. One with no speech is skipped."""
    for done, (path, *rivals) in enumerate(calls):
        try:
            yield path, _read(path, rivals, transcribe)
        except NoTurnsError as error:
            _log.warning("Skipping a file: %s", error)
        except CannotTranscribeError as error:
            left = len(calls) - done - 1
            others = f" and {left:,} more recording(s)" * (left > 0)
            yield path, UserError(f"Cannot transcribe {path}{others}. {error}")
            return
        except UserError as error:
            yield path, error


def _read(path: Path, rivals: Iterable[Path], transcribe: Transcribe) -> Table:
    if names := " and ".join(rival.name for rival in rivals):
        raise UserError(f"{path} and {names} could each be this call's recording. Keep one.")
    check_recording(path)
    return transcribe(path, diarisation_of(path))
