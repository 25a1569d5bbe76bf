"""Scores, as scikit-learn defines them, and the calibration of probabilities."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int

BINS = 15  # Of confidence, equally wide, as in Guo et al. (2017).
TEMPERATURES = np.geomspace(0.1, 10, 201)


def log_softmax(logits: Float[np.ndarray, "turns emotions"], temperature: float) -> np.ndarray:
    scaled = logits.astype(float) / temperature
    scaled -= scaled.max(-1, keepdims=True)
    return scaled - np.log(np.exp(scaled).sum(-1, keepdims=True))


def fit_temperature(
    labels: Int[np.ndarray, " turns"], logits: Float[np.ndarray, "turns emotions"]
) -> float:
    """The one with the least cross-entropy."""
    labels, logits = labels[labels >= 0], logits[labels >= 0]
    # One more imagined turn, of no known emotion: a few right answers do not prove certainty.
    targets = np.eye(logits.shape[1])[labels] + 1 / logits.size

    def loss(temperature: float) -> float:
        return -(targets * log_softmax(logits, temperature)).sum()

    return float(min(TEMPERATURES, key=loss))


def f1_scores(correct: np.ndarray, support: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    return 2 * correct / np.maximum(support + predicted, 1)


def score(
    labels: Int[np.ndarray, " turns"],
    logits: Float[np.ndarray, "turns emotions"],
    emotions: Sequence[str],
    temperature: float = 1.0,
) -> dict[str, Any]:
    """Scores the turns that have a label. Rows of `confusion` are labels, columns predictions."""
    scored = labels >= 0
    labels, log_probabilities = labels[scored], log_softmax(logits[scored], temperature)
    confusion = np.zeros((len(emotions), len(emotions)), int)
    np.add.at(confusion, (labels, log_probabilities.argmax(-1)), 1)
    correct, support, predicted = confusion.diagonal(), confusion.sum(1), confusion.sum(0)
    f1 = f1_scores(correct, support, predicted)
    per_class = {
        "precision": correct / np.maximum(predicted, 1),
        "recall": correct / np.maximum(support, 1),
        "f1": f1,
        "support": support,
    }
    return {
        "accuracy": float(correct.sum() / len(labels)),
        "weighted_f1": float(f1 @ support / len(labels)),
        "macro_f1": float(f1[support + predicted > 0].mean()),
        "loss": -float(log_probabilities[np.arange(len(labels)), labels].mean()),
        **_calibration(log_probabilities.argmax(-1) == labels, np.exp(log_probabilities.max(-1))),
        "temperature": temperature,
        "utterances": len(labels),
        "emotions": list(emotions),
        "per_class": {
            emotion: {name: values[i].item() for name, values in per_class.items()}
            for i, emotion in enumerate(emotions)
        },
        "confusion": confusion.tolist(),
    }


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
