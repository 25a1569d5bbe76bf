"""A small SCFA on a generated corpus with sound. Needs no download.

scfa --config=configs/demo.py
"""

from ml_collections import ConfigDict

from scfa_jax.config import default_config, with_variants


def get_config(variants: str = "") -> ConfigDict:
    config = default_config()
    config.data.corpus = "demo"
    config.text.vectors = "none"
    config.audio.channels = (8, 16, 32, 32)
    config.model.width = 64
    config.model.heads = 4
    config.model.hidden = 128
    config.model.dropout = 0.1
    config.train.learning_rate = 2e-3
    config.train.epochs = 12
    return with_variants(config, variants)
