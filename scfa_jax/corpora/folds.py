"""Cross-validation: a whole corpus into parts, each of which is the test split in its turn."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from scfa_jax.cache import digest
from scfa_jax.conversation import Conversation, Corpus
from scfa_jax.corpora.splitting import complete_splits, is_labelled
from scfa_jax.errors import UserError
from scfa_jax.settings import DataSettings


def held_out_parts(corpus: Corpus, data: DataSettings) -> list[set[str]]:
    """Each fold's test conversations, by id."""
    if data.fold_by:
        return _by_group(corpus.conversations, data.fold_by)
    # Ranked by a hash of the id, so that neither row order nor a library's version matters.
    ids = [each.id for each in corpus.conversations if is_labelled(each)]
    ids.sort(key=lambda id_: digest("fold", data.split_seed, id_))
    if len(ids) < data.folds:
        raise UserError(f"{len(ids)} labelled conversation(s) cannot fill {data.folds} folds.")
    return [set(ids[fold :: data.folds]) for fold in range(data.folds)]


def fold_of(corpus: Corpus, data: DataSettings) -> Corpus:
    """The corpus's own splits are dissolved. A tenth of what is left to train on validates."""
    parts = held_out_parts(corpus, data)
    if data.fold >= len(parts):
        raise UserError(f"data.fold is {data.fold}, but the folds count 0 to {len(parts) - 1}.")
    given = {
        "train": [each for each in corpus.conversations if each.id not in parts[data.fold]],
        "test": [each for each in corpus.conversations if each.id in parts[data.fold]],
    }
    splits = complete_splits(given, Path(f"Fold {data.fold}"), data.split_seed)
    return dataclasses.replace(corpus, splits=splits)


def _by_group(conversations: Sequence[Conversation], column: str) -> list[set[str]]:
    """Groups that meet in a conversation become one, so that none is on both sides of a fold."""
    from scipy.cluster.hierarchy import DisjointSet

    def names_in(each: Conversation) -> list[str]:
        given = {turn.speaker for turn in each.turns} if column == "speaker" else each.groups
        return sorted({name.casefold() for name in given if name})

    if not any(map(names_in, conversations)):
        raise UserError(f"The corpus has no {column} to fold by. Check the column's name.")
    groups, first = DisjointSet(), {}
    for each in conversations:
        if not (names := names_in(each)):
            raise UserError(
                f"{each.turns[0].origin}: this conversation has no {column} to fold by."
            )
        first[each.id] = names[0]
        for name in names:
            groups.add(name)
            groups.merge(names[0], name)
    parts: dict[str, set[str]] = {}
    for id_, name in first.items():
        parts.setdefault(groups[name], set()).add(id_)
    labelled = {each.id for each in conversations if is_labelled(each)}
    roots = sorted(parts, key=lambda root: min(groups.subset(root)))
    if len(folds := [parts[root] for root in roots if parts[root] & labelled]) < 2:
        raise UserError(
            f"Every labelled conversation is linked to the others by a shared {column}, so none "
            "can be held out. Fold by another column, or use --folds."
        )
    return folds
