"""Whole conversations to training, validation and test splits."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from scfa_jax.conversation import SPLITS, Conversation
from scfa_jax.corpora.kinship import Group, Link, linked
from scfa_jax.errors import UserError
from scfa_jax.storage.cache import digest

_log = logging.getLogger(__name__)

Splits = dict[str, tuple[Conversation, ...]]


def is_labelled(conversation: Conversation) -> bool:
    return any(turn.emotion for turn in conversation.turns)


def complete_splits(
    given: Mapping[str, Sequence[Conversation]],
    source: Path,
    seed: int,
    needed: Sequence[str] = ("validation",),
    links: Iterable[Link] = (),
) -> Splits:
    """Fills each `needed` split that is empty with a tenth of train, chosen by their ids."""
    lacking = [name for name in needed if not given.get(name)]
    groups = linked(given.get("train", ()), links)
    check_enough(groups, source, lacking)
    groups = ranked_by_id(groups, seed)
    size = max(1, round(len(groups) / 10))
    held = {name: groups[index * size : (index + 1) * size] for index, name in enumerate(lacking)}
    for name, members in held.items():
        _log.info("%s: %d conversation(s) held out for %s.", source, sum(map(len, members)), name)
    return hold_out(given, held)


def ranked_by_id(groups: Iterable[Group], *seed: object) -> list[Group]:
    """Shuffles the labelled groups by a hash, so that no row order or library's version matters."""
    labelled = (group for group in groups if any(map(is_labelled, group)))
    return sorted(labelled, key=lambda group: digest(*seed, min(each.id for each in group)))


def check_enough(groups: Iterable[Group], source: Path, lacking: Sequence[str]) -> None:
    if (count := sum(any(map(is_labelled, group)) for group in groups)) <= len(lacking):
        raise UserError(
            f"{source} has {count} labelled conversation(s) to train on, and needs at least "
            f"{len(lacking) + 1}: one for each of {', '.join(['train', *lacking])}. Those that "
            "have the same words or share a clip count as one. Add more data; in a manifest, tell "
            "conversations apart with a `conversation` column, or give the splits yourself."
        )


def hold_out(
    given: Mapping[str, Sequence[Conversation]], held: Mapping[str, Sequence[Group]]
) -> Splits:
    """Moves the `held` groups from train to their splits, and drops the splits that are empty."""
    moves = {each.id: name for name, groups in held.items() for group in groups for each in group}
    splits: dict[str, list[Conversation]] = {name: [] for name in SPLITS}
    for name, conversations in given.items():
        for each in conversations:
            splits[moves.get(each.id, name)].append(each)
    return {name: tuple(members) for name, members in splits.items() if members}


def count_turns(splits: Splits, *names: str) -> int:
    return sum(len(each.turns) for name in names for each in splits.get(name, ()))


def warn_if_partial(source: Path, found: Mapping[str, int], official: Mapping[str, int]) -> str:
    """Also returns the differences, in words."""
    differences = "; ".join(
        f"{found[name]:,} {name} instead of {count:,}"
        for name, count in official.items()
        if found[name] != count
    )
    if differences:
        _log.warning(
            "The counts in %s are not the official ones (%s). "
            "Scores will not be comparable with published ones.",
            source,
            differences,
        )
    return differences
