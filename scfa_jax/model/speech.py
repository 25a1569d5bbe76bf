"""Speech encoding, eq. 4: local feature learning blocks over the 3-D log-Mel features."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float

from scfa_jax.batch import BLOCK, PAD, Speech
from scfa_jax.devices import on_cpu
from scfa_jax.model import convolution, lanes
from scfa_jax.model.augmentation import augment
from scfa_jax.model.utterances import (
    Utterances,
    sum_by_turn,
    sum_over_devices,
    turns_present,
)
from scfa_jax.settings import AudioSettings

MOMENTUM = 0.9
EPSILON = 1e-5
POOLED_MOMENTUM = 0.7  # Short, since no gradient tells the CNN of the drift that it causes.
POOLED_EPSILON = 1e-4


class LFLB(nn.Module):
    """Convolution, batch norm, leaky ReLU and 2x2 max-pool, all blind to padding.

    Padded frames must be zero on the way in, and are zero on the way out.
    """

    channels: int
    dtype: DTypeLike = jnp.float32
    axis_name: str | None = None
    in_lanes: bool = False  # The first and last axes of the arrays are then swapped.

    @nn.compact
    def __call__(
        self,
        x: Float[Array, "rows frames mels before"],
        real: Bool[Array, "rows frames 1 1"],
        *,
        train: bool,
    ) -> Float[Array, "rows frames//2 mels//2 after"]:
        form, axis = (lanes, 0) if self.in_lanes else (convolution, 3)
        shape = (3, 3, x.shape[axis], self.channels)
        kernel = self.param("kernel", nn.initializers.he_normal(), shape)
        scale = self.param("scale", nn.initializers.ones, (self.channels,))
        bias = self.param("bias", nn.initializers.zeros, (self.channels,))
        # With the scale's sign moved into the kernel, norm and ReLU keep the order of values.
        # So the pool can come first, and they run on a quarter of the cells.
        sign = jnp.where(scale < 0, -1.0, 1.0)
        y, moments = form.convolve_and_pool(x, kernel * sign, real, self.dtype)
        mean, variance = self.statistics(moments, real, sign, train=train)
        gain = scale * jax.lax.rsqrt(variance + EPSILON)
        slope, shift = (v.reshape(-1, *[1] * (3 - axis)) for v in (sign * gain, bias - mean * gain))
        return jnp.where(real[:, ::2], nn.leaky_relu(slope * y + shift), 0)

    def statistics(
        self, moments: Array, real: Array, sign: Array, *, train: bool
    ) -> tuple[Array, Array]:
        """Flax's batch norm would give devices equal weight, whatever they hold."""
        mean = self.variable("batch_stats", "mean", jnp.zeros, self.channels)
        variance = self.variable("batch_stats", "variance", jnp.ones, self.channels)
        if not train:
            return mean.value, variance.value
        count = sum_over_devices(real.sum(), self.axis_name)
        first, second = sum_over_devices(moments, self.axis_name) / jnp.maximum(count, 1)
        now = sign * first, jnp.maximum(second - first**2, 0)
        for running, value in zip((mean, variance), now, strict=True):
            running.value += jnp.where(count > 0, 1 - MOMENTUM, 0) * (value - running.value)
        return now


class RunningNorm(nn.Module):
    """Standardises pooled features, which differ little between turns beside their common mean.

    By running statistics in training too: a step may hold only one conversation, and its own
    statistics would take that conversation's mood away.
    """

    @nn.compact
    def __call__(
        self, x: Float[Array, "turns features"], present: Bool[Array, " turns"], *, train: bool
    ) -> Float[Array, "turns features"]:
        mean = self.variable("batch_stats", "mean", jnp.zeros, x.shape[1:])
        variance = self.variable("batch_stats", "variance", jnp.ones, x.shape[1:])
        if train:
            seen = jax.lax.stop_gradient(x)
            share = (1 - POOLED_MOMENTUM) * present / jnp.maximum(present.sum(), 1)
            mean.value += share @ (seen - mean.value)
            variance.value += share @ ((seen - mean.value) ** 2 - variance.value)
        x = (x - mean.value) * jax.lax.rsqrt(variance.value + POOLED_EPSILON)
        return jnp.where(present[:, None], x, 0)


class SpeechEncoder(nn.Module):
    width: int
    settings: AudioSettings
    dtype: DTypeLike = jnp.float32
    axis_name: str | None = None

    @nn.compact
    def __call__(self, speech: Speech, turns: int, *, train: bool) -> Utterances:
        x, real = speech.frames.astype(jnp.float32), speech.turn != PAD
        turn_of_block = speech.turn[:, ::BLOCK]
        by_turn = (turn_of_block, turns, self.axis_name)

        def mean_and_deviation(x: Array, real: Array) -> Array:
            """Over each turn's real frames, at any of the CNN's resolutions."""
            count, first, second = (
                sum_by_turn(
                    part.reshape(*turn_of_block.shape, -1, part[0, 0].size).sum(2), *by_turn
                )
                for part in (real.astype(x.dtype), x, x * x)
            )
            mean, square = first / jnp.maximum(count, 1), second / jnp.maximum(count, 1)
            return jnp.hstack([mean, jnp.sqrt(jnp.maximum(square - mean**2, 0) + POOLED_EPSILON)])

        if train:
            x = augment(self.make_rng("dropout"), x, turn_of_block, turns, self.settings)
        x = (x - self.get_variable("constants", "mean")) / self.get_variable("constants", "scale")
        x = jnp.where(real[..., None, None], x, 0)
        original, present = mean_and_deviation(x, real), turns_present(*by_turn)
        x = mean_and_deviation(self.blocks(x, real[..., None, None], train=train), real[:, ::BLOCK])
        pooled = RunningNorm(name="norm")(x, present, train=train)
        return Utterances(nn.Dense(self.width, name="project")(pooled), original, present)

    @nn.nowrap
    def blocks(self, x: Array, real: Array, *, train: bool) -> Array:
        in_lanes = on_cpu() and len(x) == 1  # More rows are there to be split by `jit`.
        if in_lanes:
            x, real = lanes.to_lanes(x), lanes.to_lanes(real)
        for layer, channels in enumerate(self.settings.channels):
            block = LFLB(channels, self.dtype, self.axis_name, in_lanes, name=f"lflb_{layer}")
            x, real = block(x, real, train=train), real[:, ::2]
        return lanes.from_lanes(x) if in_lanes else x
