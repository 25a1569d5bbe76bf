"""From a corpus to datasets, and to what the training split fixes about the model's inputs."""

import logging
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from scfa_jax.conversation import SPLITS, Conversation, Corpus, turns_in
from scfa_jax.corpora import read_corpus
from scfa_jax.corpora.folds import fold_of
from scfa_jax.data.audio_faults import refuse_missing, report_faults
from scfa_jax.data.dataset import Dataset
from scfa_jax.data.modalities import check_modalities
from scfa_jax.data.store import Store
from scfa_jax.experiments.overlap import content_keys, leave_out_trained
from scfa_jax.experiments.text_start import choose_text_start
from scfa_jax.experiments.warm_start import carry_weights, load_source
from scfa_jax.features.clips import clip_of
from scfa_jax.features.frontend import Frontend, make_frontend
from scfa_jax.features.whisper_states import WhisperEars
from scfa_jax.run.folder import Inputs
from scfa_jax.settings import Settings

log = logging.getLogger(__name__)


def load_corpus(settings: Settings, root: str) -> Corpus:
    corpus = whole_corpus(settings, root)
    return fold_of(corpus, settings.data) if settings.data.is_folded else corpus


def whole_corpus(settings: Settings, root: str) -> Corpus:
    data = settings.data
    return read_corpus(
        data.corpus,
        root,
        with_audio=settings.audio.enabled,
        split_seed=data.split_seed,
        classes=data.classes,
        relabel=data.relabel,
        fold_by=data.fold_by,
        columns=data.columns,
        split_by=data.split_by,
        as_written=data.as_written,
    )


class Prepared(NamedTuple):
    datasets: dict[str, Dataset]
    inputs: Inputs
    frontend: Frontend
    weights: dict[str, Any]  # Trained ones, to start from.


def prepare(settings: Settings, wanted: Collection[str] = SPLITS) -> Prepared:
    corpus = load_corpus(settings, settings.data.root)
    check_modalities("train", turns_in(corpus.splits["train"]), settings, need_all=True)
    source = load_source(settings) if settings.train.start_from else None
    text = choose_text_start(corpus, settings, source)
    hears_already = source if source and "audio" in source.modalities else None
    whisper = str(hears_already.run.whisper) if hears_already else settings.audio.encoder
    frontend = make_frontend(settings, text.vocabulary, text.tokenizer, whisper)
    splits = {name: split for name, split in corpus.splits.items() if name in wanted}
    pool = corpus.conversations if settings.data.is_folded else ()
    datasets = make_datasets(
        splits, settings, corpus.emotions, frontend, training="train", pool=pool
    )
    left_out = leave_out_trained(datasets, source, settings, corpus.emotions) if source else []
    inherited = source.inputs.trained_on if source else []
    constants = {"text": text.constants} if text.constants else {}
    encoders = {"text": text.checksum} if text.checksum else {}
    if hears_already:
        constants["audio"] = hears_already.inputs.constants["audio"]
    elif store := datasets["train"].store:
        mean, scale = store.statistics(datasets["train"].notes)
        constants["audio"] = {"mean": mean, "scale": scale}
    if isinstance(frontend.ears, WhisperEars):
        encoders["audio"] = frontend.ears.checksum
    weights = carry_weights(source, settings, corpus.emotions) if source else {"params": {}}
    if text.params:
        weights["params"]["text"] = text.params
    inputs = Inputs(
        emotions=list(corpus.emotions),
        vocabulary=list(text.vocabulary),
        tokenizer=text.tokenizer,
        bert=text.bert._asdict() if text.bert else None,
        encoders=encoders,
        started_from=source.checksum() if source else "",
        trained_on=sorted({*content_keys(datasets["train"]), *inherited}),
        left_out=left_out,
        window_turns=_scoring_window(datasets["train"], settings),
        fingerprints={split: dataset.fingerprint() for split, dataset in datasets.items()},
        constants=constants,
    )
    return Prepared(datasets, inputs, frontend, weights)


def _scoring_window(training: Dataset, settings: Settings) -> int:
    """The most turns to score together. Relative positions carry over from crops to the whole."""
    if settings.model.positions == "absolute":
        return max(len(window.seen) for window in training.windows)
    return max(len(conversation.turns) for conversation in training.conversations)


def make_datasets(
    splits: Mapping[str, Sequence[Conversation]],
    settings: Settings,
    emotions: Sequence[str],
    frontend: Frontend,
    *,
    training: str | None = None,
    pool: Sequence[Conversation] = (),
) -> dict[str, Dataset]:
    """`training` names the split, if any, that will be trained on.

    The features of a `pool` of conversations are extracted together, for every fold to share.
    """
    for name, conversations in splits.items():
        sizes = (
            f"{len(turns_in(conversations)):,} utterances in {len(conversations):,} conversations"
        )
        log.info("%s: %s", name, sizes)
        check_modalities(name, turns_in(conversations), settings)
        frontend.check(turns_in(conversations))
    if settings.audio.enabled:
        refuse_missing([turn for split in splits.values() for turn in turns_in(split)])
    store = None
    if frontend.ears and (clips := sorted(filter(None, map(clip_of, turns_in(pool))), key=repr)):
        store = Store(clips, frontend.ears, settings.data.prepared, training=True)
    datasets = {
        name: Dataset(split, settings, emotions, frontend, training=name == training, store=store)
        for name, split in splits.items()
    }
    if settings.audio.enabled:
        report_faults(list(datasets.values()), settings.audio.max_seconds)
    return datasets
