"""From a corpus to datasets, and to what the training split fixes about the model's inputs."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from scfa_jax.conversation import Conversation, Corpus, Turn
from scfa_jax.corpora import read_corpus
from scfa_jax.data.audio_faults import refuse_missing, report_faults
from scfa_jax.data.dataset import Dataset
from scfa_jax.data.plan import enlarge, training_capacity
from scfa_jax.errors import UserError
from scfa_jax.experiments.text_start import choose_text_start
from scfa_jax.features.frontend import Frontend, make_frontend
from scfa_jax.features.whisper_states import WhisperEars
from scfa_jax.run.folder import Inputs
from scfa_jax.settings import Settings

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


class Prepared(NamedTuple):
    datasets: dict[str, Dataset]
    inputs: Inputs
    params: dict[str, Any]  # Pretrained ones, to start from.


def prepare(settings: Settings) -> Prepared:
    corpus = load_corpus(settings, settings.data.root)
    for name, split in corpus.splits.items():
        check_modalities(name, split, settings, need_all=name == "train")
    text = choose_text_start(_turns(corpus.splits["train"]), settings)
    frontend = make_frontend(settings, text.vocabulary, text.tokenizer, settings.audio.encoder)
    datasets = make_datasets(corpus.splits, settings, corpus.emotions, frontend, training="train")
    constants = {"text": text.constants} if text.constants else {}
    encoders = {"text": text.checksum} if text.checksum else {}
    if store := datasets["train"].store:
        constants["audio"] = dict(zip(("mean", "scale"), store.statistics(), strict=True))
    if isinstance(frontend.ears, WhisperEars):
        encoders["audio"] = frontend.ears.checksum
    capacity = training_capacity(datasets["train"], settings)
    for dataset in datasets.values():
        capacity = enlarge(capacity, dataset)
    inputs = Inputs(
        emotions=list(corpus.emotions),
        vocabulary=list(text.vocabulary),
        tokenizer=text.tokenizer,
        bert=text.bert._asdict() if text.bert else None,
        encoders=encoders,
        capacity=capacity._asdict(),
        fingerprints={split: dataset.fingerprint() for split, dataset in datasets.items()},
        constants=constants,
    )
    return Prepared(datasets, inputs, {"text": text.params} if text.params else {})


def make_datasets(
    splits: Mapping[str, Sequence[Conversation]],
    settings: Settings,
    emotions: Sequence[str],
    frontend: Frontend,
    *,
    training: str | None = None,
) -> dict[str, Dataset]:
    """`training` names the split, if any, that will be trained on."""
    for name, conversations in splits.items():
        sizes = f"{len(_turns(conversations)):,} utterances in {len(conversations):,} conversations"
        log.info("%s: %s", name, sizes)
    if settings.audio.enabled:
        refuse_missing([turn for split in splits.values() for turn in _turns(split)])
    datasets = {
        name: Dataset(split, settings.data, emotions, frontend, training=name == training)
        for name, split in splits.items()
    }
    if settings.audio.enabled:
        report_faults(list(datasets.values()), settings.audio.max_seconds)
    return datasets


def _turns(conversations: Sequence[Conversation]) -> list[Turn]:
    return [turn for conversation in conversations for turn in conversation.turns]


def check_modalities(
    name: str, conversations: Sequence[Conversation], settings: Settings, *, need_all: bool = False
) -> None:
    """Without this, a missing column would give scores at chance and no sign of the cause."""
    turns, found = _turns(conversations), {}
    if settings.text.enabled:
        found["text"] = any(turn.text.strip() for turn in turns)
    if settings.audio.enabled:
        found["audio"] = any(turn.audio for turn in turns)
    for modality, other in (("text", "audio"), ("audio", "text")):
        if found.get(modality, True):
            continue
        fault = f"No turn of {name} has {modality} (it starts at {turns[0].origin})"
        if need_all or not found.get(other):
            raise UserError(f"{fault}. Fill in that column, or train the {other}_only variant.")
        log.warning("%s; it is judged by its %s alone", fault, other)
