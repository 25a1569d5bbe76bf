"""Masked attention between turns: the form that eq. 6-8 and 12-13 share, and the baselines'."""

from collections.abc import Sequence

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

SMALLEST_SLOPE = 1 / 64


def masked_softmax(scores: Array, mask: Array) -> Array:
    # Selection, since multiplying by minus infinity would favour negative scores. A turn with
    # nothing to attend to gets zero, not an even share of what it may not see.
    return jnp.where(mask, nn.softmax(jnp.where(mask, scores, jnp.finfo(scores.dtype).min)), 0)


class Attention(nn.Module):
    """One output for each mask, side by side, all from the same Q, K and V (eq. 5).

    Given `distances`, each head prefers near turns, as in ALiBi (Press et al. 2022). The slopes
    fall geometrically to `SMALLEST_SLOPE`: with six heads they are 1/2, 1/4, ... 1/64.
    """

    heads: int
    value_init: nn.initializers.Initializer = nn.linear.default_kernel_init

    @nn.compact
    def __call__(
        self,
        x: Float[Array, "turns width"],
        source: Float[Array, "turns width"],
        masks: Sequence[Bool[Array, "turns turns"]],
        distances: Float[Array, "turns turns"] | None = None,
    ) -> Float[Array, "turns masks_width"]:
        turns, width = x.shape
        q = nn.Dense(width, name="query")(x)
        k = nn.Dense(width, name="key")(source)
        v = nn.Dense(width, kernel_init=self.value_init, name="value")(source)
        q, k, v = (part.reshape(turns, self.heads, -1) for part in (q, k, v))
        scores = jnp.einsum("qhd,khd->hqk", q, k) / q.shape[-1] ** 0.5
        if distances is not None:
            slopes = SMALLEST_SLOPE ** (jnp.arange(1, self.heads + 1) / self.heads)
            scores -= slopes[:, None, None] * distances
        weights = masked_softmax(scores, jnp.stack(masks)[:, None])
        self.sow("attention", "weights", weights.mean(1).sum(0))
        return jnp.einsum("mhqk,khd->qmhd", weights, v).reshape(turns, -1)


class MatchingAttention(nn.Module):
    """The recurrent baselines' form: each turn's mix of all, by a bilinear match of states."""

    @nn.compact
    def __call__(
        self, x: Float[Array, "turns width"], visible: Bool[Array, "turns turns"]
    ) -> Float[Array, "turns width"]:
        # From the identity, so that a turn starts by matching itself best.
        kernel = self.param("kernel", lambda _: jnp.eye(x.shape[1]))
        weights = masked_softmax(x @ kernel @ x.T, visible)
        self.sow("attention", "weights", weights)
        return weights @ x
