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
from scfa_jax.metrics import bootstrap_interval, count_outcomes, score, weighted_f1
from scfa_jax.settings import Settings

OVERALL = ("accuracy", "weighted_f1", "macro_f1")


class Result(NamedTuple):
    folder: str
    settings: Settings
    metrics: Mapping[str, Mapping[str, Any]]  # By split.
    records: Mapping[str, Sequence[Mapping[str, Any]]]  # By split, the labelled turns' predictions.


Results = Mapping[str, Sequence[Result]]  # By variant, each with the same seeds and folds in order.


def rank(results: Results, partial: str = "") -> dict[str, Any]:
    """The part of summary.json that needs no test scores. `partial` is as in `Corpus`."""
    (first_name, first), *_ = results.items()
    data, metric = first[0].settings.data, first[0].settings.train.choose_by
    ranking: list[dict[str, Any]] = [
        {
            "variant": name,
            "validation": _spread([run.metrics["validation"][metric] for run in runs]),
            "ensemble": _ensemble(runs, "validation", [metric]).get(metric),
        }
        for name, runs in results.items()
    ]
    return {
        "protocol": {
            "corpus": data.corpus,
            "partial": partial,
            "metric": metric,
            "seeds": sorted({run.settings.seed for run in first}),
            "folds": len({run.settings.data.fold for run in first}) * data.is_folded,
            "fold_by": data.fold_by,
            "first": first_name,
        },
        "ranking": sorted(ranking, key=lambda each: -each["validation"]["mean"]),
    }


def summarise(results: Results) -> dict[str, Any]:
    """The part of summary.json with the test scores."""
    (first_name, first), *_ = results.items()
    keys = list(dict.fromkeys([*OVERALL, first[0].settings.train.choose_by]))
    variants = {name: _describe(runs, keys) for name, runs in results.items()}
    for name in results.keys() - {first_name}:
        variants[name]["against_first"] = {
            "t_test": {key: _t_test(first, results[name], key) for key in keys},
            "bootstrap": _bootstrap(first, results[name]),
        }
    return {"emotions": first[0].metrics["test"]["emotions"], "variants": variants}


def _describe(runs: Sequence[Result], keys: Sequence[str]) -> dict[str, Any]:
    tests, validations = ([run.metrics[split] for run in runs] for split in ("test", "validation"))

    def of_class(emotion: str, key: str) -> dict[str, Any]:
        """A fold with no turn of an emotion says nothing of it."""
        scores = (test["per_class"][emotion] for test in tests)
        return _spread([each[key] for each in scores if each["support"]])

    return {
        "runs": [run.folder for run in runs],
        **{key: _spread([test[key] for test in tests]) for key in keys},
        "pooled_weighted_f1": _spread(weighted_f1(_counts(runs).sum(0)).tolist()),
        "ensemble": _ensemble(runs, "test", keys),
        "per_class": {
            emotion: {"accuracy": of_class(emotion, "recall"), "f1": of_class(emotion, "f1")}
            for emotion in tests[0]["emotions"]
        },
        "validation_weighted_f1": _spread([each["weighted_f1"] for each in validations]),
        "paper": paper_figures(runs[0].settings),
        "against_first": None,
    }


def _by_seed(runs: Sequence[Result], split: str) -> list[list[Mapping[str, Any]]]:
    """Each seed's predictions. Its folds together make up one test."""
    return [
        [record for run in runs if run.settings.seed == seed for record in run.records[split]]
        for seed in sorted({run.settings.seed for run in runs})
    ]


def _ensemble(runs: Sequence[Result], split: str, keys: Sequence[str]) -> dict[str, float]:
    """The scores of the seeds' mean probabilities. There are none for a single seed."""
    emotions, seeds = runs[0].metrics[split]["emotions"], _by_seed(runs, split)
    if len(seeds) < 2:
        return {}
    shares = [[[r["probabilities"][name] for name in emotions] for r in each] for each in seeds]
    labels = np.array([emotions.index(record["label"]) for record in seeds[0]])
    scores = score(labels, np.log(np.mean(shares, 0) + 1e-12), emotions)
    return {key: scores[key] for key in keys}


def _spread(values: list[float]) -> dict[str, Any]:
    return {
        "mean": statistics.fmean(values) if values else None,
        "deviation": statistics.stdev(values) if len(values) > 1 else None,
        "values": values,
    }


def _t_test(first: Sequence[Result], other: Sequence[Result], key: str) -> float | None:
    """The p-value that the first is no better. Folds pair the runs; seeds alone do not."""
    ours, theirs = ([run.metrics["test"][key] for run in runs] for runs in (first, other))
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
    emotions, by_seed = runs[0].metrics["test"]["emotions"], []
    for records in _by_seed(runs, "test"):
        ids, *names = ([r[key] for r in records] for key in ("conversation", "label", "emotion"))
        labels, guesses = (np.array(list(map(emotions.index, each))) for each in names)
        by_seed.append(count_outcomes(labels, guesses, np.array(ids), len(emotions)))
    return np.stack(by_seed, 1)
