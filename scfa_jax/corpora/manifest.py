"""The user's own conversations, from a file or a folder: to label, or to train on."""

import collections
import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from scfa_jax.conversation import Conversation, Corpus, Turn
from scfa_jax.corpora.folders import read_folder
from scfa_jax.corpora.formats import column_named, read_transcript, warn_of_unread_columns
from scfa_jax.corpora.recordings import Recordings, with_recording
from scfa_jax.corpora.splitting import Splits, complete_splits, is_labelled
from scfa_jax.corpora.turns import conversation_ids, make_turns, warn_of_doubtful_speakers
from scfa_jax.errors import UserError

_log = logging.getLogger(__name__)

_SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev", "development"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_PLACEHOLDERS = {"na", "n/a", "#n/a", "nan", "null", "-", "?"}


class _Entry(NamedTuple):
    conversation: str
    turn: Turn
    split: str | None  # As written. None: its file has no such column.
    group: str


def read_conversations(path: Path, audio: Path | None = None) -> tuple[Conversation, ...]:
    """Every conversation in a file or folder, in order of first appearance. Labels are optional.

    `audio` is a whole recording, which the turns' times cut.
    """
    return _conversations(list(_entries(path, audio)))


def read_manifest(path: Path, *, split_seed: int, group: str = "") -> Corpus:
    """`group` is a column whose values the conversations keep, to fold by."""
    entries = list(_entries(path, None, group))
    conversations = _conversations(entries)
    if not any(map(is_labelled, conversations)):
        raise UserError(
            f"{path} has no labels to train on. Fill in a table's `emotion` column, or give JSON "
            "segments an `emotion` key."
        )
    if any(entry.split is not None for entry in entries):
        splits = complete_splits(_given_splits(entries, conversations), path, split_seed)
    else:
        if any(each.id.partition("/")[0].lower() in _SPLIT_NAMES for each in conversations):
            _log.warning("%s: names do not set the splits. For that, add a `split` column.", path)
        splits = complete_splits({"train": conversations}, path, split_seed, ("validation", "test"))
    return Corpus(emotions=_emotions(path, splits), splits=splits)


def _entries(path: Path, audio: Path | None, group: str = "") -> Iterator[_Entry]:
    is_folder = os.path.isdir(path)  # Unlike Path's, this never raises.  # noqa: PTH112
    if is_folder and audio:
        raise UserError(
            f"{path} is a folder, but --audio names the recording of one transcript. Leave it "
            "out, and put each recording beside its transcript, under the same name."
        )
    recordings = Recordings(path if is_folder else path.parent)
    count = 0
    tables = read_folder(path, group) if is_folder else [(path, read_transcript(path, group))]
    for file, table in tables:
        warn_of_unread_columns(file, table)
        ids = conversation_ids(file, table.rows)
        if is_folder:  # Each file may number its conversations from 1.
            stem = file.stem
            ids = [id_ if id_ == stem else f"{stem}/{id_}" for id_ in ids]
        column = group if group in table.columns else column_named(group)
        turns = make_turns(file, table.rows, first_row=count)
        turns = with_recording(turns, audio) if audio else recordings.pair(file, turns)
        for id_, turn, row in zip(ids, turns, table.rows, strict=True):
            yield _Entry(id_, turn, row.cells.get("split"), row.cells.get(column, ""))
        count += len(turns)


def _conversations(entries: Sequence[_Entry]) -> tuple[Conversation, ...]:
    turns, groups = collections.defaultdict(list), collections.defaultdict(set)
    for entry in entries:
        turns[entry.conversation].append(entry.turn)
        groups[entry.conversation].add(entry.group.casefold())
    for spoken in turns.values():
        warn_of_doubtful_speakers(spoken)
    return tuple(
        Conversation(id_, tuple(spoken), frozenset(groups[id_])) for id_, spoken in turns.items()
    )


def _given_splits(
    entries: Sequence[_Entry], conversations: Sequence[Conversation]
) -> dict[str, list[Conversation]]:
    first_seen: dict[str, tuple[str, str]] = {}
    for id_, turn, written, _ in entries:
        split = _SPLIT_NAMES.get((written or "").lower())
        if split is None:
            raise UserError(
                f"{turn.origin}: the split is {written or ''!r}. Write train, validation or "
                "test on every row, or remove the column to have the conversations split for you."
            )
        earlier, origin = first_seen.setdefault(id_, (split, turn.origin))
        if split != earlier:
            raise UserError(
                f"{turn.origin}: conversation {id_!r} is in {split} here, but in {earlier} at "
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
