"""A tiny model and small invented conversations to run it on."""

import csv
import dataclasses
import functools

import jax
import numpy as np

from scfa_jax.config import load_settings
from scfa_jax.conversation import Conversation, Turn, turn_ranges, turns_in
from scfa_jax.data.batching import Shard, make_batch
from scfa_jax.data.budgets import ShortRows, SingleRow
from scfa_jax.data.dataset import Dataset
from scfa_jax.data.plan import Capacity
from scfa_jax.data.windows import Window
from scfa_jax.encoders.glove_gru.words import UNKNOWN
from scfa_jax.experiments.prepare import prepare
from scfa_jax.parts import Parts
from scfa_jax.training.state import initial_state
from tests.trees import write_wav

EMOTIONS = ("calm", "cross", "glad")
WORDS = (UNKNOWN, "the", "kettle", "is", "gone", "lovely", "again", "never")
SIZES = {
    "model.width": "12",
    "model.heads": "2",
    "model.hidden": "16",
    "audio.channels": "(4,4,4,4)",
    "audio.scoring_precision": "float32",  # So that tests can ask for exact equality.
    "text.vectors": "none",
}
FLAGS = [f"--config.{key}={value}" for key, value in SIZES.items()]
NO_NOISE = {"model.dropout": "0", "text.dropout": "0", "audio.warp": "0", "audio.colour": "0"}
CAPACITY = Capacity(24, {"text": ShortRows(8, 16), "audio": SingleRow(1024, 64, 32, 512)})
ROOMY = Capacity(40, {"text": ShortRows(3, 48), "audio": SingleRow(2048, 64, 32, 512)})


def settings(variants="", **overrides):
    changes = {key.replace("__", "."): str(value) for key, value in overrides.items()}
    return load_settings(f"manifest:{variants}", SIZES | NO_NOISE | changes)


def conversations(folder, lengths, seed=0):
    rng = np.random.default_rng(seed)

    def turn(name):
        noise = rng.normal(0, rng.uniform(0.01, 0.2), rng.integers(100, 6000))
        return Turn(
            speaker=str(rng.choice(["Ana", "Bo", "Cy"])),
            text=" ".join(rng.choice(WORDS[1:], rng.integers(1, 7))),
            audio=write_wav(folder / f"{seed}_{name}.wav", noise),
            emotion=str(rng.choice(EMOTIONS)),
        )

    return [
        Conversation(f"c{i}", tuple(turn(f"{i}_{j}") for j in range(length)))
        for i, length in enumerate(lengths)
    ]


def write_manifest(path, talks, rename=str, audio=str):
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["conversation", "speaker", "text", "audio", "emotion"])
        for talk in talks:
            writer.writerows(
                [talk.id, rename(turn.speaker), turn.text, audio(turn.audio), turn.emotion]
                for turn in talk.turns
            )
    return path


def changed(conversation, index, **fields):
    turns = list(conversation.turns)
    turns[index] = dataclasses.replace(turns[index], **fields)
    return Conversation(conversation.id, tuple(turns))


def parts(chosen=None, words=WORDS):
    """With encoders that are ready, as if fitted to a corpus of these words."""
    made = Parts(chosen or settings())
    if "text" in made.encoders:
        made.encoders["text"].state.values["vocabulary"] = words
    return made


def dataset(talks, chosen=None):
    made, turns = parts(chosen), turns_in(talks)
    features = {name: encoder.features(turns) for name, encoder in made.encoders.items()}
    return Dataset(talks, features, made.settings, EMOTIONS)


def batch(talks, chosen=None, capacity=CAPACITY, devices=1):
    windows = [Window(turns, turns) for turns in turn_ranges(talks)]
    return make_batch(dataset(talks, chosen), windows, capacity, Shard(devices, range(devices)))


def constants():
    rng = np.random.default_rng(0)
    mean = np.float32([-6, 0, 0]) + rng.normal(0, 0.1, (40, 3)).astype(np.float32)
    return {
        "text": {"vectors": rng.normal(size=(len(WORDS), 5)).astype(np.float32)},
        "audio": {"mean": mean, "scale": np.full((40, 3), 1.5, np.float32)},
    }


def model(chosen=None, **fields):
    return parts(chosen).model(len(EMOTIONS)).clone(**fields)


def state(network, example):
    start = jax.jit(functools.partial(initial_state, network))
    return jax.device_get(start(jax.random.key(0), {"constants": constants()}, example))


def jumbled(tree, seed=0):
    """Fresh biases are zero and scales one, which would hide their misuse."""
    rng = np.random.default_rng(seed)
    return jax.tree.map(lambda x: (x + rng.normal(0, 0.2, x.shape)).astype(x.dtype), tree)


def assert_close(actual, expected, tolerance=1e-5):
    check = functools.partial(np.testing.assert_allclose, atol=tolerance, rtol=tolerance)
    jax.tree.map(check, actual, expected)


def prepared_model(chosen):
    """A run's parts, what was prepared for them, their model, its first variables and a batch."""
    prepared = prepare(made := Parts(chosen))
    data, spec = prepared.datasets["train"], prepared.spec
    example = make_batch(data, data.training_windows[:1], prepared.capacity)
    initial = prepared.weights | {"constants": spec.constants}
    return made, prepared, made.model(len(spec.emotions)), initial, example
