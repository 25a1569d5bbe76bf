"""The paper's model on your own data; docs/data.md describes the manifest.

scfa --config=configs/manifest.py --config.data.root=calls.csv
"""

from ml_collections import ConfigDict

from scfa_jax.config import default_config, with_variants


def get_config(variants: str = "") -> ConfigDict:
    config = default_config()
    config.data.corpus = "manifest"
    return with_variants(config, variants)
