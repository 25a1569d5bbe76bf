"""Runs a trained model over conversations: first each utterance encoder, then the windows."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, Int

from scfa_jax.batch import PAD, Turns
from scfa_jax.data.dataset import Dataset, levels_of
from scfa_jax.data.features import Features
from scfa_jax.data.packing import fill_rows, round_up
from scfa_jax.data.padding import pad_turns
from scfa_jax.data.windows import Window, conversation_windows, is_scored, seen_turns
from scfa_jax.inference.encoding import encode_segments, select
from scfa_jax.model.scfa import SCFA
from scfa_jax.model.utterances import Utterances
from scfa_jax.parts import Parts
from scfa_jax.runtime.devices import scoring_devices, shardings
from scfa_jax.spec import ModelSpec

ATTENDED = 3  # Earlier turns that are named for each prediction.
STEP_TURNS = 128
TURNS_AT_A_TIME = 8192  # This bounds the memory for encodings, whatever the size of the input.


class Scores(NamedTuple):
    """What the model says of each turn."""

    logits: Float[np.ndarray, "turns emotions"]
    turn_logits: Float[np.ndarray, "turns emotions"]  # Without context; 0 if the model has none.
    back: Int[np.ndarray, "turns attended"]  # How far back the most attended earlier turns lie.
    attention: Float[np.ndarray, "turns attended"]  # Their shares; 0 where there is no such turn.
    embeddings: Float[np.ndarray, "turns features"]  # With no features, unless they were asked for.


class Scorer:
    """Computes in float32, apart from what `audio.scoring_precision` rounds.

    With all of it in bfloat16, a turn's probabilities would shift with its batch.
    """

    def __init__(self, parts: Parts, spec: ModelSpec, weights: Mapping[str, Any]) -> None:
        self.settings, self.encoders, self.emotions = parts.settings, parts.encoders, spec.emotions
        self.model = parts.model(len(spec.emotions))
        variables = {**weights, "constants": spec.constants}
        self.variables = jax.device_put(variables, shardings(scoring_devices())[0])
        self._window = min(self.settings.data.window_turns, spec.window_turns)

    def score(self, dataset: Dataset, *, embed: bool = False) -> Scores:
        """The scores of the dataset's turns, in their order."""
        windows = self.windows([len(each.turns) for each in dataset.conversations])
        count, parts = max(TURNS_AT_A_TIME // self._window, 1), []
        for start in range(0, len(windows), count):
            group = windows[start : start + count]
            index, seen = seen_turns(group), [window.seen for window in group]
            encoded = {name: self.encode(name, f, seen) for name, f in dataset.features.items()}
            speakers, levels = dataset.speakers[index], levels_of(dataset.features, index)
            scores = self.classify(list(map(len, seen)), speakers, levels, encoded, embed=embed)
            parts.append([part[is_scored(group)] for part in scores])
        return Scores(*map(np.concatenate, zip(*parts, strict=True)))

    def windows(self, lengths: Sequence[int]) -> list[Window]:
        """The windows to score conversations of these lengths in."""
        sizes, causal = np.zeros(sum(lengths), int), self.settings.model.causal
        return conversation_windows(lengths, sizes, self._window, 1, causal=causal)

    def encode(
        self, modality: str, features: Features, windows: Sequence[range], first: int = 0
    ) -> Utterances:
        """The encoding of each turn of each window, leaving out the turns before `first`."""
        segments, numbers = features.distinct_segments(windows)
        if first:
            segments = (each for each in segments if np.max(each.turn) >= first)
        # One more result, which stays empty, is for the number PAD to index.
        arguments = modality, segments, features.row_format, numbers.max() + 2
        return select(encode_segments(self.model, self.variables, *arguments), numbers[first:])

    def classify(
        self,
        lengths: Sequence[int],
        speakers: np.ndarray,
        levels: np.ndarray,
        encoded: Mapping[str, Utterances],
        *,
        embed: bool = False,
    ) -> Scores:
        """Scores windows of these lengths. The other arguments have a row for each turn of them."""
        spans = np.split(np.arange(len(speakers)), np.cumsum(lengths)[:-1])
        size, parts, order = round_up(self._window, STEP_TURNS), [], []
        for chosen in fill_rows(np.array(lengths), size):
            index = np.concatenate([spans[i] for i in chosen])
            step, labels = [lengths[i] for i in chosen], np.full(len(index), PAD)
            turns = pad_turns(step, speakers[index], labels, levels[index], size)
            # Padding repeats a turn, and belongs to no conversation.
            padded = np.pad(index, (0, size - len(index)), "edge")
            utterances = {name: select(each, padded) for name, each in encoded.items()}
            parts.append(_classify(self.model, self.variables, utterances, turns, embed))
            order.append(np.pad(index, (0, size - len(index)), constant_values=len(speakers)))
        rows = np.argsort(np.concatenate(order), kind="stable")[: len(speakers)]
        return Scores(*(np.concatenate(part)[rows] for part in zip(*parts, strict=True)))


@functools.partial(jax.jit, static_argnums=(0, 4))
def _classify(
    model: SCFA, variables: Any, utterances: dict[str, Utterances], turns: Turns, embed: bool
) -> Any:
    """The fields of `Scores` for one padded step."""
    collections = ["attention", "heads", "embeddings"]
    logits, sown = model.apply(
        variables, utterances, turns, method=SCFA.classify, mutable=collections
    )
    size, (embeddings,) = len(turns.position), sown["embeddings"]["turns"]
    alone = (each for each, _ in sown.get("heads", {}).get("turn", ()))
    weights = sum(jax.tree.leaves(sown.get("attention")), jnp.zeros((size, size)))
    shares = weights / jnp.maximum(weights.sum(1, keepdims=True), 1)
    attention, source = jax.lax.top_k(jnp.tril(shares, -1), ATTENDED)
    turn_logits, back = sum(alone, jnp.zeros_like(logits)), jnp.arange(size)[:, None] - source
    return logits, turn_logits, back, attention, embeddings if embed else embeddings[:, :0]
