"""Whisper's encoder, on clips of any length up to its 30 seconds."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from scfa_jax.encoders.model_files import ModelFiles
from scfa_jax.encoders.transformer import TransformerLayer, gelu, module_weights

EPSILON = 1e-5
LAYER_NAMES = {
    "query": "self_attn.q_proj",
    "key": "self_attn.k_proj",
    "value": "self_attn.v_proj",
    "mix": "self_attn.out_proj",
    "attention_norm": "self_attn_layer_norm",
    "expand": "fc1",
    "contract": "fc2",
    "output_norm": "final_layer_norm",
}


class WhisperSizes(NamedTuple):
    layers: int
    heads: int
    hidden: int
    width: int
    mels: int
    positions: int


class Whisper(nn.Module):
    sizes: WhisperSizes
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(
        self, log_mel: Float[Array, "clips frames mels"], frames: Int[Array, " clips"]
    ) -> Float[Array, "layers+1 clips frames//2 width"]:
        """The input to each layer, then the output. Only the first `frames` of a clip count."""
        sizes = self.sizes
        real = jnp.arange(log_mel.shape[1]) < frames[:, None]
        x = log_mel
        for stride in (1, 2):
            conv = nn.Conv(sizes.width, (3,), stride, padding=1, name=f"conv{stride}")
            x = gelu(conv(jnp.where(real[..., None], x, 0)))
        x += self.get_variable("params", "positions")[: x.shape[1]]
        layer: Any = TransformerLayer(
            sizes.heads, sizes.hidden, EPSILON, norm_first=True, dtype=self.dtype, parent=None
        )
        x, inputs = jax.lax.scan(
            lambda x, params: (layer.apply({"params": params}, x, real[:, None, ::2]), x),
            x,
            self.get_variable("params", "layers"),
        )
        return jnp.concatenate([inputs, nn.LayerNorm(EPSILON, name="norm")(x)[None]])


def read_whisper(files: ModelFiles) -> tuple[dict[str, Any], Mapping[str, np.ndarray]]:
    """The config and the encoder's tensors, in a form that this function reads again."""

    def rename(name: str) -> str | None:
        found = re.fullmatch(r"(?:model\.)?(encoder\..*)", name)
        return found and found[1]

    return files.config(["whisper"]), files.tensors(rename)


def convert_whisper(
    config: Mapping[str, Any], tensors: Mapping[str, np.ndarray]
) -> tuple[WhisperSizes, dict[str, Any]]:
    keys = ("encoder_layers", "encoder_attention_heads", "encoder_ffn_dim", "d_model")
    sizes = WhisperSizes(*(config[key] for key in (*keys, "num_mel_bins", "max_source_positions")))
    layers = [
        {
            ours: module_weights(tensors, f"encoder.layers.{i}.{theirs}")
            for ours, theirs in LAYER_NAMES.items()
        }
        for i in range(sizes.layers)
    ]
    params = {name: module_weights(tensors, f"encoder.{name}") for name in ("conv1", "conv2")} | {
        "positions": tensors["encoder.embed_positions.weight"],
        "layers": jax.tree.map(lambda *leaves: np.stack(leaves), *layers),
        "norm": module_weights(tensors, "encoder.layer_norm"),
    }
    return sizes, {"params": params}
