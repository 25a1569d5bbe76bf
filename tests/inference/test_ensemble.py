"""Several runs loaded as one."""

import json
import shutil

import numpy as np
import pytest
from scipy.special import softmax

from scfa_jax import Recognizer, UserError
from tests.inference.conftest import table
from tests.test_stored_runs import STORED
from tests.tiny import assert_close

RUNS = [STORED / "format_3/run", STORED / "format_4/run"]
CALLS = STORED / "format_4/calls.csv"


def test_an_ensemble_gives_the_mean_of_its_runs_probabilities():
    ensemble, alone = Recognizer.load(RUNS), [Recognizer.load(run) for run in RUNS]
    first, second = (table(each.predict_file(CALLS)) for each in alone)
    assert np.abs(first - second).max() > 0.01
    predictions, turns = ensemble.predict_file(CALLS), ensemble.read(CALLS)
    assert_close(table(predictions), (first + second) / 2)
    right = np.mean([each.emotion == each.label for each in predictions])
    assert ensemble.evaluate_file(CALLS)["accuracy"] == pytest.approx(right)
    logits, embeddings = ensemble.embed(turns)
    assert_close(softmax(logits, 1), table(predictions))
    assert_close(embeddings, np.hstack([each.embed(turns).embeddings for each in alone]))
    with pytest.raises(UserError, match="no single Flax module"):
        ensemble.batch(turns)


def test_an_ensemble_of_unlike_models_judges_a_live_call_as_it_does_the_whole(build, call):
    members = (build(variants)[0]._members[0] for variants in ("causal,audio_only", "causal"))
    ensemble = Recognizer(*members)
    live, offline = list(map(ensemble.stream(), call)), ensemble.predict(call)
    assert_close(table(live), table(offline), 1e-4)
    assert [each.notes for each in live] == [each.notes for each in offline]
    assert offline[4].notes == ("no_words",)


def test_runs_with_other_emotions_form_no_ensemble(tmp_path):
    inputs = shutil.copytree(RUNS[1], tmp_path / "run") / "inputs/inputs.json"
    inputs.write_text(json.dumps(json.loads(inputs.read_text()) | {"emotions": ["calm", "glad"]}))
    with pytest.raises(UserError, match="cannot form an ensemble"):
        Recognizer.load([RUNS[1], tmp_path / "run"])
    with pytest.raises(UserError, match="empty"):
        Recognizer.load([])
