"""The user's own conversations, from a file or a folder."""

import dataclasses
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from scfa_jax.conversation import CLOCKS, Conversation
from scfa_jax.errors import UserError
from scfa_jax.transcripts.arrangement import in_spoken_order, rows_by_conversation
from scfa_jax.transcripts.bare import Transcribe, read_bare, with_bare_recordings
from scfa_jax.transcripts.columns import Columns, is_transcribed, manifest_columns
from scfa_jax.transcripts.folders import read_folder
from scfa_jax.transcripts.formats import read_transcript, warn_of_unread_columns
from scfa_jax.transcripts.limits import check_rows
from scfa_jax.transcripts.recordings import Recordings, is_recording, with_recording
from scfa_jax.transcripts.rttm import with_speakers
from scfa_jax.transcripts.table import Row, Table
from scfa_jax.transcripts.turns import make_turns, warn_of_doubtful_speakers


class Transcript(NamedTuple):
    table: Table
    conversations: tuple[Conversation, ...]
    rows: dict[str, list[Row]]  # By conversation id.


def read_conversations(
    path: Path, audio: Path | None = None, *, columns: str = ""
) -> tuple[Conversation, ...]:
    """Every conversation in a file or folder, in order of first appearance. Labels are optional."""
    files = all_or_error(path, read_transcripts(path, audio, manifest_columns(columns)))
    return tuple(each for _, transcript in files for each in transcript.conversations)


def conversations_by_file(
    path: Path,
    audio: Path | None = None,
    *,
    columns: str = "",
    clock: str | None = None,
    transcribe: Transcribe | None = None,
) -> Iterator[tuple[Path, tuple[Conversation, ...] | UserError]]:
    """Yields each file's conversations, or its error. An error of the whole folder is raised.

    `audio` is a whole recording, which the turns' times cut. `columns` names a table's columns,
    as in "text=Line,conversation=Season+Scene". `clock` replaces that of every turn that we did
    not time ourselves. `transcribe` reads the recordings that have no transcript.
    """
    if clock not in (None, *CLOCKS):
        raise UserError(f"The clock is {clock!r}. Give {' or '.join(CLOCKS)}.")
    changes: dict[str, Any] = {"clock": clock}

    def on_clock(conversation: Conversation) -> Conversation:
        turns = tuple(dataclasses.replace(turn, **changes) for turn in conversation.turns)
        return dataclasses.replace(conversation, turns=turns)

    for file, read in read_transcripts(path, audio, manifest_columns(columns), False, transcribe):
        if isinstance(read, UserError):
            yield file, read
        elif clock and not is_transcribed(read.table.headings):
            yield file, tuple(map(on_clock, read.conversations))
        else:
            yield file, read.conversations


def all_or_error(
    path: Path, files: Iterable[tuple[Path, Transcript | UserError]]
) -> Iterator[tuple[Path, Transcript]]:
    """Raises the first file's error, or an error once there are too many rows to keep."""
    count = 0
    for file, read in files:
        if isinstance(read, UserError):
            raise read
        count += len(read.table.rows)
        check_rows(path, count, "rows")
        yield file, read


def read_transcripts(
    path: Path,
    audio: Path | None,
    columns: Columns,
    as_written: bool = False,
    transcribe: Transcribe | None = None,
) -> Iterator[tuple[Path, Transcript | UserError]]:
    is_folder = path.is_dir()
    if is_folder and audio:
        raise UserError(
            f"{path} is a folder, but --audio names the recording of one transcript. Leave it "
            "out, and put each recording beside its transcript, under the same name."
        )
    if not is_folder and is_recording(path) and (audio or not transcribe):
        advice = "Leave out --audio." if transcribe else "Give its transcript, with labels."
        raise UserError(f"{path} is a recording. {advice}")
    recordings = Recordings(path if is_folder else path.parent)

    def assemble(file: Path, table: Table, first_row: int) -> Transcript:
        numbers = rows_by_conversation(file, table, as_written or "conversation" in columns.named)
        warn_of_unread_columns(file, table)
        turns = make_turns(file, table, first_row, as_written)
        if is_recording(file):  # A saved transcript's own `audio` has been checked against it.
            turns = with_recording([dataclasses.replace(t, audio=None) for t in turns], file)
        else:
            turns = with_recording(turns, audio) if audio else recordings.pair(file, turns)
        if not as_written:
            turns = with_speakers(turns, note_absence=is_transcribed(table.headings))
            numbers = in_spoken_order(file, numbers, table.rows, turns)
        conversations, rows = [], {}
        for id_, members in numbers.items():
            # Each file of a folder may number its conversations from 1.
            name = f"{file.stem}/{id_}" if is_folder and id_ != file.stem else id_
            rows[name] = [table.rows[number] for number in members]
            groups = frozenset(row.cells.get("group", "").casefold() for row in rows[name])
            conversations.append(Conversation(name, tuple(turns[n] for n in members), groups))
            warn_of_doubtful_speakers(conversations[-1].turns)
        return Transcript(table, tuple(conversations), rows)

    count = 0
    if is_folder:
        has_calls = bool(transcribe and any(recordings.others((), ())))
        tables = read_folder(recordings, columns, as_written, may_be_empty=has_calls)
        tables = with_bare_recordings(tables, recordings, transcribe) if transcribe else tables
    elif transcribe and is_recording(path):
        tables = read_bare([[path]], transcribe)
    else:
        tables = _alone(path, columns)
    for file, table in tables:
        try:
            read = table if isinstance(table, UserError) else assemble(file, table, count)
        except UserError as error:
            read = error
        count += 0 if isinstance(read, UserError) else len(read.table.rows)
        yield file, read


def _alone(path: Path, columns: Columns) -> Iterator[tuple[Path, Table | UserError]]:
    try:
        yield path, read_transcript(path, columns)
    except UserError as error:
        yield path, error
