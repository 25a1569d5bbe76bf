"""The user's own conversations as a corpus to train on."""

import collections
import logging
from collections.abc import Sequence
from pathlib import Path

from scfa_jax.conversation import Conversation, Corpus
from scfa_jax.corpora.columns import manifest_columns
from scfa_jax.corpora.splitting import Splits, complete_splits, is_labelled
from scfa_jax.corpora.transcripts import all_or_error, read_transcripts
from scfa_jax.errors import UserError

_log = logging.getLogger(__name__)

_SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev", "development"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_PLACEHOLDERS = {"na", "n/a", "#n/a", "nan", "null", "-", "?"}


def read_manifest(path: Path, *, split_seed: int, group: str = "") -> Corpus:
    """`group` is a column whose values the conversations keep, to fold by."""
    files = dict(all_or_error(path, read_transcripts(path, None, manifest_columns("", group))))
    conversations = [each for file in files.values() for each in file.conversations]
    entries = [
        (id_, row.origin, row.cells.get("split"))
        for file in files.values()
        for id_, rows in file.rows.items()
        for row in rows
    ]
    if not any(map(is_labelled, conversations)):
        raise UserError(
            f"{path} has no labels to train on. Fill in a table's `emotion` column, or give JSON "
            "segments an `emotion` key."
        )
    if any(split is not None for _, _, split in entries):
        splits = complete_splits(_given_splits(entries, conversations), path, split_seed)
    else:
        if any(each.id.partition("/")[0].lower() in _SPLIT_NAMES for each in conversations):
            _log.warning("%s: names do not set the splits. For that, add a `split` column.", path)
        splits = complete_splits({"train": conversations}, path, split_seed, ("validation", "test"))
    return Corpus(emotions=_emotions(path, splits), splits=splits)


def _given_splits(
    entries: Sequence[tuple[str, str, str | None]], conversations: Sequence[Conversation]
) -> dict[str, list[Conversation]]:
    first_seen: dict[str, tuple[str, str]] = {}
    for id_, place, written in entries:
        split = _SPLIT_NAMES.get((written or "").lower())
        if split is None:
            raise UserError(
                f"{place}: the split is {written or ''!r}. Write train, validation or "
                "test on every row, or remove the column to have the conversations split for you."
            )
        earlier, origin = first_seen.setdefault(id_, (split, place))
        if split != earlier:
            raise UserError(
                f"{place}: conversation {id_!r} is in {split} here, but in {earlier} at "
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
