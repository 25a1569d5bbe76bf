"""A sweep's runs to means, deviations, and tests of each variant against the first."""

import math
import statistics
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.stats
from jaxtyping import Float

from scfa_jax.experiments.published import paper_figures
from scfa_jax.metrics import bootstrap_interval, count_outcomes, weighted_f1
from scfa_jax.settings import Settings

OVERALL = ("accuracy", "weighted_f1", "macro_f1")


class Result(NamedTuple):
    folder: str
    settings: Settings
    validation: Mapping[str, Any]
    test: Mapping[str, Any]
    predictions: Sequence[tuple[str, str, str]]  # Each test turn's conversation, label and guess.


def summarise(results: Mapping[str, Sequence[Result]]) -> dict[str, Any]:
    """Builds summary.json. Every variant must have the same seeds and folds, in the same order."""
    (first_name, first), *_ = results.items()
    data = first[0].settings.data
    variants = {name: _describe(runs) for name, runs in results.items()}
    for name in results.keys() - {first_name}:
        variants[name]["against_first"] = {
            "t_test": {key: _t_test(first, results[name], key) for key in OVERALL},
            "bootstrap": _bootstrap(first, results[name]),
        }
    return {
        "protocol": {
            "corpus": data.corpus,
            "seeds": sorted({run.settings.seed for run in first}),
            "folds": len({run.settings.data.fold for run in first}) * data.is_folded,
            "fold_by": data.fold_by,
            "first": first_name,
        },
        "emotions": first[0].test["emotions"],
        "variants": variants,
    }


def _describe(runs: Sequence[Result]) -> dict[str, Any]:
    def of_class(emotion: str, key: str) -> dict[str, Any]:
        """A fold with no turn of an emotion says nothing of it."""
        scores = (run.test["per_class"][emotion] for run in runs)
        return _spread([each[key] for each in scores if each["support"]])

    return {
        "runs": [run.folder for run in runs],
        **{key: _spread([run.test[key] for run in runs]) for key in OVERALL},
        "pooled_weighted_f1": _spread(weighted_f1(_counts(runs).sum(0)).tolist()),
        "per_class": {
            emotion: {"accuracy": of_class(emotion, "recall"), "f1": of_class(emotion, "f1")}
            for emotion in runs[0].test["emotions"]
        },
        "validation_weighted_f1": _spread([run.validation["weighted_f1"] for run in runs]),
        "paper": paper_figures(runs[0].settings),
        "against_first": None,
    }


def _spread(values: list[float]) -> dict[str, Any]:
    return {
        "mean": statistics.fmean(values) if values else None,
        "deviation": statistics.stdev(values) if len(values) > 1 else None,
        "values": values,
    }


def _t_test(first: Sequence[Result], other: Sequence[Result], key: str) -> float | None:
    """The p-value that the first is no better. Folds pair the runs; seeds alone do not."""
    ours, theirs = ([run.test[key] for run in runs] for runs in (first, other))
    with warnings.catch_warnings(action="ignore"):  # Of too few values, or equal ones.
        if first[0].settings.data.is_folded:
            # A fold's seeds share their test turns, so they count as one observation.
            folds = np.array([run.settings.data.fold for run in first])
            means = (np.bincount(folds, each) / np.bincount(folds) for each in (ours, theirs))
            test = scipy.stats.ttest_rel(*means, alternative="greater")
        else:
            test = scipy.stats.ttest_ind(ours, theirs, equal_var=False, alternative="greater")
    return float(test.pvalue) if math.isfinite(test.statistic) else None


def _bootstrap(first: Sequence[Result], other: Sequence[Result]) -> dict[str, Any]:
    """The other's weighted F1 less the first's, on the same draws of whole test conversations."""
    counts = np.stack([_counts(first), _counts(other)], 1)

    def difference(sums: np.ndarray) -> float:
        return float(np.diff(weighted_f1(sums).mean(1)).item())

    low, high = bootstrap_interval(counts, difference) or (None, None)
    return {"weighted_f1_difference": difference(counts.sum(0)), "low": low, "high": high}


def _counts(runs: Sequence[Result]) -> Float[np.ndarray, "conversations seeds 3 emotions"]:
    """The outcomes in each test conversation. A seed's folds make up one test."""
    emotions, by_seed = runs[0].test["emotions"], []
    for seed in sorted({run.settings.seed for run in runs}):
        turns = (turn for run in runs if run.settings.seed == seed for turn in run.predictions)
        ids, *names = zip(*turns, strict=True)
        labels, guesses = (np.array(list(map(emotions.index, each))) for each in names)
        by_seed.append(count_outcomes(labels, guesses, np.array(ids), len(emotions)))
    return np.stack(by_seed, 1)
