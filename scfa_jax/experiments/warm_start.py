"""Starting from a trained run, on other data and with other labels."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from flax import traverse_util

from scfa_jax.config import check_settings, flatten
from scfa_jax.conversation import MODALITIES
from scfa_jax.errors import UserError
from scfa_jax.run.folder import Run
from scfa_jax.run.locations import open_run
from scfa_jax.settings import Settings
from scfa_jax.spec import ModelSpec
from scfa_jax.storage.cache import checksum

# The trained weights have these built in.
FIXED_KEYS = {
    "text": ("kind", "vectors", "common_words", "encoder", "frozen", "split_characters"),
    "audio": ("kind", "channels", "encoder", "normalise", "standard_level"),
    "model": (
        "width",
        "heads",
        "hidden",
        "layers",
        "conversation",
        "context",
        "speakers",
        "fusion",
        "own_heads",
        "positions",
        "turn_classifier",
        "smoothing",
    ),
}


class Source(NamedTuple):
    run: Run
    modalities: list[str]
    spec: ModelSpec
    weights: dict[str, Any]

    def checksum(self) -> str:
        return checksum(traverse_util.flatten_dict(self.weights, sep="/"))


def inherit_settings(settings: Settings, asked: Collection[str]) -> Settings:
    """Takes the text, audio and model settings from the source run.

    `asked` are the keys that the command sets, by a flag or a variant. A config file's own values
    count too, but give way where the source's weights have the setting built in.
    """
    source = open_run(settings.train.start_from).read_settings()
    values, before = settings.model_dump(), source.model_dump()
    default = flatten(Settings().model_dump())
    for name in MODALITIES:
        # New data has its own features. A kind may have been chosen by way of another setting.
        before[name]["features"] = values[name]["features"]
        asked = {*asked, *[f"{name}.kind"] * (values[name]["kind"] != default[f"{name}.kind"])}
    for section, fixed in FIXED_KEYS.items():
        for field, value in values[section].items():
            key, old = f"{section}.{field}", before[section][field]
            is_built_in = field in fixed and before[section].get("enabled", True)
            if key not in asked and (is_built_in or value == default[key]):
                values[section][field] = old
            elif is_built_in and value != old:
                raise UserError(
                    f"{key} is {value!r}, but {settings.train.start_from} was trained with "
                    f"{old!r}. Leave it out: with train.start_from, the model is that run's."
                )
    if not any(values[name]["enabled"] for name in MODALITIES):
        raise _nothing_shared(settings)
    return check_settings(values)


def load_source(settings: Settings) -> Source:
    run = open_run(settings.train.start_from)
    shared = [name for name in run.read_settings().modalities if name in settings.modalities]
    if not shared:
        raise _nothing_shared(settings)
    return Source(run, shared, run.read_spec(), run.read_model().weights)


def carry_weights(source: Source, settings: Settings, emotions: Sequence[str]) -> dict[str, Any]:
    """The source's weights for the parts that this model has too. The others will be drawn."""
    before = source.run.read_settings()
    parts = ("", "_conversation", "_turn", "_smoothing", "_loudness")
    kept = [f"{name}{part}" for name in source.modalities for part in parts]
    if before.modalities.keys() == settings.modalities.keys():
        kept = list(source.weights["params"])
    weights = {
        collection: {name: part for name, part in modules.items() if name in kept}
        for collection, modules in source.weights.items()
    }
    # An emotion of the same name keeps what was learned of it. A new one starts from zero.
    same = np.equal.outer(source.spec.emotions, list(emotions)).astype(np.float32)

    def match_emotions(path: tuple[Any, ...], value: np.ndarray) -> np.ndarray:
        """Parameters that are named after logits have the emotions on their last axis."""
        return value @ same if any(name.startswith("logits") for name in path) else value

    return weights | {"params": traverse_util.path_aware_map(match_emotions, weights["params"])}


def _nothing_shared(settings: Settings) -> UserError:
    return UserError(
        f"{settings.train.start_from} shares no modality with this run, so nothing of it could be "
        "used. Drop the variant, or train.start_from."
    )
