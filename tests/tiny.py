"""A tiny model and small invented conversations to run it on."""

import csv
import dataclasses
import functools

import jax
import numpy as np

from scfa_jax.config import load_settings
from scfa_jax.conversation import Conversation, Turn
from scfa_jax.data.batching import Share, make_batch
from scfa_jax.data.dataset import Dataset
from scfa_jax.data.plan import Capacity, enlarge
from scfa_jax.features.frontend import make_frontend
from scfa_jax.features.words import UNKNOWN
from scfa_jax.model.scfa import SCFA
from scfa_jax.training.state import initial_state
from tests.trees import write_wav

EMOTIONS = ("calm", "cross", "glad")
WORDS = (UNKNOWN, "the", "kettle", "is", "gone", "lovely", "again", "never")
SIZES = {
    "model.width": "12",
    "model.heads": "2",
    "model.hidden": "16",
    "audio.channels": "(4,4,4,4)",
    "text.vectors": "none",
}
FLAGS = [f"--config.{key}={value}" for key, value in SIZES.items()]
NO_NOISE = {"model.dropout": "0", "text.dropout": "0", "audio.warp": "0", "audio.colour": "0"}
CAPACITY = Capacity(turns=24, word_rows=8, row_words=16, frames=1024, clip_frames=64)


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


def dataset(talks, chosen=None):
    chosen = chosen or settings()
    return Dataset(talks, chosen, EMOTIONS, make_frontend(chosen, WORDS, "", ""))


def batch(talks, chosen=None, capacity=CAPACITY, devices=1):
    data = dataset(talks, chosen)
    return make_batch(data, data.windows, enlarge(capacity, data), Share(devices, range(devices)))


def constants():
    rng = np.random.default_rng(0)
    mean = np.float32([-6, 0, 0]) + rng.normal(0, 0.1, (40, 3)).astype(np.float32)
    return {
        "text": {"vectors": rng.normal(size=(len(WORDS), 5)).astype(np.float32)},
        "audio": {"mean": mean, "scale": np.full((40, 3), 1.5, np.float32)},
    }


def model(chosen=None, **fields):
    return SCFA(chosen or settings(), len(EMOTIONS), len(WORDS), **fields)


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
