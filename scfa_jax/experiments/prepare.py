"""From a corpus to datasets, and to what the training split fixes about the model."""

import dataclasses
import logging
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from scfa_jax.conversation import SPLITS, Conversation, Corpus, turns_in
from scfa_jax.corpora import read_corpus
from scfa_jax.corpora.folds import fold_of, held_out_parts
from scfa_jax.data.dataset import Dataset
from scfa_jax.data.plan import Capacity, training_capacity
from scfa_jax.encoders.base import Encoder
from scfa_jax.encoders.inputs import check_inputs
from scfa_jax.experiments.overlap import content_keys, leave_out_trained
from scfa_jax.experiments.warm_start import carry_weights, load_source
from scfa_jax.parts import Parts
from scfa_jax.runtime import hosts
from scfa_jax.settings import Settings
from scfa_jax.spec import ModelSpec
from scfa_jax.storage.cache import digest
from scfa_jax.transcripts.feature_files import feature_attacher

log = logging.getLogger(__name__)

Encoders = Mapping[str, Encoder]


class Prepared(NamedTuple):
    datasets: dict[str, Dataset]
    spec: ModelSpec
    weights: dict[str, Any]  # Pretrained ones, to start from.
    capacity: Capacity


def whole_corpus(settings: Settings, encoders: Encoders) -> Corpus:
    return read_corpus(settings.data, with_audio=any(e.needs_clips for e in encoders.values()))


def load_corpus(settings: Settings, encoders: Encoders) -> Corpus:
    """The corpus in the run's own splits, with any precomputed features on its turns."""
    corpus, attach = whole_corpus(settings, encoders), feature_attacher(settings.feature_files)
    corpus = fold_of(corpus, settings.data) if settings.data.is_folded else corpus
    splits = {name: tuple(attach(name, split)) for name, split in corpus.splits.items()}
    return dataclasses.replace(corpus, splits=splits)


def prepare(parts: Parts, wanted: Collection[str] = SPLITS, *, estimate: bool = False) -> Prepared:
    """Fits the encoders, or loads them from the run to start from, and extracts the features.

    With `estimate`, features that are slow to extract only get their sizes.
    """
    settings, encoders = parts.settings, parts.encoders
    corpus = load_corpus(settings, encoders)
    check_inputs("train", turns_in(corpus.splits["train"]), encoders, need_all=True)
    source = load_source(settings) if settings.train.start_from else None
    fresh = {name: e for name, e in encoders.items() if not (source and name in source.modalities)}
    for name, encoder in encoders.items():
        if source and name not in fresh:
            encoder.load(source.spec.encoders[name], source.run.inputs)
        else:
            encoder.fit(corpus)
    splits = {name: split for name, split in corpus.splits.items() if name in wanted}
    pool = corpus.conversations if settings.data.is_folded else ()
    datasets = make_datasets(
        splits, settings, corpus.emotions, encoders, training=True, pool=pool, estimate=estimate
    )
    left_out = leave_out_trained(datasets, source, settings, corpus.emotions) if source else []
    weights = carry_weights(source, settings, corpus.emotions) if source else {"params": {}}
    for name, encoder in fresh.items():
        encoder.fit_features(datasets["train"].features[name])
        weights["params"] |= {name: encoder.initial_params} if encoder.initial_params else {}
    inherited = source.spec.trained_on if source else []
    spec = ModelSpec(
        emotions=list(corpus.emotions),
        encoders={name: encoder.state for name, encoder in encoders.items()},
        code=parts.code.checksums,
        started_from=source.checksum() if source else "",
        trained_on=sorted({*content_keys(datasets["train"]), *inherited}),
        left_out=left_out,
        window_turns=_scoring_window(datasets["train"], settings),
        fingerprints={split: fingerprint(each, encoders) for split, each in datasets.items()},
    )
    return Prepared(datasets, spec, weights, _capacity(parts, corpus, datasets["train"]))


def _capacity(parts: Parts, corpus: Corpus, training: Dataset) -> Capacity:
    """Folds take their sizes from the whole corpus, so that they share their compiled step."""
    settings, share = parts.settings, 1.0
    if settings.data.is_folded:
        every = sorted(corpus.conversations, key=lambda each: each.id)
        features = {name: f.for_turns(turns_in(every)) for name, f in training.features.items()}
        training = Dataset(every, features, settings)
        share = 0.9 * (1 - 1 / len(held_out_parts(corpus, settings.data)))
    recurrent = getattr(parts.conversation, "is_recurrent", False)
    return training_capacity(
        training, settings, len(hosts.all_devices()), recurrent=recurrent, share=share
    )


def make_datasets(
    splits: Mapping[str, Sequence[Conversation]],
    settings: Settings,
    emotions: Sequence[str],
    encoders: Encoders,
    *,
    training: bool = False,
    pool: Sequence[Conversation] = (),
    estimate: bool = False,
) -> dict[str, Dataset]:
    """Checks each split and extracts its features. `Encoder.corpus_features` has the options."""
    turns = {name: turns_in(conversations) for name, conversations in splits.items()}
    for name, conversations in splits.items():
        sizes = f"{len(turns[name]):,} utterances in {len(conversations):,} conversations"
        log.info("%s: %s", name, sizes)
        check_inputs(name, turns[name], encoders)
    pooled = turns_in(sorted(pool, key=lambda each: each.id))  # In the same order for every fold.
    features = {
        modality: encoder.corpus_features(turns, training=training, pool=pooled, estimate=estimate)
        for modality, encoder in encoders.items()
    }
    return {
        name: Dataset(split, {m: features[m][name] for m in encoders}, settings, emotions)
        for name, split in splits.items()
    }


def fingerprint(dataset: Dataset, encoders: Encoders) -> dict[str, str]:
    """Checksums that change with what the model is given, and not with where the files lie."""
    parts = {
        "conversations": [len(conversation.turns) for conversation in dataset.conversations],
        "speakers": dataset.speakers.tolist(),
        "labels": [turn.emotion for turn in dataset.turns],
        **{name: each.fingerprint(dataset.features[name]) for name, each in encoders.items()},
    }
    return {name: digest(values) for name, values in parts.items()}


def _scoring_window(training: Dataset, settings: Settings) -> int:
    """The most turns to score together. Relative positions carry over from crops to the whole."""
    if settings.model.positions == "absolute":
        return max(len(window.seen) for window in training.training_windows)
    return max(len(conversation.turns) for conversation in training.conversations)
