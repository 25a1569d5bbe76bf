"""Scores, their bootstrap intervals, and the calibration of probabilities."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int

NEUTRAL = "neutral"
BINS = 15  # Of confidence, equally wide, as in Guo et al. (2017).
TEMPERATURES = np.geomspace(0.1, 10, 201)
RESAMPLES = 2000  # Of a bootstrap.
LEVEL = 0.95  # Of its interval.


def log_softmax(logits: Float[np.ndarray, "turns emotions"], temperature: float) -> np.ndarray:
    scaled = logits.astype(float) / temperature
    scaled -= scaled.max(-1, keepdims=True)
    return scaled - np.log(np.exp(scaled).sum(-1, keepdims=True))


def fit_temperature(
    labels: Int[np.ndarray, " turns"], logits: Float[np.ndarray, "turns emotions"]
) -> float:
    """The temperature that gives the least cross-entropy."""
    labels, logits = labels[labels >= 0], logits[labels >= 0]
    # One more imagined turn, of no known emotion: a few right answers do not prove certainty.
    targets = np.eye(logits.shape[1])[labels] + 1 / logits.size

    def loss(temperature: float) -> float:
        return -(targets * log_softmax(logits, temperature)).sum()

    return float(min(TEMPERATURES, key=loss))


def count_outcomes(
    labels: Int[np.ndarray, " turns"],
    guesses: Int[np.ndarray, " turns"],
    conversations: Int[np.ndarray, " turns"],
    emotions: int,
) -> Float[np.ndarray, "conversations 3 emotions"]:
    """Each conversation's right guesses, labels and guesses of each emotion, in order of id."""
    ids, row = np.unique(conversations, return_inverse=True)
    counts = np.zeros((len(ids), 3, emotions))
    for kind, (emotion, count) in enumerate(
        [(labels, labels == guesses), (labels, 1), (guesses, 1)]
    ):
        np.add.at(counts[:, kind], (row, emotion), count)
    return counts


def weighted_f1(counts: Float[np.ndarray, "*runs 3 emotions"]) -> Float[np.ndarray, " *runs"]:
    """The score of counts from `count_outcomes`, once they are summed over conversations."""
    correct, support, predicted = np.moveaxis(counts, -2, 0)
    f1 = 2 * correct / np.maximum(support + predicted, 1)
    return (f1 * support).sum(-1) / support.sum(-1)


def bootstrap_interval(
    counts: Float[np.ndarray, "conversations *rest"], statistic: Callable[[np.ndarray], Any]
) -> list[float] | None:
    """The percentile interval of a statistic of summed counts, or None for one conversation.

    Whole conversations are drawn, because their turns are far from independent.
    """
    if (size := len(counts)) < 2:
        return None
    rng = np.random.default_rng(0)
    draws = (np.bincount(rng.integers(size, size=size), minlength=size) for _ in range(RESAMPLES))
    values = [statistic(np.tensordot(drawn, counts, 1)) for drawn in draws]
    return np.quantile(values, [(1 - LEVEL) / 2, (1 + LEVEL) / 2]).tolist()


def reference_scores(
    labels: Int[np.ndarray, " turns"],
    logits: Float[np.ndarray, "turns emotions"],
    turn_logits: Float[np.ndarray, "turns emotions"] | None,
    conversations: Int[np.ndarray, " turns"],
) -> dict[str, Any]:
    """What a weighted F1 should be read against: its interval, and two simpler ways to guess.

    `turn_logits` are the model's without context, if it has such.
    """
    scored, emotions = labels >= 0, logits.shape[1]

    def counts(guesses: np.ndarray) -> np.ndarray:
        return count_outcomes(labels[scored], guesses[scored], conversations[scored], emotions)

    def f1(guesses: np.ndarray) -> float:
        return float(weighted_f1(counts(guesses).sum(0)))

    majority = np.full_like(labels, np.bincount(labels[scored]).argmax())
    return {
        "weighted_f1_interval": bootstrap_interval(counts(logits.argmax(-1)), weighted_f1),
        "majority_weighted_f1": f1(majority),
        "without_context_weighted_f1": None if turn_logits is None else f1(turn_logits.argmax(-1)),
    }


def score(
    labels: Int[np.ndarray, " turns"],
    logits: Float[np.ndarray, "turns emotions"],
    emotions: Sequence[str],
    temperature: float = 1.0,
) -> dict[str, Any]:
    """Scores the turns that have a label. Rows of `confusion` are labels, columns predictions."""
    import sklearn.metrics  # Slow to import, and prediction never needs it.

    scored = labels >= 0
    labels, log_probabilities = labels[scored], log_softmax(logits[scored], temperature)
    guesses, classes = log_probabilities.argmax(-1), range(len(emotions))
    with warnings.catch_warnings(action="ignore"):  # Of a split with a single emotion.
        confusion = sklearn.metrics.confusion_matrix(labels, guesses, labels=classes)
        precision, recall, f1, _ = sklearn.metrics.precision_recall_fscore_support(
            labels, guesses, labels=classes, average=None, zero_division=0
        )
    support, predicted = confusion.sum(1), confusion.sum(0)
    per_class = {"precision": precision, "recall": recall, "f1": f1, "support": support}
    return {
        "accuracy": float(confusion.trace() / len(labels)),
        "weighted_f1": float(f1 @ support / len(labels)),
        "macro_f1": float(f1[support + predicted > 0].mean()),
        "micro_f1_without_neutral": _micro_f1(confusion, [e != NEUTRAL for e in emotions]),
        "loss": -float(log_probabilities[np.arange(len(labels)), labels].mean()),
        **_calibration(guesses == labels, np.exp(log_probabilities.max(-1))),
        "temperature": temperature,
        "utterances": len(labels),
        "emotions": list(emotions),
        "per_class": {
            emotion: {name: values[i].item() for name, values in per_class.items()}
            for i, emotion in enumerate(emotions)
        },
        "confusion": confusion.tolist(),
    }


def _micro_f1(confusion: np.ndarray, counted: Sequence[bool]) -> float:
    """The F1 of the counted emotions' turns and guesses together."""
    totals = (confusion.sum(0) + confusion.sum(1)) @ counted
    return float(2 * confusion.diagonal() @ counted / max(totals, 1))


def _calibration(right: np.ndarray, confidence: np.ndarray) -> dict[str, Any]:
    number = np.digitize(confidence, np.linspace(0, 1, BINS + 1)[1:-1])
    bins = [
        {
            "confidence": float(confidence[members].mean()),
            "accuracy": float(right[members].mean()),
            "utterances": int(members.sum()),
        }
        for members in number == np.unique(number)[:, None]
    ]
    gaps = sum(abs(each["confidence"] - each["accuracy"]) * each["utterances"] for each in bins)
    return {"calibration_error": gaps / len(right), "reliability": bins}
