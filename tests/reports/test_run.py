import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scfa_jax.metrics import score
from scfa_jax.reports.axis import value_axis
from scfa_jax.reports.run_page import run_report
from scfa_jax.reports.wording import printable
from scfa_jax.run.checkpoints import best_epoch
from tests.reports.examples import (
    assert_self_contained,
    parse,
    record,
    saying,
    structure,
    texts,
    visible,
)

RECORDS = [
    record(0, label="neutral", confidence=0.99),
    record(1, label="joy", confidence=0.5),
    record(2, label="joy", confidence=0.9),
    record(3, label="joy", emotion="joy"),
    record(4, confidence=0.95),
]
REFERENCES = {
    "weighted_f1_interval": [0.4, 0.6],
    "majority_weighted_f1": 0.25,
    "without_context_weighted_f1": 0.45,
}


def scores(records):
    emotions = list(records[0]["probabilities"])
    labels = [emotions.index(line["label"]) if "label" in line else -1 for line in records]
    probabilities = [list(line["probabilities"].values()) for line in records]
    bins = [
        {"confidence": 0.5, "accuracy": 0.5, "utterances": 3},
        {"confidence": 0.9, "accuracy": 0.0, "utterances": 1},
    ]
    calibration = {"calibration_error": 0.031, "temperature": 1.25, "reliability": bins}
    return score(np.array(labels), np.log(probabilities), emotions) | calibration | REFERENCES


def report(records=RECORDS, f1s=(0.3, 0.5, 0.5), *, name="run", splits=("validation",), loss=1.0):
    history = [
        {"epoch": i, "train_loss": loss / i, "validation_loss": 1.0, "validation_weighted_f1": f1}
        for i, f1 in enumerate(f1s, 1)
    ]
    metrics = dict.fromkeys(splits, scores(records))
    best = best_epoch(history) if history else None
    return parse(run_report(name, history, metrics, dict.fromkeys(splits, records), best))


def test_each_split_has_its_headline_and_section():
    page = report(splits=("validation", "test"))
    assert texts(page, "h2") == ["Learning curves", "Validation", "Test"]
    assert texts(page, ".headline dd") == ["50.0%", "50.0%", "50.0%", "3.1%"] * 2
    assert_self_contained(page)


def test_a_score_stands_beside_its_interval_and_the_simpler_ways_to_guess():
    page = report()
    assert re.findall(r"\d+\.\d%", *texts(page, ".references")) == [
        "40.0%",
        "60.0%",
        "25.0%",
        "45.0%",
    ]
    assert not page.select(".failure")


@pytest.mark.parametrize(
    ("change", "sign"),
    [
        ({"majority_weighted_f1": 0.4}, "not clearly above the 40.0% of always answering"),
        ({"without_context_weighted_f1": 0.7}, "clearly below the 70.0%"),
        (dict.fromkeys(REFERENCES) | {"majority_weighted_f1": 0.5}, "not clearly above"),
    ],
)
def test_a_failed_run_is_called_so(change, sign):
    page = parse(run_report("run", [], {"validation": scores(RECORDS) | change}, {}, None))
    (shown,) = texts(page, ".failure")
    assert sign in shown


def test_tables_have_a_row_for_each_label():
    page = report()
    assert texts(page, ".confusion tbody tr") == ["neutral 1 0 0", "joy 2 1 0", "anger 0 0 0"]
    assert texts(page, ".classes tbody tr")[1] == "joy 3 100.0% 33.3% 50.0%"


def test_errors_are_the_wrong_labelled_turns_most_confident_first():
    assert texts(report(), ".errors .said") == ["Line 2.", "Line 1."]
    assert texts(report(RECORDS[:1]), ".errors li") == ["None."]
    assert len(report([record(i, label="joy") for i in range(50)]).select(".errors li")) == 10


def test_reliability_puts_confidence_across_and_accuracy_up():
    page = report()
    calibrated, too_sure = page.select(".bins circle")
    width, height = float(page.select_one(".ideal")["x2"]), float(page.select_one(".ideal")["y1"])
    assert (float(calibrated["cx"]), float(calibrated["cy"])) == (width / 2, height / 2)
    assert (float(too_sure["cx"]), float(too_sure["cy"])) == (0.9 * width, height)
    assert float(calibrated["r"]) > float(too_sure["r"])


@pytest.mark.parametrize(
    ("f1s", "best"), [([0.0], 1), ([0.3, 0.5, 0.5], 2), ([i / 100 for i in range(100)], 100)]
)
def test_the_first_best_epoch_is_marked_on_both_curves(f1s, best):
    page = report(f1s=f1s)
    assert texts(page, ".best") == [f"Best: {best}"] * 2
    assert len(page.select("g.train circle")) == len(f1s)


def test_a_loss_that_is_not_finite_is_left_out():
    page = report(loss=math.nan)
    assert not page.select("g.train circle")
    assert page.select("g.validation circle")


@given(st.lists(st.floats(0, 1e12), min_size=1, max_size=4))
def test_an_axis_holds_its_values_between_a_few_ticks(values):
    axis = value_axis(values)
    assert all(0 <= axis.at(value) <= 100 for value in values)
    assert len(axis.ticks) <= 8


@settings(max_examples=30)
@given(text=visible)
def test_hostile_text_stays_text(text):
    page = report(saying(text), name=text)
    assert structure(page) == structure(report(saying("plain")))
    assert page.select_one(".said").get_text() == printable(text)
