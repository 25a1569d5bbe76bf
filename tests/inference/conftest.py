"""Recognizers with random weights, which show any change in their input."""

import functools

import jax
import numpy as np
import pytest

from scfa_jax.inference.ensemble import Member
from scfa_jax.inference.recognizer import Recognizer
from scfa_jax.inference.scoring import Scorer
from scfa_jax.training.state import initial_state
from tests import tiny
from tests.tiny_encoders import write_bert, write_whisper

LONGEST = 10  # Turns in a training conversation.


@pytest.fixture(scope="package")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("inference")


@pytest.fixture(scope="package")
def build(folder):
    """From variants to a recognizer, its training set, and the model as training applies it."""
    manifest = tiny.write_manifest(folder / "calls.csv", tiny.conversations(folder, [LONGEST] * 4))
    encoders = {
        "text__encoder": write_bert(folder / "bert"),
        "audio__encoder": write_whisper(folder / "whisper"),
        "text__window_tokens": 32,
    }

    @functools.cache
    def built(variants, **changes):
        options = {"data__root": manifest, "audio__max_seconds": 1, "train__precision": "float32"}
        options |= changes
        settings = tiny.settings(variants, **options, **(encoders if "pre" in variants else {}))
        parts, (datasets, spec, *_), model, initial, batch = tiny.prepared_model(settings)
        state = jax.jit(functools.partial(initial_state, model))(jax.random.key(0), initial, batch)
        weights = tiny.jumbled(jax.device_get(state.weights))
        forward = functools.partial(model.apply, weights | {"constants": spec.constants})
        recognizer = Recognizer(Member(Scorer(parts, spec, weights), 1.0))
        return recognizer, datasets["train"], forward, batch

    return built


@pytest.fixture(scope="package")
def call(folder):
    """Longer than any in training, with turns that lack words or sound and one of many words."""
    (talk,) = tiny.conversations(folder, [27], seed=1)
    talk = tiny.changed(tiny.changed(talk, 4, text=""), 11, audio=None)
    return list(tiny.changed(talk, 15, text="the kettle is gone " * 40).turns)


def table(predictions):
    return np.array([list(each.probabilities.values()) for each in predictions])


def log_table(predictions):
    """Random weights can give probabilities so near 0 and 1 that they would hide a change."""
    return np.log(table(predictions))
