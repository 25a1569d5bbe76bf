"""BERT, RoBERTa, DistilRoBERTa and XLM-R: one architecture, with two ways to count positions."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from scfa_jax.encoders.model_files import ModelFiles
from scfa_jax.encoders.transformer import ByteDropout, TransformerLayer, module_weights

TYPES = ("bert", "roberta", "xlm-roberta")
LAYER_NAMES = {
    "query": "attention.self.query",
    "key": "attention.self.key",
    "value": "attention.self.value",
    "mix": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "expand": "intermediate.dense",
    "contract": "output.dense",
    "output_norm": "output.LayerNorm",
}


class BertSizes(NamedTuple):
    layers: int
    heads: int
    hidden: int
    epsilon: float
    positions: int


class Bert(nn.Module):
    """Rows may hold several sequences, which do not see one another."""

    sizes: BertSizes
    dropout: float = 0.0
    dtype: DTypeLike = jnp.float32
    remat: bool = False

    @nn.compact
    def __call__(
        self,
        ids: Int[Array, "rows words"],
        position: Int[Array, "rows words"],
        sequence: Int[Array, "rows words"],
        order: Int[Array, "rows words"] | None = None,
    ) -> tuple[Float[Array, "rows words width"], Float[Array, "rows words width"]]:
        """The last layer's states, and the tokens' own embeddings. No token sees a higher order."""
        sizes = self.sizes
        embedded = jnp.take(self.get_variable("params", "tokens"), ids, 0)
        x = embedded + jnp.take(self.get_variable("params", "positions"), position, 0)
        x = ByteDropout(self.dropout)(nn.LayerNorm(sizes.epsilon, name="norm")(x))
        visible = sequence[:, :, None] == sequence[:, None]
        if order is not None:
            visible &= order[:, :, None] >= order[:, None]
        layer = nn.remat(TransformerLayer) if self.remat else TransformerLayer
        for i in range(sizes.layers):
            options = (sizes.heads, sizes.hidden, sizes.epsilon, False, self.dropout, self.dtype)
            x = layer(*options, name=f"layer_{i}")(x, visible)
        return x, embedded


def load_bert(files: ModelFiles) -> tuple[BertSizes, dict[str, Any]]:
    """The sizes and the Flax parameters."""
    config = files.config(TYPES)
    plain = {"hidden_act": "gelu", "position_embedding_type": "absolute", "is_decoder": False}
    for key, value in plain.items():
        if config.get(key, value) != value:
            raise files.error(f"has {key}={config[key]!r}, and only {value!r} is supported")
    try:
        return _convert(config, files.tensors(_rename))
    except KeyError as error:
        raise files.error(f"lacks {error}") from error


def _rename(name: str) -> str | None:
    found = re.fullmatch(r"(?:bert\.|roberta\.)?((?:embeddings|encoder)\..*)", name)
    return found and found[1].replace(".gamma", ".weight").replace(".beta", ".bias")


def _convert(config: Mapping[str, Any], tensors: Mapping[str, Any]) -> tuple[BertSizes, Any]:
    # RoBERTa's positions start after its padding id. All text here is of the first token type.
    first = 0 if config["model_type"] == "bert" else config["pad_token_id"] + 1
    positions = tensors["embeddings.position_embeddings.weight"][first:]
    params = {
        "tokens": tensors["embeddings.word_embeddings.weight"],
        "positions": positions + tensors["embeddings.token_type_embeddings.weight"][0],
        "norm": module_weights(tensors, "embeddings.LayerNorm"),
    }
    sizes = BertSizes(
        layers=config["num_hidden_layers"],
        heads=config["num_attention_heads"],
        hidden=config["intermediate_size"],
        epsilon=config.get("layer_norm_eps", 1e-12),
        positions=len(positions),
    )
    for i in range(sizes.layers):
        params[f"layer_{i}"] = {
            ours: module_weights(tensors, f"encoder.layer.{i}.{theirs}")
            for ours, theirs in LAYER_NAMES.items()
        }
    return sizes, params
