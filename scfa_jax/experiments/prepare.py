"""From a corpus to datasets, and to what the training split fixes about the model's inputs."""

import collections
import logging
from collections.abc import Mapping, Sequence
from typing import Any

from scfa_jax.conversation import Conversation, Corpus, Turn
from scfa_jax.corpora import read_corpus
from scfa_jax.data.audio_faults import refuse_missing, report_faults
from scfa_jax.data.dataset import Dataset
from scfa_jax.data.plan import enlarge, training_capacity
from scfa_jax.errors import UserError
from scfa_jax.features.vectors import load_vectors
from scfa_jax.features.words import UNKNOWN, Vocabulary, split_words
from scfa_jax.run.folder import Inputs
from scfa_jax.settings import Settings, TextSettings

log = logging.getLogger(__name__)


def load_corpus(settings: Settings, root: str) -> Corpus:
    data = settings.data
    return read_corpus(
        data.corpus,
        root,
        with_audio=settings.audio.enabled,
        split_seed=data.split_seed,
        classes=data.classes,
        relabel=data.relabel,
    )


def prepare(settings: Settings) -> tuple[dict[str, Dataset], Inputs]:
    corpus = load_corpus(settings, settings.data.root)
    _check_trainable(corpus, settings)
    vocabulary, constants = _choose_words(_turns(corpus.splits["train"]), settings.text)
    datasets = make_datasets(corpus.splits, settings, corpus.emotions, vocabulary)
    if store := datasets["train"].store:
        constants["audio"] = dict(zip(("mean", "scale"), store.statistics(), strict=True))
    capacity = training_capacity(datasets["train"], settings.train)
    for dataset in datasets.values():
        capacity = enlarge(capacity, dataset)
    fingerprints = {split: dataset.fingerprint() for split, dataset in datasets.items()}
    inputs = Inputs(list(corpus.emotions), vocabulary, capacity._asdict(), fingerprints, constants)
    return datasets, inputs


def make_datasets(
    splits: Mapping[str, Sequence[Conversation]],
    settings: Settings,
    emotions: Sequence[str],
    vocabulary: Sequence[str],
) -> dict[str, Dataset]:
    for name, conversations in splits.items():
        sizes = f"{len(_turns(conversations)):,} utterances in {len(conversations):,} conversations"
        log.info("%s: %s", name, sizes)
    if settings.audio.enabled:
        refuse_missing([turn for split in splits.values() for turn in _turns(split)])
    words = Vocabulary(vocabulary)
    datasets = {name: Dataset(split, settings, emotions, words) for name, split in splits.items()}
    if settings.audio.enabled:
        report_faults(list(datasets.values()), settings.audio.max_seconds)
    return datasets


def _turns(conversations: Sequence[Conversation]) -> list[Turn]:
    return [turn for conversation in conversations for turn in conversation.turns]


def _check_trainable(corpus: Corpus, settings: Settings) -> None:
    place = settings.data.root or settings.data.corpus
    for split in ("train", "validation"):
        if not any(turn.emotion for turn in _turns(corpus.splits.get(split, ()))):
            raise UserError(f"{place} has no labelled turn in its {split} split. Add some.")
    turns = _turns(corpus.splits["train"])
    if settings.audio.enabled and not any(turn.audio for turn in turns):
        raise UserError(
            f"No training turn of {place} has audio. Add it, or use the text_only variant."
        )
    if settings.text.enabled and not any(turn.text.strip() for turn in turns):
        raise UserError(
            f"No training turn of {place} has text. Add it, or use the audio_only variant."
        )


def _choose_words(
    turns: Sequence[Turn], settings: TextSettings
) -> tuple[list[str], dict[str, Any]]:
    """The vocabulary, and its vectors unless they are to be learned."""
    if not settings.enabled:
        return [], {}
    counts = collections.Counter(word for turn in turns for word in split_words(turn.text))
    if settings.vectors.lower() == "none":
        # Words seen once stay unknown, which trains the vector that new words will get.
        return [UNKNOWN, *(word for word, count in counts.items() if count > 1)], {}
    vocabulary, vectors = load_vectors(settings.vectors, counts, settings.common_words)
    known = sum(counts[word] for word in vocabulary) / counts.total()
    if known < 0.5:
        log.warning("Most training words have no vector. Is text.vectors for this language?")
    log.info("Word vectors cover %.1f%% of the training text", 100 * known)
    return vocabulary, {"text": {"vectors": vectors}}
