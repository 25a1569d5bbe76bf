"""The transformer layer that BERT and Whisper share."""

from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float

from scfa_jax.runtime.cpu_matmul import matmul

HIDDEN = -1e30  # Added to a score. Selecting instead would cost the gradient another pass.


class Linear(nn.Module):
    features: int
    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: Float[Array, "... before"]) -> Float[Array, "... after"]:
        # Zeros, as the weights that matter are loaded over them.
        kernel = self.param("kernel", nn.initializers.zeros, (x.shape[-1], self.features))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        return matmul(x, kernel, self.dtype) + bias


class ByteDropout(nn.Module):
    """Draws a byte for each value, a quarter of the random numbers that Flax's dropout does."""

    rate: float

    def __call__(self, x: Array) -> Array:
        if not (dropped := round(self.rate * 256)):
            return x
        words = jax.random.bits(self.make_rng("rows"), (*x.shape[:-1], -(-x.shape[-1] // 4)))
        kept = words.view(jnp.uint8)[..., : x.shape[-1]] >= dropped
        return jnp.where(kept, x / (1 - dropped / 256), 0)


class TransformerLayer(nn.Module):
    heads: int
    hidden: int
    epsilon: float
    norm_first: bool  # Whisper normalises a block's input, and BERT its output.
    dropout: float = 0.0
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(
        self, x: Float[Array, "rows length width"], visible: Bool[Array, "rows #length length"]
    ) -> Float[Array, "rows length width"]:
        width = x.shape[-1]

        def attend(x: Array) -> Array:
            q, k, v = (
                Linear(width, self.dtype, name=name)(x).reshape(*x.shape[:2], self.heads, -1)
                for name in ("query", "key", "value")
            )
            z = attention(q, k, v, visible)
            return Linear(width, self.dtype, name="mix")(z.reshape(x.shape))

        def feed_forward(x: Array) -> Array:
            hidden = Linear(self.hidden, self.dtype, name="expand")(x)
            return Linear(width, self.dtype, name="contract")(gelu(hidden))

        dropout = ByteDropout(self.dropout)
        for block, name in ((attend, "attention_norm"), (feed_forward, "output_norm")):
            norm = nn.LayerNorm(self.epsilon, use_fast_variance=False, name=name)
            x = x + dropout(block(norm(x))) if self.norm_first else norm(x + dropout(block(x)))
        return x


def attention(q: Array, k: Array, v: Array, visible: Array) -> Array:
    """Divides after the product with the values, which saves passes over the scores."""
    q, k, v = (x.swapaxes(1, 2) for x in (q / q.shape[-1] ** 0.5, k, v))
    scores = q @ k.swapaxes(2, 3) + jnp.where(visible[:, None], 0, HIDDEN)
    weights = jnp.exp(scores - jax.lax.stop_gradient(scores.max(-1, keepdims=True)))
    return (weights @ v / weights.sum(-1, keepdims=True)).swapaxes(1, 2)


def gelu(x: Array) -> Array:
    """The exact GELU. JAX's own goes by way of `erfc`, which takes several times as long."""
    return x * (1 + jax.lax.erf(x * 0.5**0.5)) / 2


def module_weights(tensors: Mapping[str, np.ndarray], name: str) -> dict[str, Any]:
    """A PyTorch linear, convolution or layer norm, under Flax's names and order of axes."""
    weight = tensors[f"{name}.weight"]
    bias = tensors.get(f"{name}.bias", np.zeros(len(weight), np.float32))  # Whisper's keys lack it.
    return {"scale" if weight.ndim == 1 else "kernel": weight.T, "bias": bias}
