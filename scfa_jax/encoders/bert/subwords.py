"""A dialogue as a BERT-family encoder reads it: `<s> A: Hello.</s> B: Hi!</s>`."""

import re
import string
from collections.abc import Sequence

import numpy as np

from scfa_jax.batch import PAD
from scfa_jax.conversation import Turn, speaker_numbers
from scfa_jax.data.features import Segment
from scfa_jax.data.windows import MARGIN, cut_windows
from scfa_jax.encoders.punctuation import plain_punctuation


class Subwords:
    def __init__(self, tokenizer: str, max_tokens: int, *, causal: bool = False) -> None:
        """Builds the tokenizer from the text of a tokenizer.json."""
        import tokenizers  # Only runs with this encoder pay for the import.

        self._max_tokens = max_tokens
        self._causal = causal
        self._tokenizer = tokenizers.Tokenizer.from_str(tokenizer)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True  # A turn that says "[SEP]" stays text.
        self._start, self._separator = self._tokenizer.encode("").ids
        added = self._tokenizer.get_added_tokens_decoder()
        self._special = {number for number, token in added.items() if token.special}

    def can_read(self, text: str) -> bool:
        """False for a foreign script, which gets unknown tokens or is spelled out in bytes."""
        letters = " ".join(re.findall(r"[^\W_]+", plain_punctuation(text)))
        tokens = self._tokenizer.encode(letters, add_special_tokens=False).ids
        known = [token for token in tokens if token not in self._special]
        # A token that holds only part of a letter decodes to the replacement character.
        pieces = self._tokenizer.decode_batch([[token] for token in known])
        return bool(known) and 2 * sum("\ufffd" in piece for piece in pieces) < len(known)

    def segments(self, turns: Sequence[Turn]) -> list[Segment]:
        """Cuts the dialogue into overlapping segments, with every token pooled exactly once."""
        lines = [
            f" {_tag(speaker)}: {' '.join(plain_punctuation(turn.text).split())}".rstrip()
            for speaker, turn in zip(speaker_numbers(turns), turns, strict=True)
        ]
        encoded = [self._tokenizer.encode(line, add_special_tokens=False).ids for line in lines]
        ids = np.concatenate([[*tokens, self._separator] for tokens in encoded])
        sizes = [len(tokens) + 1 for tokens in encoded]
        owner = np.repeat([i if turn.text.strip() else PAD for i, turn in enumerate(turns)], sizes)
        # Cuts fall between turns, or within one that is too long to be another's context.
        room = self._max_tokens - 1
        ends, longest = np.cumsum(sizes), int(MARGIN * room)
        starts = [
            at for end, n in zip(ends, sizes, strict=True) for at in range(end - n, end, longest)
        ]
        edges = np.array([*starts, len(ids)])
        segments, spoken = [], np.repeat(np.arange(len(turns)), sizes)
        pieces = range(len(starts))
        for seen, scored in cut_windows(pieces, np.diff(edges), room, room, causal=self._causal):
            place = np.arange(edges[seen.start], edges[seen.stop])
            pooled = (edges[scored.start] <= place) & (place < edges[scored.stop])
            turn = np.where(pooled, owner[place], PAD)
            # The start token comes before every turn, or it would carry later ones back.
            order = np.r_[PAD, spoken[place]] if self._causal else None
            segments.append(Segment(np.r_[self._start, ids[place]], np.r_[PAD, turn], order))
        return segments


def _tag(speaker: int) -> str:
    """A to Z, then AA, AB and so on."""
    rest, last = divmod(speaker, 26)
    return (_tag(rest - 1) if rest else "") + string.ascii_uppercase[last]
