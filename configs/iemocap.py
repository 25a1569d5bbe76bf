"""The paper's model on IEMOCAP, in data/IEMOCAP_full_release unless data.root names it.

scfa --config=configs/iemocap.py

These settings were never tuned on the corpus: they follow systems that were.
"""

from ml_collections import ConfigDict

from scfa_jax.config import default_config, with_variants


def get_config(variants: str = "") -> ConfigDict:
    config = default_config()
    config.data.corpus = "iemocap"
    config.model.layers = 6  # As in TRMSM.
    config.model.dropout = 0.1
    config.train.batch_turns = 1  # A step then holds as much as the longest dialogue.
    config.train.warmup_steps = 300  # Deep post-norm stacks need a slow start.
    config.train.class_balance = 1.0  # As in DialogueRNN and SDT.
    return with_variants(config, variants)
