"""Whole conversations to training, validation and test splits."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from scfa_jax.cache import digest
from scfa_jax.conversation import SPLITS, Conversation
from scfa_jax.errors import UserError

_log = logging.getLogger(__name__)

Splits = dict[str, tuple[Conversation, ...]]


def is_labelled(conversation: Conversation) -> bool:
    return any(turn.emotion for turn in conversation.turns)


def complete_splits(
    given: Mapping[str, Sequence[Conversation]],
    source: Path,
    seed: int,
    needed: Sequence[str] = ("validation",),
) -> Splits:
    """Fills each `needed` split that is empty with a tenth of train, and drops other empty ones."""
    splits = {name: tuple(given.get(name, ())) for name in SPLITS}
    lacking = [name for name in needed if not splits[name]]
    # Ranked by a hash of the id, so that neither row order nor a library's version matters.
    ids = [each.id for each in splits["train"] if is_labelled(each)]
    ids.sort(key=lambda id_: digest(seed, id_))
    if len(ids) <= len(lacking):
        raise UserError(
            f"{source} has {len(ids)} labelled conversation(s) to train on, and needs at least "
            f"{len(lacking) + 1}: one for each of {', '.join(['train', *lacking])}. Add more data; "
            "in a manifest, tell conversations apart with a `conversation` column."
        )
    size = max(1, round(len(ids) / 10))
    for index, name in enumerate(lacking):
        held = set(ids[index * size : (index + 1) * size])
        splits[name] = tuple(each for each in splits["train"] if each.id in held)
        splits["train"] = tuple(each for each in splits["train"] if each.id not in held)
        _log.info("%s: %d conversation(s) held out for %s.", source, size, name)
    return {name: conversations for name, conversations in splits.items() if conversations}


def count_turns(splits: Splits, *names: str) -> int:
    return sum(len(each.turns) for name in names for each in splits.get(name, ()))


def warn_if_partial(source: Path, found: Mapping[str, int], official: Mapping[str, int]) -> None:
    differences = [
        f"{found[name]:,} {name} instead of {count:,}"
        for name, count in official.items()
        if found[name] != count
    ]
    if differences:
        _log.warning(
            "The counts in %s are not the official ones (%s). "
            "Scores will not be comparable with published ones.",
            source,
            "; ".join(differences),
        )
