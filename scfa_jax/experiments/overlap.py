"""Keeping what a source run was trained on out of the scores of a run that starts from it."""

import logging
from collections.abc import Iterator, Sequence

from scfa_jax.conversation import Conversation, turn_ranges, turns_in
from scfa_jax.data.dataset import Dataset
from scfa_jax.errors import UserError
from scfa_jax.experiments.warm_start import Source
from scfa_jax.run.folder import SCORED_SPLITS
from scfa_jax.settings import Settings
from scfa_jax.storage.cache import digest

log = logging.getLogger(__name__)

DISTINCT_WORDS = 12  # Two conversations with fewer words may say the same by chance.


def content_keys(dataset: Dataset) -> set[str]:
    """Checksums by which the dataset's conversations can be recognised in another corpus."""
    return set[str]().union(*_keys(dataset))


def leave_out_trained(
    datasets: dict[str, Dataset], source: Source, settings: Settings, emotions: Sequence[str]
) -> list[str]:
    """Takes the source's training conversations out of the scored splits. Returns their ids."""
    if not (trained_on := set(source.spec.trained_on)):
        log.warning(
            "%s is older than version 0.4, and does not record what it was trained on. "
            "Keep those conversations out of validation and test yourself.",
            source.run.place,
        )
    left_out = []
    for split in filter(datasets.__contains__, SCORED_SPLITS):
        dataset = datasets[split]
        seen, fresh = _partition(split, dataset, trained_on)
        if seen:
            features = {name: f.for_turns(turns_in(fresh)) for name, f in dataset.features.items()}
            datasets[split] = Dataset(fresh, features, settings, emotions)
            left_out += [each.id for each in seen]
    return left_out


def _partition(
    split: str, dataset: Dataset, trained_on: set[str]
) -> tuple[list[Conversation], list[Conversation]]:
    """The conversations that have one of these keys, and the others."""
    seen, fresh = list[Conversation](), list[Conversation]()
    for each, keys in zip(dataset.conversations, _keys(dataset), strict=True):
        (fresh if keys.isdisjoint(trained_on) else seen).append(each)
    if not any(turn.emotion for each in fresh for turn in each.turns):
        raise UserError(
            f"The run in train.start_from was trained on every labelled {split} conversation, so "
            f"a score on them would mean nothing. Put new ones in {split}, with a `split` column."
        )
    if seen:
        counts = f"{len(seen):,} of {len(dataset.conversations):,} {split} conversations"
        log.warning("%s are left out, because train.start_from was trained on them", counts)
    return seen, fresh


def _keys(dataset: Dataset) -> Iterator[set[str]]:
    """For each conversation, a key for its words and one for its sound. Labels play no part."""
    ranges = turn_ranges(dataset.conversations)
    for conversation, turns in zip(dataset.conversations, ranges, strict=True):
        words = [word for turn in conversation.turns for word in turn.text.casefold().split()]
        sources = (each.source_of(i) for each in dataset.features.values() for i in turns)
        # A clip's last value is its file's checksum, which is empty if the file is missing.
        sound = [source for source in sources if source and source[-1]]
        said = [words, conversation.id if len(words) < DISTINCT_WORDS else ""] if words else []
        yield {digest(*values) for values in (said, sound) if values}
