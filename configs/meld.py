"""The paper's model on MELD, which is downloaded unless data.root names it.

scfa --config=configs/meld.py
scfa --config=configs/meld.py:text_only    # Scores are in docs/results.md.
"""

from ml_collections import ConfigDict

from scfa_jax.config import default_config, with_variants


def get_config(variants: str = "") -> ConfigDict:
    config = default_config()
    config.data.corpus = "meld"
    config = with_variants(config, variants)
    if config.model.pretrained:
        config.train.averaging = 0.998
        config.train.averaging_span = 0.3
        config.train.class_balance = 0.25
    return config
