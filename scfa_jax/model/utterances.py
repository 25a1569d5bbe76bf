"""What an utterance encoder gives, and the pooling from packed rows to turns."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int


class Utterances(NamedTuple):
    encoding: Float[Array, "turns width"]  # H
    original: Float[Array, "turns features"]  # The "original embedding".
    present: Bool[Array, " turns"]  # False: padding, or a turn with no words or no sound.

    def only(self, kept: Bool[Array, " turns"]) -> "Utterances":
        encoding, original = (jnp.where(kept[:, None], x, 0) for x in self[:2])
        return Utterances(encoding, original, kept)


def sum_over_devices(x: Array, axis_name: str | None) -> Array:
    return x if axis_name is None else jax.lax.psum(x, axis_name)


def sum_by_turn(
    x: Float[Array, "rows length *features"],
    turn: Int[Array, "rows length"],
    turns: int,
    axis_name: str | None,
) -> Float[Array, "turns *features"]:
    """Padding's index is out of range, so it is dropped."""
    sums = jax.ops.segment_sum(jax.lax.collapse(x, 0, 2), turn.ravel(), turns)
    return sum_over_devices(sums, axis_name)


def mean_by_turn(
    x: Float[Array, "rows length features"],
    turn: Int[Array, "rows length"],
    turns: int,
    axis_name: str | None,
) -> Float[Array, "turns features"]:
    counts = sum_by_turn(jnp.ones(turn.shape), turn, turns, axis_name)
    return sum_by_turn(x, turn, turns, axis_name) / jnp.maximum(counts, 1)[:, None]


def max_by_turn(
    x: Float[Array, "rows length features"],
    turn: Int[Array, "rows length"],
    turns: int,
    axis_name: str | None,
) -> Float[Array, "turns features"]:
    maxima = jax.ops.segment_max(jax.lax.collapse(x, 0, 2), turn.ravel(), turns)
    # A turn lies on one device, so the others add zero.
    return sum_over_devices(jnp.where(jnp.isneginf(maxima), 0, maxima), axis_name)


def turns_present(
    turn: Int[Array, "rows length"], turns: int, axis_name: str | None
) -> Bool[Array, " turns"]:
    return sum_by_turn(jnp.ones(turn.shape), turn, turns, axis_name) > 0
