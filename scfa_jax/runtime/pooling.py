"""The 2x2 max-pool over frames and mels, which are axes 1 and 2 in every layout."""

import jax.numpy as jnp
from jaxtyping import Array

HUGE = 1e30  # Taken from a padded frame, so that it wins no pool.


def max_pool(y: Array, real: Array) -> tuple[Array, Array]:
    """The maxima over `real` frames, and the corner that each came from. The first wins a tie."""
    a, b, c, d = (y[:, i::2, j : y.shape[2] // 2 * 2 : 2] for i in range(2) for j in range(2))
    early, late = jnp.maximum(a, b), jnp.maximum(c, d) + (real[:, 1::2] - 1.0) * HUGE
    corner = jnp.where(early >= late, jnp.where(a >= b, 0, 1), jnp.where(c >= d, 2, 3))
    return jnp.maximum(early, late), corner.astype(jnp.uint8)


def unpool(x: Array, corner: Array, mels: int) -> Array:
    """Puts each value back in its corner, with zeros in the others."""

    def spread(x: Array) -> Array:
        return jnp.pad(x.repeat(2, 2), ((0, 0), (0, 0), (0, mels % 2), (0, 0)))[:, :, None]

    own = 2 * jnp.arange(2)[:, None, None] + jnp.arange(mels)[:, None] % 2
    return jnp.where(spread(corner) == own, spread(x), 0).reshape(len(x), -1, mels, x.shape[3])
