import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax
from sklearn import metrics

from scfa_jax.metrics import score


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
    theirs = metrics.precision_recall_fscore_support(*pair, labels=classes)
    np.testing.assert_allclose(per_class, np.transpose(theirs))
