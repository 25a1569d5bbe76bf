"""Keeping what a source run was trained on out of the scores of a run that starts from it."""

import logging
from collections.abc import Collection, Iterator, Sequence

from scfa_jax.cache import digest
from scfa_jax.conversation import Conversation
from scfa_jax.data.dataset import Dataset
from scfa_jax.errors import UserError
from scfa_jax.experiments.warm_start import Source
from scfa_jax.features.clips import clip_of
from scfa_jax.features.frontend import Frontend
from scfa_jax.run.folder import SCORED_SPLITS
from scfa_jax.settings import Settings

log = logging.getLogger(__name__)

DISTINCT_WORDS = 12  # Two conversations with fewer words may say the same by chance.


def content_keys(dataset: Dataset) -> set[str]:
    """Checksums by which the dataset's conversations can be recognised in another corpus."""
    return {key for each in dataset.conversations for key in _keys(each, dataset)}


def leave_out_trained(
    datasets: dict[str, Dataset], source: Source, settings: Settings, emotions: Sequence[str]
) -> list[str]:
    """Takes the source's training conversations out of the scored splits. Returns their ids."""
    if not (trained_on := set(source.inputs.trained_on)):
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
            frontend = Frontend(dataset.reader, dataset.ears)
            datasets[split] = Dataset(fresh, settings, emotions, frontend, store=dataset.store)
            left_out += [each.id for each in seen]
    return left_out


def _partition(
    split: str, dataset: Dataset, trained_on: Collection[str]
) -> tuple[list[Conversation], list[Conversation]]:
    """The conversations that have one of these keys, and the others."""
    seen, fresh = list[Conversation](), list[Conversation]()
    for each in dataset.conversations:
        (seen if any(key in trained_on for key in _keys(each, dataset)) else fresh).append(each)
    if not any(turn.emotion for each in fresh for turn in each.turns):
        raise UserError(
            f"The run in train.start_from was trained on every labelled {split} conversation, so "
            f"a score on them would mean nothing. Put new ones in {split}, with a `split` column."
        )
    if seen:
        counts = f"{len(seen):,} of {len(dataset.conversations):,} {split} conversations"
        log.warning("%s are left out, because train.start_from was trained on them", counts)
    return seen, fresh


def _keys(conversation: Conversation, dataset: Dataset) -> Iterator[str]:
    """One for its words and one for its sound. Labels may change, so they play no part."""
    words = [word for turn in conversation.turns for word in turn.text.casefold().split()]
    if words:
        yield digest(words, conversation.id if len(words) < DISTINCT_WORDS else "")
    clips = (clip for clip in map(clip_of, conversation.turns) if clip in dataset.notes)
    heard = [(dataset.notes[c].checksum, c.channel, c.start, c.end) for c in clips if c]
    if any(checksum for checksum, *_ in heard):
        yield digest(heard)
