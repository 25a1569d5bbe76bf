"""The Python interface."""

import dataclasses
import wave

import jax
import numpy as np
import pytest

from scfa_jax import Turn, UserError
from scfa_jax.runtime.devices import scoring_devices
from tests.inference.conftest import LONGEST, log_table, table
from tests.tiny import assert_close
from tests.trees import tone, write_wav


@pytest.fixture(scope="module")
def recognizer(build):
    return build("")[0]


@pytest.mark.parametrize(
    ("variants", "changes"),
    [
        ("", {}),
        ("causal,pretrained", {}),
        ("pretrained", {"audio__kind": "mel_cnn"}),
        ("pretrained", {"text__kind": "glove_gru"}),
    ],
)
def test_prediction_equals_the_model_as_training_applies_it(build, variants, changes):
    recognizer, data, forward, batch = build(variants, **changes)
    expected = jax.nn.softmax(jax.jit(forward)(batch))[:LONGEST]
    assert_close(table(recognizer.predict(data.conversations[0].turns)), expected, 1e-4)


def test_several_accelerators_would_predict_the_same(build, recognizer, call, monkeypatch):
    expected = table(recognizer.predict(call))
    monkeypatch.setattr(jax, "default_backend", lambda: "tpu")
    sharded = build.__wrapped__("")[0]
    assert len(scoring_devices()) == 4
    assert_close(table(sharded.predict(call)), expected, 1e-4)


@pytest.mark.parametrize("variants", ["", "causal,pretrained"])
def test_embeddings_and_the_flax_module_agree_with_predictions(build, call, variants):
    recognizer, talks = build(variants)[0], [call[:7], [], call[10:13]]
    logits, embeddings = recognizer.embed(talks)
    expected = table(each for talk in recognizer.predict(talks) for each in talk)
    assert_close(np.asarray(jax.nn.softmax(logits)), expected)
    apply = jax.jit(
        lambda batch: recognizer.model.apply(recognizer.variables, batch, mutable=["embeddings"])
    )
    direct, sown = apply(recognizer.batch(talks))
    assert_close((direct, *sown["embeddings"]["turns"]), (logits, embeddings), 1e-3)
    assert embeddings.shape == (10, 4 * 12)


def test_many_conversations_equal_each_alone(recognizer, call):
    talks = [call[:3], [], call, call[5:6]]
    together = recognizer.predict(talks)
    assert [[(p.conversation, p.turn) for p in each] for each in together] == [
        [(str(number), turn) for turn in range(len(talk))] for number, talk in enumerate(talks)
    ]
    for predictions, talk in zip(together, talks, strict=True):
        assert_close(table(predictions), table(recognizer.predict(iter(talk))))


def test_a_long_conversation_is_judged_in_windows_of_the_length_that_training_saw(recognizer, call):
    predictions = recognizer.predict(call)
    assert_close(table(predictions[:8]), table(recognizer.predict(call[:LONGEST])[:8]))
    assert_close(table(predictions[8:14]), table(recognizer.predict(call[6:16])[2:8]))


def test_fifty_speakers_and_thousands_of_turns(build):
    recognizer = build("text_only")[0]
    turns = [Turn(speaker=f"S{i % 50}", text="the kettle " * (i % 3)) for i in range(6000)]
    probabilities = table(recognizer.predict(turns))
    # Windows start every 6 turns and texts repeat every 3, in every group of windows.
    assert_close(probabilities[8:-20], probabilities[14:-14])


def test_a_prediction_names_the_earlier_turns_that_it_attended_to_most(recognizer, call):
    for prediction in recognizer.predict(call):
        turns, weights = np.reshape(prediction.attended, (-1, 2)).T
        assert len(set(turns)) == len(turns) >= min(prediction.turn, 2)
        assert all(max(prediction.turn - LONGEST, -1) < turn < prediction.turn for turn in turns)
        assert list(weights) == sorted(weights, reverse=True)
        assert weights.sum() < 1


def test_arrays_equal_their_file_in_any_layout(recognizer, tmp_path):
    samples = (np.stack([tone(0.5, 44_100), tone(0.5, 44_100, 900)], 1) * 2**15).astype(np.int16)
    with wave.open(str(path := tmp_path / "stereo.wav"), "wb") as file:
        file.setparams((2, 2, 44_100, 0, "NONE", ""))
        file.writeframes(samples.tobytes())

    def judged(audio, **fields):
        return log_table(recognizer.predict([Turn(text="gone", audio=audio, **fields)]))

    for array in (samples, samples.T / 2**15, samples.astype(np.int32) << 16):
        assert_close(judged(array, sample_rate=44_100), judged(str(path)), 1e-2)
    right = judged(samples[:, 1], sample_rate=44_100)
    assert_close(judged(samples, sample_rate=44_100, channel=1), right)
    assert np.abs(right - judged(path)).max() > 0.1


def test_turns_cut_from_a_recording_equal_their_clips(recognizer, tmp_path):
    sound = np.random.default_rng(0).normal(0, 0.1, 16_000) * np.linspace(0, 1, 16_000)
    whole, cuts = write_wav(tmp_path / "call.wav", sound), [(0.5, 1.0), (0, 0.25), (0.2, 0.6)]
    clips = [
        Turn(audio=write_wav(tmp_path / f"{a}.wav", sound[round(a * 16e3) : round(b * 16e3)]))
        for a, b in cuts
    ]
    cut = [Turn(audio=whole, start=a, end=b) for a, b in cuts]
    assert_close(table(recognizer.predict(cut)), table(recognizer.predict(clips)))


def test_notes_say_when_sound_is_absent_or_shortened(build, recognizer):
    sounds = [tone(1, 8000), tone(1.02, 8000), np.zeros((0, 2))]
    turns = [Turn(text="gone", audio=sound, sample_rate=8000) for sound in sounds]
    turns.append(Turn(text="again"))
    notes = [each.record().get("notes") for each in recognizer.predict(turns)]
    assert notes == [None, ["shortened_audio"], ["no_audio"], ["no_audio"]]
    notes = [each.notes for each in build("text_only")[0].predict(turns)]
    assert notes == [("no_audio",)] * 3 + [()]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"audio": "nowhere.wav"}, "nowhere.wav: missing"),
        ({"audio": __file__}, "test_recognizer.py: corrupt"),
        ({"start": 50, "end": 51}, "past the recording's end"),
        ({"start": 2, "end": 1}, "before it starts"),
        ({"start": "0:01"}, "not a time"),
        ({"end": float("nan")}, "not a time"),
        ({"text": "gone " * 2001, "audio": "nowhere.wav"}, "the limit is 2,000"),
        ({"text": float("nan")}, "Give a string"),
        ({"audio": np.zeros(99)}, "sample_rate=16000"),
        ({"audio": (np.zeros(99), 8000)}, "an array and its sample_rate"),
        ({"audio": np.zeros(99, int), "sample_rate": 8000}, "floats, int16 or int32"),
        ({"audio": np.zeros((99, 40)), "sample_rate": 8000}, "shape"),
        ({"audio": np.full(99, 3000.0), "sample_rate": 8000}, "within -1 and 1"),
        ({"audio": np.full(99, np.nan), "sample_rate": 8000}, "finite"),
    ],
)
def test_a_bad_turn_is_named_with_its_fault(recognizer, call, fields, message):
    with pytest.raises(UserError, match=f"^Turn 1: .*{message}"):
        recognizer.predict([call[0], dataclasses.replace(call[1], **fields)])


@pytest.mark.parametrize("given", ["calls.csv", Turn(text="gone"), ["gone"], [{"text": "gone"}]])
def test_what_is_not_a_list_of_turns_is_refused(recognizer, given):
    with pytest.raises(UserError, match="Turn"):
        recognizer.predict(given)


def test_prediction_leaves_no_trace_of_the_sound(recognizer, call, tmp_path, monkeypatch):
    monkeypatch.setenv("SCFA_CACHE", str(tmp_path))
    assert len(recognizer.predict(call)) == len(call)
    assert not list(tmp_path.iterdir())
