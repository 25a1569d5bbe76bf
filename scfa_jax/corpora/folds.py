"""Cross-validation: a whole corpus into parts, each of which is the test split in its turn."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from scfa_jax.conversation import Conversation, Corpus
from scfa_jax.corpora.kinship import Link, content_links, linked, speakers_of
from scfa_jax.corpora.splitting import complete_splits, is_labelled, ranked_by_id
from scfa_jax.errors import UserError
from scfa_jax.settings import DataSettings


def held_out_parts(corpus: Corpus, data: DataSettings) -> list[set[str]]:
    """Each fold's test conversations, by id."""
    links = _links(corpus.conversations, data)
    if data.fold_by:
        return _by_group(corpus.conversations, data.fold_by, links)
    groups = ranked_by_id(linked(corpus.conversations, links), "fold", data.split_seed)
    if len(groups) < data.folds:
        raise UserError(
            f"{len(groups)} different labelled conversation(s) cannot fill {data.folds} folds."
        )
    return [
        {each.id for group in groups[fold :: data.folds] for each in group}
        for fold in range(data.folds)
    ]


def fold_of(corpus: Corpus, data: DataSettings) -> Corpus:
    """The corpus's own splits are dissolved. A tenth of what is left to train on validates."""
    parts = held_out_parts(corpus, data)
    if data.fold >= len(parts):
        raise UserError(f"data.fold is {data.fold}, but the folds count 0 to {len(parts) - 1}.")
    given = {
        "train": [each for each in corpus.conversations if each.id not in parts[data.fold]],
        "test": [each for each in corpus.conversations if each.id in parts[data.fold]],
    }
    links = _links(given["train"], data)
    splits = complete_splits(given, Path(f"Fold {data.fold}"), data.split_seed, links=links)
    return dataclasses.replace(corpus, splits=splits)


def _links(conversations: Sequence[Conversation], data: DataSettings) -> list[Link]:
    # The other corpora name no audio under text_only, and a sweep's variants need the same folds.
    with_audio = data.corpus == "manifest"
    return [] if data.split_by == "id" else content_links(conversations, with_audio)


def _by_group(
    conversations: Sequence[Conversation], column: str, links: Sequence[Link]
) -> list[set[str]]:
    """Groups that meet in a conversation become one, so that none is on both sides of a fold."""
    names = {
        each.id: speakers_of(each)
        if column == "speaker"
        else {g.casefold() for g in each.groups if g}
        for each in conversations
    }
    if not any(names.values()):
        raise UserError(f"The corpus has no {column} to fold by. Check the column's name.")
    if lacking := [each for each in conversations if not names[each.id]]:
        raise UserError(
            f"{lacking[0].turns[0].origin}: this conversation has no {column} to fold by."
        )
    shared = [(name, id_) for id_ in names for name in names[id_]]
    groups = linked(conversations, [*links, *shared])
    groups.sort(key=lambda group: min(min(names[each.id]) for each in group))
    folds = [{each.id for each in group} for group in groups if any(map(is_labelled, group))]
    if len(folds) < 2:
        raise UserError(
            f"Every labelled conversation is linked to the others by a shared {column}, clip or "
            "transcript, so none can be held out. Fold by another column, or use --folds."
        )
    return folds
