"""The vocabulary, its vectors, and each turn's word ids."""

import collections
import functools
import logging
from collections.abc import Sequence

import numpy as np

from scfa_jax.conversation import Conversation, Corpus, Turn, turns_in
from scfa_jax.data.features import Segment
from scfa_jax.encoders.base import Encoder
from scfa_jax.encoders.glove_gru.module import GloveGru
from scfa_jax.encoders.glove_gru.vectors import load_vectors
from scfa_jax.encoders.glove_gru.words import UNKNOWN, split_words
from scfa_jax.errors import UserError
from scfa_jax.spec import EncoderState

log = logging.getLogger(__name__)

MAX_TURN_WORDS = 2000  # Every step's GRU runs for as long as the longest turn.


class GloveGruEncoder(Encoder):
    module = GloveGru
    source_setting = "vectors"

    @property
    def sizes(self) -> int:
        return self.state.values.get("rows", len(self.state.values["vocabulary"]))

    def segments(self, turns: Sequence[Turn]) -> list[Segment]:
        ids = ([self._ids.get(word, 0) for word in self._words(turn)] for turn in turns)
        return [Segment(np.array(each, np.int32), i) for i, each in enumerate(ids) if each]

    def can_read(self, turn: Turn) -> bool:
        """Whether the turn has a known word. Punctuation and emoji do not count."""
        return any(word in self._ids and any(map(str.isalnum, word)) for word in self._words(turn))

    def check(self, turn: Turn) -> None:
        if len(turn.text) > MAX_TURN_WORDS and (count := len(self._words(turn))) > MAX_TURN_WORDS:
            raise UserError(
                f"{turn.origin}: this turn has {count:,} words and marks, and the limit is "
                f"{MAX_TURN_WORDS:,}. Split it into several."
            )

    def fit(self, corpus: Corpus) -> None:
        text, is_folded = self.settings.text, self.settings.data.is_folded
        counts, every = self._counts(corpus.splits["train"]), self._counts(corpus.conversations)
        if self._learns_embeddings:
            # Words seen once stay unknown, which trains the vector that new words will get.
            repeated = [word for word, count in counts.items() if count > 1]
            vocabulary = [UNKNOWN, *(sorted(repeated) if text.sort_vocabulary else repeated)]
            # Folds have spare rows up to one size, so that they share their compiled code.
            most = {"rows": 1 + sum(count > 1 for count in every.values())} if is_folded else {}
            self.state = EncoderState({"vocabulary": vocabulary, **most})
            return
        # The slow reading of the file serves every fold. A run keeps only its own training words.
        words, vectors = load_vectors(text.vectors, set(every), text.common_words)
        kept = [i for i, word in enumerate(words) if i <= text.common_words or word in counts]
        vocabulary = [words[i] for i in kept]
        known = sum(counts[word] for word in vocabulary) / counts.total()
        if known < 0.5:
            log.warning("Most training words have no vector. Is text.vectors for this language?")
        log.info("Word vectors cover %.1f%% of the training text", 100 * known)
        spare = (0, (len(words) - len(kept)) * is_folded), (0, 0)
        values = {"vocabulary": vocabulary} | ({"rows": len(words)} if is_folded else {})
        self.state = EncoderState(values, {"vectors": np.pad(vectors[kept], spare)})

    def is_same(self, stored: EncoderState) -> bool:
        """Compares the words and their vectors, and not the spare rows."""
        vocabulary = self.state.values["vocabulary"]
        ours, theirs = (each.constants.get("vectors", ()) for each in (self.state, stored))
        has_same_vectors = np.array_equal(ours[: len(vocabulary)], theirs[: len(vocabulary)])
        return vocabulary == stored.values["vocabulary"] and has_same_vectors

    def _counts(self, conversations: Sequence[Conversation]) -> collections.Counter[str]:
        return collections.Counter(w for turn in turns_in(conversations) for w in self._words(turn))

    @property
    def _learns_embeddings(self) -> bool:
        return self.settings.text.vectors.lower() == "none"

    @functools.cached_property
    def _ids(self) -> dict[str, int]:
        return {word: i for i, word in enumerate(self.state.values["vocabulary"])}

    def _words(self, turn: Turn) -> list[str]:
        # A file of vectors has its own words, which may be longer than a character.
        characters = self.settings.text.split_characters and self._learns_embeddings
        return split_words(turn.text, characters=characters)
