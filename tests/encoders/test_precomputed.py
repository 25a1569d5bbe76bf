"""Precomputed features, from their files to a model that uses them."""

import dataclasses

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from scfa_jax import Recognizer, Turn, UserError
from scfa_jax.conversation import Conversation, turns_in
from scfa_jax.transcripts.feature_files import FeatureFile, feature_vector
from scfa_jax.transcripts.reading import read_conversations
from tests import tiny
from tests.command import read_json, read_lines, scfa
from tests.inference.conftest import table

TALK = Conversation("c", tuple(Turn(id=name, origin=f"m.csv:{name}") for name in "ab"))


def vectors(path, talk=TALK):
    (attached,) = FeatureFile(str(path), "audio").attach("train", [talk])
    return [turn.audio_features for turn in attached.turns]


def test_all_three_forms_give_the_same_vectors(tmp_path):
    arrays = {"a": np.float32([1, np.nan]), "b": np.float32([[1, 2], [3, np.nan]])}
    np.savez(tmp_path / "f.npz", **arrays)
    safetensors.numpy.save_file(arrays, tmp_path / "f.SafeTensors")
    (tmp_path / "f").mkdir()
    for name, array in arrays.items():
        np.save(tmp_path / "f" / name, array)
    for name in ("f.npz", "f.SafeTensors", "f"):
        np.testing.assert_array_equal(vectors(tmp_path / name), [[1, np.nan], [2, 2]])


@given(st.integers(1, 5), st.integers(1, 5), st.sampled_from(["float16", "float64", "int32"]))
def test_frames_are_averaged(frames, width, dtype):
    array = np.arange(frames * width).reshape(frames, width).astype(dtype)
    for form in (array, array[None], array.tolist()):
        tiny.assert_close(feature_vector(form), array.mean(0, dtype=np.float32))


def test_a_turn_with_no_array_or_no_value_lacks_the_modality(tmp_path, caplog):
    np.savez(tmp_path / "f.npz", a=[np.nan, np.nan])
    assert vectors(tmp_path / "f.npz") == [None, None]
    assert "no array for 1 of the 2 turns of train, such as 'b' at m.csv:b" in caplog.text


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": [1.0]}, "no turn of train. Its first id is 'x', and that of m.csv:a is 'a'"),
        ({"a": [1.0], "b": [1.0, 2.0]}, "'b' has 2 features, but 'a' has 1"),
        ({"a": [np.inf]}, "array 'a'.*infinite"),
        ({"a": ["high"]}, "Give a vector of numbers"),
        ({"a": np.zeros((2, 2, 2))}, r"shape \(2, 2, 2\)"),
        ({"a": np.array([{}])}, "allow_pickle=False"),
    ],
)
def test_unusable_arrays_are_named(tmp_path, arrays, message):
    np.savez(tmp_path / "f.npz", **arrays)
    with pytest.raises(UserError, match=message):
        vectors(tmp_path / "f.npz")


@pytest.mark.parametrize("names", [("caf\xe9", "cafe\u0301"), ("cafe\u0301", "caf\xe9")])
def test_an_accent_in_an_id_may_be_stored_either_way(tmp_path, names):
    np.save(tmp_path / names[0], [1.0])
    assert vectors(tmp_path, Conversation("c", (Turn(id=names[1]),))) == [1.0]


@pytest.mark.parametrize("content", [b"1 2 3 4 5", b'\x93NUMPY\x01\x00\x08\x00{"a": (\n'])
def test_a_damaged_array_is_named_with_no_advice_to_unpickle_it(tmp_path, content):
    (tmp_path / "a.npy").write_bytes(content)
    with pytest.raises(UserError, match=r"array 'a' cannot be used(?!.*pickle)"):
        vectors(tmp_path)


@pytest.mark.parametrize("name", ["f.npz", "f.safetensors", "f.pkl"])
def test_a_missing_or_foreign_file_is_named(tmp_path, name):
    with pytest.raises(UserError, match="does not exist"):
        vectors(tmp_path / name)
    (tmp_path / name).write_bytes(b"\x80\x04N.")
    with pytest.raises(UserError, match=name):
        vectors(tmp_path / name)


def test_turns_cut_from_one_recording_need_ids_of_their_own(tmp_path):
    np.savez(tmp_path / "f.npz", call=[1.0])
    whole = Turn(audio=tmp_path / "call.wav")
    assert vectors(tmp_path / "f.npz", Conversation("c", (whole, whole))) == [1, 1]
    with pytest.raises(UserError, match="has the id 'call', and so has"):
        vectors(tmp_path / "f.npz", Conversation("c", (whole, dataclasses.replace(whole, end=1))))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Only the audio features tell the emotion, on a scale that needs standardising."""
    folder, rng = tmp_path_factory.mktemp("precomputed"), np.random.default_rng(0)
    emotions = rng.integers(3, size=240)
    rows = (f"t{i},c{i // 6},{i % 2},,{tiny.EMOTIONS[e]}\n" for i, e in enumerate(emotions))
    (folder / "calls.csv").write_text("ID,conversation,speaker,text,emotion\n" + "".join(rows))
    signal = np.c_[np.eye(3)[emotions] * 1e-3 + 5, np.ones(240), np.full(240, np.nan)]
    np.savez(folder / "audio.npz", **{f"t{i}": row for i, row in enumerate(signal)})
    np.savez(folder / "text.npz", **{f"t{i}": rng.normal(size=(2, 4)) for i in range(240)})
    assert train(folder).result
    return folder


def features(folder):
    return [f"--config.{name}.features={folder / name}.npz" for name in ("text", "audio")]


def train(folder, *flags):
    places = f"--config.data.root={folder / 'calls.csv'}", f"--workdir={folder / 'run'}"
    quick = "--config.train.epochs=3", "--config.train.learning_rate=0.01"
    return scfa("--config=manifest", *tiny.FLAGS[:3], *places, *quick, *features(folder), *flags)


def test_a_model_learns_from_features_that_the_training_split_standardises(folder):
    scores = read_json(folder / "run/test/metrics.json")
    assert scores["accuracy"] > 0.9
    assert scfa("eval", "--workdir", folder / "run", "--split=test").result == scores
    held = {
        line["id"]
        for split in ("validation", "test")
        for line in read_lines(folder / "run" / split / "predictions.jsonl")
    }
    training = [
        row.mean(0) for name, row in np.load(folder / "text.npz").items() if name not in held
    ]
    mean = np.load(folder / "run/inputs/constants.npz")["text/mean"]
    tiny.assert_close(mean, np.mean(training, 0))


def test_the_command_a_file_and_turns_give_the_same_predictions(folder, tmp_path):
    places = "--workdir", folder / "run", "--input", folder / "calls.csv"
    assert scfa("predict", *places, "--output", tmp_path / "out.csv", *features(folder)).status == 0
    # The output keeps the ids, so that it can be corrected and scored or trained on.
    assert turns_in(read_conversations(tmp_path / "out.csv"))[7].id == "t7"
    assert scfa("eval", *places, *features(folder)).result["accuracy"] > 0.9
    assert "--config.text.features=FILE" in scfa("predict", *places).err

    recognizer = Recognizer.load(folder / "run")
    files = {name: folder / f"{name}.npz" for name in ("text", "audio")}
    expected = recognizer.predict_file(folder / "calls.csv", features=files)[:6]
    text, audio = map(np.load, files.values())
    turns = [
        Turn(speaker=str(i % 2), text_features=text[f"t{i}"], audio_features=audio[f"t{i}"])
        for i in range(6)
    ]
    tiny.assert_close(table(recognizer.predict(turns)), table(expected))
    assert recognizer.predict([Turn(text_features=text["t0"])])[0].notes == ("no_audio",)
    with pytest.raises(UserError, match=r"Turn 0: this turn has 2 audio features, .* takes 5"):
        recognizer.predict([Turn(text_features=text["t0"], audio_features=[1, 2])])


def test_other_features_are_no_way_to_resume_or_to_score_a_split(folder, tmp_path):
    other = {name: row + 1 for name, row in np.load(folder / "audio.npz").items()}
    np.savez(tmp_path / "other.npz", **other)
    flag = f"--config.audio.features={tmp_path / 'other.npz'}"
    assert "has other audio" in train(folder, flag).err
    assert "has other audio" in scfa("eval", "--workdir", folder / "run", "--split=test", flag).err
