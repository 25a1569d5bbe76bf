"""From a config to the settings that a run trains with, and the Python function that trains."""

import logging
from collections.abc import Collection, Mapping
from typing import Any

from ml_collections import ConfigDict

from scfa_jax.config import keys_set_by, load_settings
from scfa_jax.experiments.train import data_paths
from scfa_jax.experiments.train import train as train_run
from scfa_jax.experiments.warm_start import inherit_settings
from scfa_jax.parts import Parts
from scfa_jax.run.locations import Place
from scfa_jax.runtime.hosts import together
from scfa_jax.settings import Settings
from scfa_jax.storage.permissions import as_private_as

log = logging.getLogger(__name__)


def train(
    config: ConfigDict | str, workdir: Place, overrides: Mapping[str, Any] | None = None
) -> dict[str, dict[str, Any]]:
    """Trains or resumes a run as the command does, and returns its metrics by split.

    `config` is a ConfigDict or a value of --config, and `overrides` has values by dotted key.
    """
    changes = {key: str(value) for key, value in (overrides or {}).items()}
    settings = load_settings(config, changes)
    asked = {*changes, *(keys_set_by(config) if isinstance(config, str) else ())}
    return train_privately(complete_settings(settings, asked), workdir)


def train_privately(settings: Settings, workdir: Place) -> dict[str, dict[str, Any]]:
    """Trains a run whose files are no more readable than its data."""
    with as_private_as(data_paths(settings).values()):
        return train_run(settings, workdir)


def complete_settings(settings: Settings, asked: Collection[str]) -> Settings:
    """Adds what a warm start inherits. `asked` are the keys that flags and variants have set."""
    if settings.train.start_from:
        with together():
            settings = inherit_settings(settings, asked)
    return settings


def warn_of_unused(settings: Settings, keys: Collection[str], config: str) -> None:
    """Warns of those keys that choose data or weights, but which these settings never read."""
    sources = {f"{name}.{each.source_setting}" for name, each in Parts(settings).encoders.items()}
    unused = {"text.vectors", "text.encoder", "audio.encoder"} - sources
    unused |= {"data.root"} if settings.data.corpus == "demo" else set()
    unused |= set() if settings.data.corpus == "iemocap" else {"data.classes", "data.relabel"}
    for key in sorted(unused.intersection(keys)):
        log.warning("%s has no effect under --config=%s", key, config)
