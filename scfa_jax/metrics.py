"""Scores from labels and predictions, as scikit-learn defines them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int


def score(
    labels: Int[np.ndarray, " turns"],
    log_probabilities: Float[np.ndarray, "turns emotions"],
    emotions: Sequence[str],
) -> dict[str, Any]:
    """Scores the turns that have a label. Rows of `confusion` are labels, columns predictions."""
    scored = labels >= 0
    labels, log_probabilities = labels[scored], log_probabilities[scored]
    confusion = np.zeros((len(emotions), len(emotions)), int)
    np.add.at(confusion, (labels, log_probabilities.argmax(-1)), 1)
    correct, support, predicted = confusion.diagonal(), confusion.sum(1), confusion.sum(0)
    f1 = 2 * correct / np.maximum(support + predicted, 1)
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
        "loss": -float(log_probabilities[np.arange(len(labels)), labels].mean(dtype=float)),
        "utterances": len(labels),
        "emotions": list(emotions),
        "per_class": {
            emotion: {name: values[i].item() for name, values in per_class.items()}
            for i, emotion in enumerate(emotions)
        },
        "confusion": confusion.tolist(),
    }
