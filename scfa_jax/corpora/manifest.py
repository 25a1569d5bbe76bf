"""The user's own corpus: a table with a row for each turn, in spoken order."""

import collections
import logging
import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from scfa_jax.conversation import Conversation, Corpus, Turn
from scfa_jax.corpora.splitting import Splits, complete_splits, is_labelled
from scfa_jax.corpora.table import Row, Table, read_table
from scfa_jax.corpora.times import decimal_marks, parse_seconds
from scfa_jax.errors import UserError

_log = logging.getLogger(__name__)

_COLUMNS = {
    "text": ("utterance", "transcript", "transcription", "sentence"),
    "speaker": ("speakerid", "speakername"),
    "conversation": ("conversationid", "convid", "dialogue", "dialogueid", "dialog", "dialogid"),
    "audio": ("audiopath", "audiofile", "audiofilepath", "wav", "wavpath", "path", "file"),
    "start": ("starttime", "starts", "startsec", "startseconds", "begin"),
    "end": ("endtime", "ends", "endsec", "endseconds", "stop"),
    "channel": (),
    "emotion": ("label", "emotionlabel"),
    "split": ("set", "subset", "partition"),
}
_SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev", "development"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_PLACEHOLDERS = {"na", "n/a", "#n/a", "nan", "null", "-", "?"}


def read_conversations(path: Path) -> tuple[Conversation, ...]:
    """Every conversation in the file, in order of first appearance. Labels are optional."""
    return _conversations(path, _read(path))


def read_manifest(path: Path, *, split_seed: int) -> Corpus:
    table = _read(path)
    conversations = _conversations(path, table)
    if not any(map(is_labelled, conversations)):
        raise UserError(f"{path} has no labels to train on. Fill in an `emotion` column.")
    if "split" in table.columns:
        splits = complete_splits(_given_splits(path, table.rows, conversations), path, split_seed)
    else:
        splits = complete_splits({"train": conversations}, path, split_seed, ("validation", "test"))
    return Corpus(emotions=_emotions(path, splits), splits=splits)


def _read(path: Path) -> Table:
    table = read_table(path, _COLUMNS)
    if not table.columns & {"text", "audio", "start"}:
        raise UserError(
            f"{path} has neither a `text` nor an `audio` column. Rename the one that holds the "
            f"words or the clips; these were not recognised: {', '.join(table.ignored) or 'none'}."
        )
    if table.ignored:
        _log.warning(
            "%s: ignoring the column(s) %s. The known ones are %s.",
            path,
            ", ".join(map(repr, table.ignored)),
            ", ".join(_COLUMNS),
        )
    return table


def _conversations(path: Path, table: Table) -> tuple[Conversation, ...]:
    marks = decimal_marks(row.cells.get(end, "") for row in table.rows for end in ("start", "end"))
    folder = path.absolute().parent
    turns = collections.defaultdict(list)
    for number, row in enumerate(table.rows):
        turns[_conversation_id(path, row)].append(_turn(row, number, folder, marks))
    for spoken in turns.values():
        _warn_of_similar_speakers(spoken)
    return tuple(Conversation(id_, tuple(spoken)) for id_, spoken in turns.items())


def _warn_of_similar_speakers(turns: Sequence[Turn]) -> None:
    spellings: dict[str, str] = {}
    for name, turn in {turn.speaker: turn for turn in turns}.items():
        first = spellings.setdefault("".join(name.casefold().split()).rstrip(".:"), name)
        if first != name:
            _log.warning(
                "%s: %r and %r are read as two speakers. If they are one, spell the name one way.",
                turn.origin,
                first,
                name,
            )


def _words(row: Row, column: str) -> str:
    return unicodedata.normalize("NFC", row.cells.get(column, ""))


def _conversation_id(path: Path, row: Row) -> str:
    if row.cells.get("conversation") == "":
        raise UserError(f"{row.origin}: the conversation is empty. Give its id on every row.")
    return _words(row, "conversation") or path.stem


def _turn(row: Row, number: int, folder: Path, marks: set[str]) -> Turn:
    start, end = _time(row, "start", marks), _time(row, "end", marks)
    if start is not None and end is not None and end < start:
        raise UserError(
            f"{row.origin}: the turn ends ({row.cells['end']}) before it starts "
            f"({row.cells['start']}). Give both as positions in the recording."
        )
    # Unlike Path's, this expanduser leaves a file named "~draft.wav" alone.
    audio = os.path.expanduser(row.cells.get("audio", "").replace("\\", "/"))  # noqa: PTH111
    return Turn(
        speaker=_words(row, "speaker"),
        text=_words(row, "text"),
        audio=folder / audio if audio else None,
        start=start,
        end=end,
        channel=_channel(row),
        emotion=" ".join(_words(row, "emotion").lower().split()) or None,
        origin=row.origin,
        row=number,
    )


def _time(row: Row, column: str, marks: set[str]) -> float | None:
    cell = row.cells.get(column)
    try:
        return parse_seconds(cell, marks) if cell else None
    except ValueError as error:
        raise UserError(f"{row.origin}: the {column} {cell!r} {error}.") from error


def _channel(row: Row) -> int | None:
    cell = row.cells.get("channel")
    if not cell:
        return None
    # pandas writes 1.0 in a column that has gaps.
    if number := re.fullmatch(r"(\d{1,3})([.,]0+)?", cell):
        return int(number[1])
    raise UserError(
        f"{row.origin}: the channel {cell!r} is not a whole number. "
        "Write 0 for left and 1 for right, or nothing to mix the channels down."
    )


def _given_splits(
    path: Path, rows: Sequence[Row], conversations: Sequence[Conversation]
) -> dict[str, list[Conversation]]:
    first_seen: dict[str, tuple[str, str]] = {}
    for row in rows:
        split = _SPLIT_NAMES.get(row.cells["split"].lower())
        if split is None:
            raise UserError(
                f"{row.origin}: the split is {row.cells['split']!r}. Write train, validation or "
                "test on every row, or remove the column to have the conversations split for you."
            )
        id_ = _conversation_id(path, row)
        earlier, origin = first_seen.setdefault(id_, (split, row.origin))
        if split != earlier:
            raise UserError(
                f"{row.origin}: conversation {id_!r} is in {split} here, but in {earlier} at "
                f"{origin}. Keep each conversation in one split, and give different conversations "
                "different ids in the `conversation` column."
            )
    splits = collections.defaultdict(list)
    for conversation in conversations:
        splits[first_seen[conversation.id][0]].append(conversation)
    for split, members in splits.items():
        if not any(map(is_labelled, members)):
            raise UserError(
                f"{members[0].turns[0].origin}: no {split} row has an emotion. "
                "Label some, or remove these rows."
            )
    return splits


def _emotions(path: Path, splits: Splits) -> tuple[str, ...]:
    first_seen: dict[str, tuple[str, str]] = {}
    for split, conversations in splits.items():  # Train comes first.
        for turn in (turn for each in conversations for turn in each.turns):
            if turn.emotion:
                first_seen.setdefault(turn.emotion, (split, turn.origin))
    if len(first_seen) < 2:
        raise UserError(f"{path} has only one emotion, {min(first_seen)!r}. Label at least two.")
    for emotion, (split, origin) in first_seen.items():
        if emotion in _PLACEHOLDERS:
            _log.warning(
                "%s: %r is read as an emotion. For no label, leave the cell empty.", origin, emotion
            )
        # It stays a class: leaving its turns out would flatter the scores.
        if split != "train":
            _log.warning(
                "%s: the emotion %r is in %s but not in train, so it cannot be learned and its "
                "turns will count as errors. Check its spelling.",
                origin,
                emotion,
                split,
            )
    return tuple(sorted(first_seen))
