"""The paper's model on MELD, which is downloaded unless data.root names it.

scfa --config=configs/meld.py
scfa --config=configs/meld.py:text_only    # Scores are in docs/results.md.
"""

from ml_collections import ConfigDict

from scfa_jax.config import default_config


def get_config(variants: str = "") -> ConfigDict:
    config = default_config(variants)
    config.data.corpus = "meld"
    config.model.dropout = 0.4
    config.train.batch_turns = 64
    config.train.class_balance = 0.5
    return config
