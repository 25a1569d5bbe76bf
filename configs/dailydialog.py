"""The paper's text model on DailyDialog, in data/dailydialog unless data.root names it.

scfa --config=configs/dailydialog.py    # Scores are in docs/results.md.
"""

from ml_collections import ConfigDict

from scfa_jax.config import default_config, with_variants


def get_config(variants: str = "") -> ConfigDict:
    config = default_config()
    config.data.corpus = "dailydialog"
    config.audio.enabled = False
    config.train.choose_by = "micro_f1_without_neutral"
    config.train.batch_turns = 512
    config.train.patience = 5
    config.train.conversation_rate = 1.0  # The default scores 2 lower on this corpus's validation.
    return with_variants(config, variants)
