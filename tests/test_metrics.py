import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax
from sklearn import metrics

from scfa_jax.metrics import fit_temperature, reference_scores, score


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.lists(st.integers(-1, 3), min_size=1).filter(lambda x: max(x) >= 0), st.integers(0, 99))
def test_scores_equal_scikit_learns(labels, seed):
    labels, classes = np.array(labels), [0, 1, 2, 3]
    predicted = log_softmax(np.random.default_rng(seed).normal(size=(len(labels), 4)), -1)
    ours = score(labels, predicted, "abcd")
    probabilities = np.exp(predicted[labels >= 0])
    pair = labels[labels >= 0], probabilities.argmax(-1)
    assert ours["utterances"] == len(pair[0])
    assert ours["accuracy"] == pytest.approx(metrics.accuracy_score(*pair))
    assert ours["loss"] == pytest.approx(metrics.log_loss(pair[0], probabilities, labels=classes))
    for average in ("weighted", "macro"):
        assert ours[f"{average}_f1"] == pytest.approx(metrics.f1_score(*pair, average=average))
    assert ours["confusion"] == metrics.confusion_matrix(*pair, labels=classes).tolist()
    per_class = [list(ours["per_class"][name].values()) for name in "abcd"]
    theirs = metrics.precision_recall_fscore_support(*pair, labels=classes, average=None)
    np.testing.assert_allclose(per_class, np.transpose(theirs))


def sampled(temperature, turns=20_000):
    """Logits, and labels that follow them at that temperature."""
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 3, (turns, 3))
    return (logits / temperature + rng.gumbel(size=logits.shape)).argmax(1), logits


@pytest.mark.parametrize("truth", [0.5, 3.0])
def test_the_fitted_temperature_is_the_true_one_and_removes_the_calibration_error(truth):
    labels, logits = sampled(truth)
    temperature = fit_temperature(labels, logits)
    assert temperature == pytest.approx(truth, rel=0.05)
    raw, fitted = (score(labels, logits, "abc", each) for each in (1, temperature))
    assert fitted["calibration_error"] < 0.015 < 0.05 < raw["calibration_error"]
    assert fitted["confusion"] == raw["confusion"]


def test_a_few_right_answers_do_not_make_a_model_certain():
    labels, logits = np.array([0, 1, 0, -1]), np.array([[9.0, 0], [0, 9], [9, 0], [0, 99]])
    (only,) = score(labels, logits, "ab", fit_temperature(labels, logits))["reliability"]
    assert only == {"confidence": pytest.approx(0.875, abs=0.01), "accuracy": 1, "utterances": 3}


def test_calibration_error_weighs_each_bins_gap_by_its_turns():
    logits = np.log([[0.9, 0.1]] * 3 + [[0.45, 0.55]])
    error = score(np.array([0, 0, 1, 1]), logits, "ab")["calibration_error"]
    assert error == pytest.approx((3 * (0.9 - 2 / 3) + 0.45) / 4)


def test_reference_scores_are_those_of_the_commonest_label_and_of_the_turn_logits():
    rng = np.random.default_rng(0)
    labels = rng.choice([-1, 0, 1, 2], 200, p=[0.4, 0.1, 0.3, 0.2])
    logits, alone = rng.normal(size=(2, 200, 3))
    ours, scored = reference_scores(labels, logits, alone, np.arange(200) // 5), labels >= 0
    for name, guesses in {"majority": np.ones(200), "without_context": alone.argmax(1)}.items():
        theirs = metrics.f1_score(labels[scored], guesses[scored], average="weighted")
        assert ours[f"{name}_weighted_f1"] == pytest.approx(theirs)
    lone = reference_scores(labels, logits, None, np.zeros(200, int))
    assert (lone["weighted_f1_interval"], lone["without_context_weighted_f1"]) == (None, None)


def test_the_interval_is_as_wide_as_the_number_of_conversations_and_not_of_turns_implies():
    def interval(conversations, turns):
        """A conversation is all right or all wrong, so its further turns tell nothing."""
        number = np.arange(conversations).repeat(turns)
        labels = number % 2
        guesses = np.where(number < conversations / 2, labels, 1 - labels)
        return reference_scores(labels, np.eye(2)[guesses], None, number)["weighted_f1_interval"]

    assert interval(100, 1) == pytest.approx([0.5 - 1.96 * 0.05, 0.5 + 1.96 * 0.05], abs=0.015)
    assert interval(100, 20) == pytest.approx(interval(100, 1))
