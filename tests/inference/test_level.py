"""A recording's gain and offset change nothing. A turn's loudness beside its speaker's does."""

import dataclasses

import numpy as np
import pytest

from scfa_jax.audio.decoding import decode
from scfa_jax.audio.timeline import SAMPLE_RATE
from tests.inference.conftest import log_table
from tests.tiny import assert_close

# Features are stored in float16, so a rounding error in the samples can flip their last bit.
TOLERANCE = 1e-2


def recorded(turn, gain=1.0, offset=0.0):
    if turn.audio is None:
        return turn
    samples = gain * decode(turn.audio) + offset
    return dataclasses.replace(turn, audio=samples, sample_rate=SAMPLE_RATE)


@pytest.mark.parametrize("variants", ["causal", "causal,pretrained"])
@pytest.mark.parametrize(("gain", "offset"), [(0.1, 0), (7, 0), (1, 0.05)])
def test_gain_and_offset_change_no_prediction_offline_or_live(build, call, variants, gain, offset):
    recognizer = build(variants)[0]
    expected = log_table(recognizer.predict(call))
    changed = [recorded(turn, gain, offset) for turn in call]
    assert_close(log_table(recognizer.predict(changed)), expected, TOLERANCE)
    assert_close(log_table(map(recognizer.stream(), changed)), expected, TOLERANCE)


def test_one_partys_gain_changes_nothing_and_a_raised_voice_does(build, call):
    recognizer = build("causal,pretrained,audio_only", model__turn_classifier=False)[0]
    expected = log_table(recognizer.predict(call))
    quiet_party = [recorded(turn, 0.1 if turn.speaker == "Ana" else 1) for turn in call]
    assert_close(log_table(recognizer.predict(quiet_party)), expected, TOLERANCE)
    raised = log_table(recognizer.predict([*call[:9], recorded(call[9], 7), *call[10:]]))
    assert np.abs(raised - expected)[9].max() > 5 * TOLERANCE
