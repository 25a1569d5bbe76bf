"""A random voice and microphone for each turn, so that the CNN cannot learn the speakers."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from scfa_jax.settings import AudioSettings

EQUALISER_BANDS = 4


def augment(
    key: Array,
    x: Float[Array, "rows frames mels 3"],
    turn_of_block: Int[Array, "rows blocks"],
    turns: int,
    settings: AudioSettings,
) -> Float[Array, "rows frames mels 3"]:
    """Warps and filters each turn. Drawing by turn makes it the same on any number of devices."""
    warp_key, colour_key = jax.random.split(key)
    mels = x.shape[2]
    band = jnp.arange(mels)
    stretch = 1 + settings.warp * jax.random.uniform(warp_key, (turns, 1), minval=-1)
    source = jnp.minimum(band * stretch, mels - 1)
    interpolation = jnp.maximum(1 - jnp.abs(source[:, :, None] - band), 0)
    cosines = jnp.cos(jnp.pi * jnp.arange(EQUALISER_BANDS)[:, None] * (band + 0.5) / mels)
    colour = settings.colour * jax.random.normal(colour_key, (turns, EQUALISER_BANDS)) @ cosines

    blocks = x.reshape(*turn_of_block.shape, -1, mels, 3)
    blocks = jnp.einsum("rbnm,rbtmc->rbtnc", interpolation[turn_of_block], blocks)
    # A fixed filter shifts the log-Mel and leaves its deltas as they are.
    shift = colour[turn_of_block][:, :, None, :, None] * jnp.array([1.0, 0.0, 0.0])
    return (blocks + shift).reshape(x.shape)
