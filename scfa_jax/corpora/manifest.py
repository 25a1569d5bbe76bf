"""The user's own conversations as a corpus to train on."""

import collections
import logging
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from scfa_jax.conversation import Conversation, Corpus
from scfa_jax.corpora.default_splits import choose_splits, warn_of_leaks
from scfa_jax.corpora.splitting import Splits, complete_splits, is_labelled
from scfa_jax.errors import UserError
from scfa_jax.transcripts.arrangement import IF_ONE_CONVERSATION
from scfa_jax.transcripts.columns import manifest_columns
from scfa_jax.transcripts.reading import Transcript, all_or_error, read_transcripts

_log = logging.getLogger(__name__)

_SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev", "development"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_PLACEHOLDERS = {"na", "n/a", "#n/a", "nan", "null", "-", "?"}
_LONGEST_UNNAMED = 1_000  # Rows. A longer table with no conversation column is taken for a corpus.


def read_manifest(
    path: Path,
    *,
    split_seed: int,
    group: str = "",
    columns: str = "",
    split_by: str = "speaker",
    as_written: bool = False,
) -> Corpus:
    """Reads a file or folder as a corpus. `group` is a column to fold its conversations by.

    The other options are the settings of the same names in `DataSettings`.
    """
    headings = manifest_columns(columns, group)
    files = dict(all_or_error(path, read_transcripts(path, None, headings, as_written)))
    conversations = [each for file in files.values() for each in file.conversations]
    if not any(map(is_labelled, conversations)):
        raise UserError(
            f"{path} has no labels to train on. Fill in a table's `emotion` column, or give JSON "
            "segments an `emotion` key. A column of another name goes in --config.data.columns."
        )
    unsplit = [file for file, read in files.items() if "split" not in read.table.columns]
    is_free = path in files or as_written or headings.named.get("split") == ""
    names = {} if is_free else _splits_by_name(unsplit, len(files))
    if not (as_written or "conversation" in headings.named):
        _refuse_corpus_tables(files, names)
    if names or len(unsplit) < len(files):
        given, needed = _given_splits(files, names), ["validation"]
    else:
        given, needed = {"train": conversations}, ["validation", "test"]
    if split_by == "id":
        splits = complete_splits(given, path, split_seed, needed)
    else:
        splits = choose_splits(given, path, split_seed, needed, by_speaker=split_by == "speaker")
    if len(given) > 1 or split_by == "id":
        warn_of_leaks(path, splits)
    return Corpus(emotions=_emotions(path, splits), splits=splits)


def _splits_by_name(files: Collection[Path], total: int) -> dict[Path, str]:
    """The splits that names such as dev.csv or meld_test.csv give, in a folder of `total` files."""
    names = {}
    for file in files:
        found = {_SPLIT_NAMES.get(word) for word in re.findall("[a-z]+", file.stem.lower())}
        if len(splits := list(filter(None, found))) == 1:
            names[file] = splits[0]
    held = [file for file, split in names.items() if split != "train"]
    # A call may be named test_drive.srt, so a longer name counts only beside another split's.
    is_meant = len(set(names.values())) > 1 or any(f.stem.lower() in _SPLIT_NAMES for f in held)
    if not (is_meant or len(names) == len(files) < total):
        return {}
    if unnamed := [file for file in files if file not in names]:
        raise UserError(
            f"{held[0]} is named for a split, but {unnamed[0].name} is not. Put train, dev or test "
            "in every file's name. If the names are not splits, add --config.data.columns=split=."
        )
    for file, split in names.items():
        _log.info("%s is in the %s split, by its name.", file, split)
    return names


def _refuse_corpus_tables(files: Mapping[Path, Transcript], names: Mapping[Path, str]) -> None:
    """Refuses a table that is plainly a whole corpus, but would be read as one conversation."""
    sizes = collections.Counter(names.values())
    for file, (table, conversations, _) in files.items():
        is_whole_split = file in names and sizes[names[file]] == 1
        is_table = "conversation" not in table.columns and not table.is_one_call
        if is_table and (is_whole_split or len(table.rows) > _LONGEST_UNNAMED):
            raise UserError(
                f"{file} has no `conversation` column, so its {len(conversations[0].turns):,} "
                "turns would be one conversation. Say which columns make a conversation, as in "
                "--config.data.columns=conversation=Season+Episode+Scene. These were not read: "
                f"{', '.join(table.ignored) or 'none'}. {IF_ONE_CONVERSATION}"
            )


def _given_splits(
    files: Mapping[Path, Transcript], names: Mapping[Path, str]
) -> dict[str, list[Conversation]]:
    splits = collections.defaultdict(list)
    for file, transcript in files.items():
        for conversation in transcript.conversations:
            origins: dict[str, str] = {}
            for row in transcript.rows[conversation.id]:
                written = row.cells.get("split", names.get(file, ""))
                if (split := _SPLIT_NAMES.get(written.lower(), "")) == "":
                    raise UserError(
                        f"{row.origin}: the split is {written!r}. Write train, validation or test "
                        "on every row, or remove the column to have the splits chosen for you."
                    )
                origins.setdefault(split, row.origin)
                if (earlier := next(iter(origins))) != split:
                    raise UserError(
                        f"{row.origin}: conversation {conversation.id!r} is in {split} here, but "
                        f"in {earlier} at {origins[earlier]}. Keep each conversation in one split, "
                        "and give different conversations different ids."
                    )
            splits[split].append(conversation)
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
