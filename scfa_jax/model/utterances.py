"""The Flax side of an utterance encoder: from packed rows to a vector for each turn."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float, Int

from scfa_jax.batch import Rows
from scfa_jax.settings import Settings

TurnIndex = Int[Array, "rows positions"]


class Utterances(NamedTuple):
    encoding: Float[Array, "turns width"]  # H
    original: Float[Array, "turns features"]  # The "original embedding".
    present: Bool[Array, " turns"]  # False for padding, and for a turn that lacks this modality.


def sum_over_devices(x: Array, axis_name: str | None) -> Array:
    return x if axis_name is None else jax.lax.psum(x, axis_name)


class UtteranceModule(nn.Module):
    """The base of every utterance encoder's module. Its `name` is its modality.

    Under `axis_name` each device has only some of the rows, and the pooling methods add up the
    devices' results. Dropout on rows must use `rng_collection="rows"`, which differs by device.
    """

    settings: Settings
    sizes: Any = None  # The encoder's `sizes`, such as that of its vocabulary.
    dtype: DTypeLike = jnp.float32  # For the inputs of large products.
    axis_name: str | None = None

    def __call__(self, rows: Rows, turns: int, *, train: bool) -> Utterances:
        raise NotImplementedError

    @nn.nowrap
    def rate_factor(self, path: tuple[str, ...]) -> float:
        """The learning rate of the parameter at `path`, as a multiple of `train.learning_rate`."""
        return 1.0

    @nn.nowrap
    def standardise(self, x: Array) -> Array:
        """Applies the training set's mean and deviation, which the encoder has stored."""
        mean: Array = self.get_variable("constants", "mean")
        return (x - mean) / self.get_variable("constants", "scale")

    @nn.nowrap
    def sum_by_turn(self, x: Array, turn: TurnIndex, turns: int) -> Float[Array, "turns ..."]:
        """Sums `x` over each turn's positions. PAD is out of range, so padding is dropped."""
        sums = jax.ops.segment_sum(jax.lax.collapse(x, 0, 2), turn.ravel(), turns)
        return sum_over_devices(sums, self.axis_name)

    @nn.nowrap
    def mean_by_turn(self, x: Array, turn: TurnIndex, turns: int) -> Float[Array, "turns ..."]:
        counts = self.sum_by_turn(jnp.ones(turn.shape), turn, turns)
        return self.sum_by_turn(x, turn, turns) / jnp.maximum(counts, 1)[:, None]

    @nn.nowrap
    def max_by_turn(self, x: Array, turn: TurnIndex, turns: int) -> Float[Array, "turns ..."]:
        maxima = jax.ops.segment_max(jax.lax.collapse(x, 0, 2), turn.ravel(), turns)
        # A turn lies on one device, so the others add zero.
        return sum_over_devices(jnp.where(jnp.isneginf(maxima), 0, maxima), self.axis_name)

    @nn.nowrap
    def present(self, turn: TurnIndex, turns: int) -> Bool[Array, " turns"]:
        """Which turns have at least one position."""
        return self.sum_by_turn(jnp.ones(turn.shape), turn, turns) > 0
