"""Live mode."""

import dataclasses

import numpy as np
import pytest

from scfa_jax import Turn, UserError
from scfa_jax.encoders import clip_encoder
from scfa_jax.inference import scoring
from tests.inference.conftest import table
from tests.tiny import assert_close
from tests.trees import tone, write_wav


@pytest.mark.parametrize("variants", ["causal", "causal,pretrained", "causal,audio_only"])
def test_live_predictions_equal_those_of_the_whole_call(build, call, variants):
    recognizer = build(variants)[0]
    live, offline = list(map(recognizer.stream(), call)), recognizer.predict(call)
    assert_close(table(live), table(offline), 1e-4)
    for ours, theirs in zip(live, offline, strict=True):
        assert (ours.turn, ours.notes, ours.audio) == (theirs.turn, theirs.notes, theirs.audio)
        assert_close(np.array(ours.attended)[..., 1:], np.array(theirs.attended)[..., 1:], 1e-4)


def test_the_work_for_a_turn_does_not_grow_with_the_call(build, tmp_path, monkeypatch):
    stream, lengths, decoded = build("causal")[0].stream(), set(), []
    encode, decode = scoring.encode_segments, clip_encoder.read_recording

    def watched(model, variables, modality, segments, *rest):
        segments = list(segments)
        lengths.add((modality, *(len(segment.values) for segment in segments)))
        return encode(model, variables, modality, segments, *rest)

    monkeypatch.setattr(scoring, "encode_segments", watched)
    monkeypatch.setattr(clip_encoder, "read_recording", lambda *a: decoded.append(a) or decode(*a))
    path = write_wav(tmp_path / "call.wav", tone(6, 16_000))
    for i in range(60):
        stream(Turn(text="the kettle", audio=path, start=i / 10, end=(i + 1) / 10))
    assert (lengths, len(decoded)) == ({("text", 2), ("audio", 11)}, 1)


def test_a_refused_turn_leaves_the_call_as_it_was(build, call):
    recognizer = build("causal")[0]
    stream = recognizer.stream()
    first = stream(call[0])
    for fields in ({"audio": "nowhere.wav", "start": 1}, {"text": "gone " * 3000}):
        with pytest.raises(UserError, match="Turn 1"):
            stream(dataclasses.replace(call[1], **fields))
    assert_close(table([first, stream(call[1])]), table(recognizer.predict(call[:2])))


def test_a_model_that_looks_ahead_refuses_to_stream(build):
    with pytest.raises(UserError, match="causal variant"):
        build("")[0].stream()
