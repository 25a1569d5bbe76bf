"""What the text encoder starts from: learned embeddings, word vectors, BERT or another run."""

import collections
import functools
import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

from flax import traverse_util

from scfa_jax.cache import checksum, digest
from scfa_jax.conversation import Corpus, turns_in
from scfa_jax.errors import UserError
from scfa_jax.experiments.warm_start import Source
from scfa_jax.features.subwords import Subwords
from scfa_jax.features.vectors import load_vectors
from scfa_jax.features.words import UNKNOWN, split_words
from scfa_jax.pretrained.bert import BertSizes, load_bert
from scfa_jax.pretrained.files import TOKENIZER, ModelFiles
from scfa_jax.run.folder import Inputs
from scfa_jax.settings import Settings, TextSettings

log = logging.getLogger(__name__)


class TextStart(NamedTuple):
    vocabulary: Sequence[str] = ()
    constants: dict[str, Any] | None = None
    params: dict[str, Any] | None = None
    tokenizer: str = ""
    bert: BertSizes | None = None
    checksum: str = ""


def choose_text_start(
    corpus: Corpus, settings: Settings, source: Source | None = None
) -> TextStart:
    if not settings.text.enabled:
        return TextStart()
    if source and "text" in source.modalities:
        return _from_run(source.inputs, settings.text)
    if settings.model.pretrained:
        return _from_bert(settings.text)
    return _from_words(corpus, settings.text)


def _from_run(inputs: Inputs, settings: TextSettings) -> TextStart:
    bert = BertSizes(**inputs.bert) if inputs.bert else None
    if bert:
        _check_window(bert, settings)
    return TextStart(inputs.vocabulary, inputs.constants.get("text"), None, inputs.tokenizer, bert)


def _check_window(sizes: BertSizes, settings: TextSettings) -> None:
    if settings.window_tokens > sizes.positions:
        raise UserError(
            f"{settings.encoder} reads at most {sizes.positions} tokens. "
            "Lower --config.text.window_tokens to that."
        )


def _from_words(corpus: Corpus, settings: TextSettings) -> TextStart:
    turns = turns_in(corpus.splits["train"])
    split = functools.partial(split_words, characters=settings.by_characters)
    counts = collections.Counter(word for turn in turns for word in split(turn.text))
    if settings.learns_embeddings:
        # Words seen once stay unknown, which trains the vector that new words will get.
        repeated = [word for word, count in counts.items() if count > 1]
        return TextStart([UNKNOWN, *(sorted(repeated) if settings.sort_vocabulary else repeated)])
    # The slow reading of the file serves every fold. A run keeps only its own training words.
    every = {word for turn in turns_in(corpus.conversations) for word in split(turn.text)}
    words, vectors = load_vectors(settings.vectors, every, settings.common_words)
    kept = [i for i, word in enumerate(words) if i <= settings.common_words or word in counts]
    vocabulary, vectors = [words[i] for i in kept], vectors[kept]
    known = sum(counts[word] for word in vocabulary) / counts.total()
    if known < 0.5:
        log.warning("Most training words have no vector. Is text.vectors for this language?")
    log.info("Word vectors cover %.1f%% of the training text", 100 * known)
    return TextStart(vocabulary, {"vectors": vectors})


def _from_bert(settings: TextSettings) -> TextStart:
    files = ModelFiles(settings.encoder, "text.encoder")
    sizes, params = load_bert(files)
    _check_window(sizes, settings)
    path = files.path(TOKENIZER)
    try:
        tokenizer = path.read_text(encoding="utf-8")
        Subwords(tokenizer, settings.window_tokens)
    except Exception as error:  # The tokenizers library raises nothing more specific.
        raise files.error(f"has a {TOKENIZER} that cannot be used ({error})") from error
    # Embeddings stay frozen: most tokens never meet the corpus, and would drift from the rest.
    tuned = [f"layer_{i}" for i in range(int(settings.frozen * sizes.layers), sizes.layers)]
    return TextStart(
        constants={"bert": {name: part for name, part in params.items() if name not in tuned}},
        params={"bert": {name: params[name] for name in tuned}},
        tokenizer=tokenizer,
        bert=sizes,
        checksum=digest(tokenizer, checksum(traverse_util.flatten_dict(params, sep="/"))),
    )
