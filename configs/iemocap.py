"""The paper's model on IEMOCAP, in data/IEMOCAP_full_release unless data.root names it.

scfa --config=configs/iemocap.py
scfa --config=configs/iemocap.py:text_only    # Scores are in docs/results.md.
"""

from ml_collections import ConfigDict

from scfa_jax.config import default_config, with_variants


def get_config(variants: str = "") -> ConfigDict:
    config = default_config()
    config.data.corpus = "iemocap"
    return with_variants(config, variants)
