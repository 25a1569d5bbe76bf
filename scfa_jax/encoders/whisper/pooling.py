"""Runs the frozen Whisper encoder over clips of any length, and pools each layer over time."""

import collections
import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from scfa_jax.encoders.whisper.network import Whisper
from scfa_jax.runtime.devices import map_in_parallel
from scfa_jax.runtime.precision import matmul_precision

FRAMES_PER_CALL = 2048
# Pieces are padded to one of a few lengths, since each length is compiled. The padding is masked.
LENGTHS = (128, 192, 256, 320, 384, 448, 512, 640, 768, 1024, 1536, 2048)


def mean_states(
    model: Whisper, variables: Any, inputs: Sequence[np.ndarray]
) -> Float[np.ndarray, "clips layers+1 width"]:
    """Each layer's mean for each log-Mel input. One over 30 seconds is read in equal pieces."""
    sizes = model.sizes
    limit, shape = 2 * sizes.positions, (sizes.layers + 1, sizes.width)
    by_length = collections.defaultdict(list)
    for i, log_mel in enumerate(inputs):
        for piece in np.array_split(log_mel, -(-len(log_mel) // limit)):
            length = min(limit, *(n for n in (*LENGTHS, limit) if n >= len(piece)))
            by_length[length].append((i, piece))
    calls = []
    for length, pieces in by_length.items():
        rows = max(FRAMES_PER_CALL // length, 1) if len(pieces) > 1 else 1
        calls += [(rows, length, pieces[i : i + rows]) for i in range(0, len(pieces), rows)]

    def encode(call: tuple[int, int, list[tuple[int, np.ndarray]]]) -> Array:
        rows, length, part = call
        log_mel = np.zeros((rows, length, sizes.mels), np.float32)
        frames = np.zeros(rows, np.int32)
        for row, (_, piece) in enumerate(part):
            log_mel[row, : len(piece)], frames[row] = piece, len(piece)
        return _sum_states(model, variables, log_mel, frames)

    sums, counts = np.zeros((len(inputs), *shape)), np.zeros((len(inputs), 1, 1))
    for (*_, part), totals in zip(calls, map_in_parallel(encode, calls), strict=True):
        for total, (i, piece) in zip(totals, part, strict=False):
            sums[i] += total
            counts[i] += len(piece[::2])
    return (sums / counts).astype(np.float16)


@functools.partial(jax.jit, static_argnums=0)
def _sum_states(
    model: Whisper, variables: Any, log_mel: Array, frames: Array
) -> Float[Array, "clips layers+1 width"]:
    with matmul_precision(model.dtype):
        states: Any = model.apply(variables, log_mel, frames)
    real = 2 * jnp.arange(states.shape[2]) < frames[:, None]
    return jnp.where(real[..., None], states, 0).sum(2).swapaxes(0, 1)
