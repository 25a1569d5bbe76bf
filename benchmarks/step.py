"""Times the paper's training step alone, on random arrays of MELD's shapes. Prints a line of JSON.

    python -m benchmarks.step

It reads no data, so beside JAX it needs only flax, optax, jaxtyping, pydantic and platformdirs.
"""

import argparse
import functools
import json
import statistics
import time

import jax
import numpy as np

from scfa_jax.batch import PAD, Batch, Rows, Turns
from scfa_jax.encoders.glove_gru.module import GloveGru
from scfa_jax.encoders.mel_cnn.module import MelCnn
from scfa_jax.model.scfa import SCFA
from scfa_jax.runtime.devices import tune_process
from scfa_jax.runtime.precision import compute_dtype
from scfa_jax.settings import Settings
from scfa_jax.training.parallel import compile_step, place, replicate
from scfa_jax.training.state import initial_state
from scfa_jax.training.step import StepConstants

EMOTIONS, VOCABULARY, DIALOGUE_TURNS = 7, 8000, 10
WORDS, FRAMES, FRAME_ROOM, TURNS_PER_ROW = 12, 320, 336, 8


def random_batch(turns: int, rng: np.random.Generator) -> Batch:
    turn = np.arange(turns, dtype=np.int32)
    speakers, labels = (rng.integers(n, size=turns, dtype=np.int32) for n in (3, EMOTIONS))
    word_turn = turn.repeat(WORDS).reshape(-1, TURNS_PER_ROW * WORDS)
    frame_turn = np.where(np.arange(FRAME_ROOM) < FRAMES, turn[:, None], PAD).reshape(1, -1)
    words = rng.integers(VOCABULARY, size=word_turn.shape)
    frames = rng.normal(size=(*frame_turn.shape, 40, 3)).astype(np.float16)
    return Batch(
        Turns(*divmod(turn, DIALOGUE_TURNS), speakers, labels, np.zeros(len(turn), np.float32)),
        {"text": Rows(words, word_turn, word_turn), "audio": Rows(frames, frame_turn, frame_turn)},
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--turns", type=int, default=128, help="in a step; a multiple of 32")
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--precision", choices=["auto", "bfloat16", "float32"], default="auto")
    options = parser.parse_args()

    tune_process()
    rng = np.random.default_rng(0)
    constants = {
        "text": {"vectors": rng.normal(size=(VOCABULARY, 300)).astype(np.float32)},
        "audio": {"mean": np.zeros((40, 3), np.float32), "scale": np.ones((40, 3), np.float32)},
    }
    encoders = ("text", GloveGru, VOCABULARY), ("audio", MelCnn, None)
    model = SCFA(Settings(), EMOTIONS, encoders, dtype=compute_dtype(options.precision))
    batch = random_batch(options.turns, rng)
    start = jax.jit(functools.partial(initial_state, model))
    state = start(jax.random.key(0), {"constants": constants}, batch)
    fixed, device = StepConstants(0, np.ones(EMOTIONS, np.float32), constants), jax.devices()[:1]
    state, fixed = replicate(model, device, (state, fixed))
    step, batch, seconds = compile_step(model, device), place(model, device, batch), []
    for _ in range(1 + options.steps):
        before = time.perf_counter()
        state, _ = jax.block_until_ready(step(state, fixed, [batch]))
        seconds.append(time.perf_counter() - before)
    result = {
        "utterances_per_s": round(options.turns / statistics.median(seconds[1:]), 1),
        "first_step_s": round(seconds[0], 1),
        "device": jax.devices()[0].device_kind,
    }
    print(json.dumps(result | vars(options)))


if __name__ == "__main__":
    main()
