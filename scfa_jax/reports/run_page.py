"""The HTML report on a training run."""

import heapq
import math
from collections.abc import Mapping, Sequence
from typing import Any

from scfa_jax.reports.axis import count_axis, value_axis
from scfa_jax.reports.colours import colours
from scfa_jax.reports.failures import failure_signs
from scfa_jax.reports.page import render
from scfa_jax.reports.records import Record
from scfa_jax.reports.wording import percent

_ERRORS_SHOWN = 10


def run_report(
    name: str,
    history: Sequence[Mapping[str, Any]],
    metrics: Mapping[str, Mapping[str, Any]],
    predictions: Mapping[str, Sequence[Record]],
    best: int | None,
) -> str:
    """One self-contained page on a run whose `best` epoch was kept.

    `metrics` and `predictions` are keyed by split.
    """
    train, validation, f1 = (
        _curve(history, key) for key in ("train_loss", "validation_loss", "validation_weighted_f1")
    )
    epochs = [line["epoch"] for line in history]
    return render(
        "run.html",
        name=name,
        metrics=metrics,
        failures=failure_signs(metrics["validation"]),
        errors={split: _confident_errors(predictions.get(split, ())) for split in metrics},
        colours={split: colours(scores["emotions"]) for split, scores in metrics.items()},
        epochs=len(epochs),
        best=best,
        curves={"train": train, "validation": validation, "f1": f1},
        axes={
            "epoch": count_axis(min(epochs, default=1), max(epochs, default=1)),
            "loss": value_axis([*train.values(), *validation.values()]),
            "f1": value_axis(f1.values(), percent),
            "share": value_axis([0, 1], percent),
        },
    )


def _curve(history: Sequence[Mapping[str, Any]], key: str) -> dict[int, float]:
    return {line["epoch"]: line[key] for line in history if math.isfinite(line[key])}


def _confident_errors(records: Sequence[Record]) -> list[Record]:
    wrong = (record for record in records if record.get("label") not in (None, record["emotion"]))
    return heapq.nlargest(_ERRORS_SHOWN, wrong, key=lambda record: record["confidence"])
