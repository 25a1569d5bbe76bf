"""Several trained models as one, whose probabilities are the mean of theirs."""

import collections
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from scfa_jax.inference.scoring import Scorer, Scores
from scfa_jax.metrics import log_softmax


class Member(NamedTuple):
    scorer: Scorer
    temperature: float


def combine(members: Sequence[Member], scores: Sequence[Scores]) -> Scores:
    """The ensemble's scores, from each member's. The attended turns are the first member's."""
    if len(members) == 1:
        return scores[0]

    def log_mean(logits: Iterable[np.ndarray]) -> np.ndarray:
        logs = list(map(log_softmax, logits, (member.temperature for member in members)))
        return np.logaddexp.reduce(logs) - np.log(len(logs))

    return scores[0]._replace(
        logits=log_mean(each.logits for each in scores),
        turn_logits=log_mean(each.turn_logits for each in scores),
        embeddings=np.hstack([each.embeddings for each in scores]),
    )


def temperature_of(members: Sequence[Member]) -> float:
    """What the logits from `combine` must still be divided by."""
    return members[0].temperature if len(members) == 1 else 1.0


def by_modality[Value](of_members: Iterable[Mapping[str, Value]]) -> dict[str, Value]:
    """Each modality's value, from the first member that reads that modality."""
    return dict(collections.ChainMap(*map(dict, of_members)))
