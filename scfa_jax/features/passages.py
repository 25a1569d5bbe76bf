"""What a text encoder reads in one go."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Int

from scfa_jax.conversation import Turn


class Passage(NamedTuple):
    ids: Int[np.ndarray, " words"]
    turn: Int[np.ndarray, " words"]  # The turn that each word is pooled into, or PAD for context.


class Reader(Protocol):
    max_words: float

    def passages(self, turns: Sequence[Turn]) -> list[Passage]:
        """Turns are numbered from 0."""
