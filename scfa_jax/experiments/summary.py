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
from scfa_jax.metrics import f1_scores
from scfa_jax.settings import Settings

OVERALL = ("accuracy", "weighted_f1", "macro_f1")
RESAMPLES = 2000
LEVEL = 0.95


class Result(NamedTuple):
    folder: str
    settings: Settings
    validation: Mapping[str, Any]
    test: Mapping[str, Any]
    predictions: Sequence[tuple[str, str, str]]  # Each test turn's conversation, label and guess.


def summarise(results: Mapping[str, Sequence[Result]]) -> dict[str, Any]:
    """Every variant has the same seeds and folds, in the same order."""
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
        "pooled_weighted_f1": _spread(_weighted_f1(_tallies(runs).sum(0)).tolist()),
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
    tallies = np.stack([_tallies(first), _tallies(other)], 1)

    def difference(drawn: np.ndarray) -> float:
        sums = np.tensordot(np.bincount(drawn, minlength=len(tallies)), tallies, 1)
        return float(np.diff(_weighted_f1(sums).mean(1)).item())

    everyone, low, high = np.arange(len(tallies)), None, None
    if len(everyone) > 1:
        options = {"n_resamples": RESAMPLES, "confidence_level": LEVEL, "method": "percentile"}
        result = scipy.stats.bootstrap(
            [everyone], difference, vectorized=False, batch=1, random_state=0, **options
        )
        low, high = map(float, result.confidence_interval)
    return {"weighted_f1_difference": difference(everyone), "low": low, "high": high}


def _weighted_f1(tally: Float[np.ndarray, "*runs 3 emotions"]) -> Float[np.ndarray, " *runs"]:
    correct, support, predicted = np.moveaxis(tally, -2, 0)
    return (f1_scores(correct, support, predicted) * support).sum(-1) / support.sum(-1)


def _tallies(runs: Sequence[Result]) -> Float[np.ndarray, "conversations seeds 3 emotions"]:
    """The right guesses, labels and guesses of each emotion. A seed's folds make up one test."""
    seeds = np.unique([run.settings.seed for run in runs], return_inverse=True)[1]
    seed = np.repeat(seeds, [len(run.predictions) for run in runs])
    ids, *names = zip(*(turn for run in runs for turn in run.predictions), strict=True)
    conversation, emotions = np.unique(ids, return_inverse=True)[1], runs[0].test["emotions"]
    label, guess = (np.array(list(map(emotions.index, each))) for each in names)
    tallies = np.zeros((conversation.max() + 1, seed.max() + 1, 3, len(emotions)))
    for kind, (emotion, count) in enumerate([(label, label == guess), (label, 1), (guess, 1)]):
        np.add.at(tallies[:, :, kind], (conversation, seed, emotion), count)
    return tallies
