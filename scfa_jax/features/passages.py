"""What a text encoder reads in one go."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Int

from scfa_jax.batch import PAD
from scfa_jax.conversation import Turn


class Passage(NamedTuple):
    ids: Int[np.ndarray, " words"]
    turn: Int[np.ndarray, " words"]  # The turn that each word is pooled into, or PAD for context.
    order: Int[np.ndarray, " words"] | None = None  # If given, a word sees none of a higher order.


class Reader(Protocol):
    max_words: float

    def excess(self, text: str) -> str:
        """How a turn's text passes the limit, if it does."""

    def can_read(self, text: str) -> bool:
        """Whether the text has a word that means something to the model."""

    def passages(self, turns: Sequence[Turn]) -> list[Passage]:
        """Turns are numbered from 0."""


def numbered(windows: Iterable[tuple[Sequence[Passage], int]]) -> list[Passage]:
    """The passages of windows of so many turns each, with turns numbered through all of them."""
    result, first = [], 0
    for passages, turns in windows:
        for each in passages:
            result.append(each._replace(turn=np.where(each.turn == PAD, PAD, each.turn + first)))
        first += turns
    return result
