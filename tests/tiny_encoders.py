"""Tiny random encoders, in folders laid out as on the Hugging Face hub."""

import json
import string

import numpy as np
import safetensors.numpy
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from tests import tiny

WIDTH, HIDDEN, LAYERS = 16, 24, 2
TOKENS = ["<s>", "<pad>", "</s>", "<unk>", ":", *string.ascii_uppercase, *tiny.WORDS[1:]]


def tokenizer():
    made = Tokenizer(models.WordLevel({token: i for i, token in enumerate(TOKENS)}, "<unk>"))
    made.pre_tokenizer = pre_tokenizers.Whitespace()
    made.add_special_tokens(TOKENS[:4])
    made.post_processor = processors.BertProcessing(("</s>", 2), ("<s>", 0))
    made.enable_truncation(8)  # Published files set limits of their own.
    return made.to_str()


def _write(folder, config, shapes, seed):
    """A name that does not end in `.weight` is a module with a bias."""
    rng, tensors = np.random.default_rng(seed), {}
    for name, shape in shapes.items():
        weight = name if name.endswith(".weight") else f"{name}.weight"
        tensors[weight] = rng.normal(len(shape) == 1, 0.2, shape).astype(np.float32)
        if weight != name:
            tensors[f"{name}.bias"] = rng.normal(0, 0.2, shape[0]).astype(np.float32)
    folder.mkdir()
    safetensors.numpy.save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def write_bert(folder, kind="roberta", seed=0):
    config = {
        "model_type": kind,
        "hidden_size": WIDTH,
        "intermediate_size": HIDDEN,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": 2,
        "max_position_embeddings": 66,
        "vocab_size": len(TOKENS),
        "type_vocab_size": 2,
        "pad_token_id": 1,
    }
    layer = {f"attention.self.{name}": (WIDTH, WIDTH) for name in ("query", "key", "value")} | {
        "attention.output.dense": (WIDTH, WIDTH),
        "attention.output.LayerNorm": (WIDTH,),
        "intermediate.dense": (HIDDEN, WIDTH),
        "output.dense": (WIDTH, HIDDEN),
        "output.LayerNorm": (WIDTH,),
    }
    shapes = {f"encoder.layer.{i}.{k}": v for i in range(LAYERS) for k, v in layer.items()} | {
        "embeddings.word_embeddings.weight": (len(TOKENS), WIDTH),
        "embeddings.position_embeddings.weight": (66, WIDTH),
        "embeddings.token_type_embeddings.weight": (2, WIDTH),
        "embeddings.LayerNorm": (WIDTH,),
    }
    prefix = kind.removeprefix("xlm-")
    _write(folder, config, {f"{prefix}.{name}": shape for name, shape in shapes.items()}, seed)
    (folder / "tokenizer.json").write_text(tokenizer())
    return folder


def write_whisper(folder, seed=0):
    """It hears at most one second at a time."""
    config = {
        "model_type": "whisper",
        "d_model": WIDTH,
        "encoder_ffn_dim": HIDDEN,
        "encoder_layers": LAYERS,
        "encoder_attention_heads": 2,
        "decoder_attention_heads": 2,
        "decoder_layers": 1,
        "num_mel_bins": 20,
        "max_source_positions": 50,
    }
    projections = ("q_proj", "k_proj.weight", "v_proj", "out_proj")
    layer = {f"self_attn.{name}": (WIDTH, WIDTH) for name in projections} | {
        "self_attn_layer_norm": (WIDTH,),
        "fc1": (HIDDEN, WIDTH),
        "fc2": (WIDTH, HIDDEN),
        "final_layer_norm": (WIDTH,),
    }
    shapes = {f"layers.{i}.{k}": v for i in range(LAYERS) for k, v in layer.items()} | {
        "conv1": (WIDTH, 20, 3),
        "conv2": (WIDTH, WIDTH, 3),
        "embed_positions.weight": (50, WIDTH),
        "layer_norm": (WIDTH,),
    }
    return _write(folder, config, {f"model.encoder.{k}": v for k, v in shapes.items()}, seed)
