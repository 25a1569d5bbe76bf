"""Speech encoding, eq. 4: local feature learning blocks over the 3-D log-Mel features."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float

from scfa_jax.batch import PAD, Rows
from scfa_jax.encoders.mel_cnn.augmentation import augment
from scfa_jax.model.utterances import UtteranceModule, Utterances, sum_over_devices
from scfa_jax.runtime.convolution import Convolution, fastest_convolution

BLOCK = 16  # Frames that four 2x2 poolings turn into one. A clip starts on a multiple of this.
GAP = BLOCK // 2  # Empty frames after a clip: one cell at the last convolution's resolution.
MOMENTUM = 0.9
EPSILON = 1e-5
POOLED_MOMENTUM = 0.7  # Low, so that the statistics keep up with the changing CNN.
POOLED_EPSILON = 1e-4


class LFLB(nn.Module):
    """Convolution, batch norm, leaky ReLU and 2x2 max-pool, all blind to padding.

    Padded frames must be zero on the way in, and are zero on the way out.
    """

    channels: int
    convolution: Convolution  # The shapes below are those of its plain layout.
    dtype: DTypeLike = jnp.float32
    axis_name: str | None = None

    @nn.compact
    def __call__(
        self,
        x: Float[Array, "rows frames mels before"],
        real: Bool[Array, "rows frames 1 1"],
        *,
        train: bool,
    ) -> Float[Array, "rows frames//2 mels//2 after"]:
        axis = self.convolution.channel_axis
        shape = (3, 3, x.shape[axis], self.channels)
        kernel = self.param("kernel", nn.initializers.he_normal(), shape)
        scale = self.param("scale", nn.initializers.ones, (self.channels,))
        bias = self.param("bias", nn.initializers.zeros, (self.channels,))
        # With the scale's sign moved into the kernel, norm and ReLU keep the order of values.
        # So the pool can come first, and they run on a quarter of the cells.
        sign = jnp.where(scale < 0, -1.0, 1.0)
        y, moments = self.convolution.convolve_and_pool(x, kernel * sign, real, self.dtype)
        mean, variance = self.statistics(moments, real, sign, train=train)
        gain = scale * jax.lax.rsqrt(variance + EPSILON)
        slope, shift = (v.reshape(-1, *[1] * (3 - axis)) for v in (sign * gain, bias - mean * gain))
        return jnp.where(real[:, ::2], nn.leaky_relu(slope * y + shift), 0)

    def statistics(
        self, moments: Array, real: Array, sign: Array, *, train: bool
    ) -> tuple[Array, Array]:
        """The batch norm's mean and variance over real frames. Flax's would count padding too."""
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


class MelCnn(UtteranceModule):
    @nn.compact
    def __call__(self, rows: Rows, turns: int, *, train: bool) -> Utterances:
        x, real = rows.values.astype(jnp.float32), rows.turn != PAD
        turn_of_block = rows.turn[:, ::BLOCK]

        def mean_and_deviation(x: Array, real: Array) -> Array:
            """Pools over each turn's real frames, at any of the CNN's resolutions."""
            count, first, second = (
                self.sum_by_turn(_sum_by_block(part, turn_of_block.shape), turn_of_block, turns)
                for part in (real.astype(x.dtype), x, x * x)
            )
            mean, square = first / jnp.maximum(count, 1), second / jnp.maximum(count, 1)
            return jnp.hstack([mean, jnp.sqrt(jnp.maximum(square - mean**2, 0) + POOLED_EPSILON)])

        if train:
            x = augment(self.make_rng("dropout"), x, turn_of_block, turns, self.settings.audio)
        x = jnp.where(real[..., None, None], self.standardise(x), 0)
        original, present = mean_and_deviation(x, real), self.present(turn_of_block, turns)
        x = mean_and_deviation(self.blocks(x, real[..., None, None], train=train), real[:, ::BLOCK])
        pooled = RunningNorm(name="norm")(x, present, train=train)
        encoding = nn.Dense(self.settings.model.width, name="project")(pooled)
        return Utterances(encoding, original, present)

    @nn.nowrap
    def blocks(self, x: Array, real: Array, *, train: bool) -> Array:
        convolution = fastest_convolution(len(x))
        x, real = convolution.to_layout(x, BLOCK), convolution.to_layout(real, BLOCK)
        dtype = self.dtype if train else jnp.dtype(self.settings.audio.scoring_precision)
        for layer, channels in enumerate(self.settings.audio.channels):
            block = LFLB(channels, convolution, dtype, self.axis_name, name=f"lflb_{layer}")
            x, real = block(x, real, train=train), real[:, ::2]
        return convolution.from_layout(x)


def _sum_by_block(x: Array, blocks: tuple[int, ...]) -> Float[Array, "rows blocks features"]:
    """Adds the frames one by one. On the CPU, XLA's sum over a middle axis is much slower."""
    first, *others = jnp.unstack(x.reshape(*blocks, -1, x[0, 0].size), axis=2)
    return sum(others, first)
