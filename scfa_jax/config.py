"""From a config file, its variants and the command line's overrides to checked settings."""

import ast
import difflib
import logging
import runpy
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pydantic
from ml_collections import ConfigDict

from scfa_jax.errors import UserError
from scfa_jax.settings import Settings

log = logging.getLogger(__name__)

VARIANTS: dict[str, dict[str, Any]] = {
    "text_only": {"text.enabled": True, "audio.enabled": False},
    "audio_only": {"text.enabled": False, "audio.enabled": True},
    "no_cfa": {"model.fusion": False},
    "no_context": {"model.conversation": "scfa", "model.context": False},
    "no_speaker": {"model.conversation": "scfa", "model.speakers": False},
    "clstm": {"model.conversation": "clstm"},
    "dialogue_rnn": {"model.conversation": "dialogue_rnn"},
    "trmsm": {"model.conversation": "trmsm"},
    "no_conversation": {"model.conversation": "none", "model.fusion": False},
    "causal": {"model.causal": True},
    "pretrained": {
        "model.pretrained": True,
        "model.dropout": 0.1,
        "model.own_heads": True,
        "train.batch_turns": 64,
        "train.learning_rate": 5e-4,
        "train.warmup_steps": 100,
        "train.weight_decay": 0.01,
        "train.label_smoothing": 0.1,
    },
}


def default_config() -> ConfigDict:
    return ConfigDict(Settings().model_dump()).lock()


def with_variants(config: ConfigDict, variants: str) -> ConfigDict:
    """Changes the config by a comma-separated list of variants."""
    set_by: dict[str, str] = {}
    for name in _variant_names(variants):
        if name not in VARIANTS:
            raise UserError(f"There is no variant {name!r}. {_suggest(name, VARIANTS)}")
        for key, value in VARIANTS[name].items():
            if VARIANTS[set_by.setdefault(key, name)][key] != value:
                raise UserError(f"The variants {set_by[key]} and {name} contradict; drop one.")
        config.update_from_flattened_dict(VARIANTS[name])
    return config


def keys_set_by(argument: str) -> set[str]:
    """The settings that the variants in `FILE_OR_NAME[:VARIANT,...]` change."""
    names = _variant_names(argument.partition(":")[2])
    return {key for name in names for key in VARIANTS.get(name, ())}


def load_settings(argument: str, overrides: Mapping[str, str]) -> Settings:
    """Reads `FILE_OR_NAME[:VARIANT,...]`, then applies dotted keys with their values as typed."""
    name, _, variants = argument.partition(":")
    path = _find_config(name)
    try:
        get_config = runpy.run_path(str(path))["get_config"]
        values = (get_config(variants) if variants else get_config()).to_dict()
    except UserError:
        raise
    except Exception as error:
        raise UserError(
            f"{path}: {type(error).__name__}: {error}\nA config is a Python file whose "
            "get_config(variants) returns a ConfigDict: copy configs/manifest.py for a start."
        ) from error
    known = flatten(Settings().model_dump())
    for key, text in overrides.items():
        if key not in known:
            raise UserError(f"There is no setting {key!r}. {_suggest(key, known)}")
        section, _, field = key.rpartition(".")
        value = _parse_tuple(text) if isinstance(known[key], tuple) else text
        (values.setdefault(section, {}) if section else values)[field] = value
    settings = check_settings(values)
    for key in overrides.keys() & _unused_keys(settings):
        log.warning("%s has no effect under --config=%s", key, argument)
    return settings


def load_variants(
    argument: str, variants: str, overrides: Mapping[str, str]
) -> dict[str, Settings]:
    """A sweep's, by name. `full` is the config as given, and + joins variants."""
    name, _, given = argument.partition(":")
    loaded: dict[str, Settings] = {}
    for variant in _variant_names(variants):
        parts = _variant_names(variant.replace("+", ","))
        added = [part for part in parts if part != "full"]
        settings = load_settings(f"{name}:{','.join([given, *added]).strip(',')}", overrides)
        if twins := [other for other, theirs in loaded.items() if _alike(theirs, settings)]:
            raise UserError(f"{twins[0]} and {variant} have the same settings here; drop one.")
        loaded["+".join(parts) or "full"] = settings
    if not loaded:
        raise UserError("--variants names none. For the config as given, write --variants=full.")
    return loaded


def _alike(first: Settings, second: Settings) -> bool:
    ours, theirs = (flatten(each.model_dump()) for each in (first, second))
    idle = set() if first.text.enabled and first.audio.enabled else {"model.fusion"}
    return all(ours[key] == theirs[key] for key in ours.keys() - idle)


def check_settings(values: Mapping[str, Any]) -> Settings:
    try:
        return Settings.model_validate(values)
    except pydantic.ValidationError as error:
        faults = [
            f"{'.'.join(map(str, fault['loc']))}={fault['input']!r}: {fault['msg']}"
            if fault["loc"]
            else str(fault["ctx"]["error"])
            for fault in error.errors()
        ]
        raise UserError(f"Bad setting: {'; '.join(faults)}.") from error


def default_workdir(argument: str) -> Path:
    name, _, variants = argument.partition(":")
    return Path("runs", "-".join([Path(name).stem, *sorted(_variant_names(variants))]))


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        is_section = isinstance(value, Mapping)
        flat |= flatten(value, f"{prefix}{key}.") if is_section else {prefix + key: value}
    return flat


def _unused_keys(settings: Settings) -> set[str]:
    """Those that choose data or weights, where an unnoticed mistake costs a whole run."""
    pretrained, corpus = settings.model.pretrained, settings.data.corpus
    used = {
        "text.encoder": pretrained,
        "audio.encoder": pretrained,
        "text.vectors": not pretrained,
        "data.root": corpus != "demo",
        "data.classes": corpus == "iemocap",
        "data.relabel": corpus == "iemocap",
    }
    return {key for key, has_effect in used.items() if not has_effect}


def _variant_names(variants: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, variants.split(",")))))


def _find_config(name: str) -> Path:
    if (path := Path(name).expanduser()).is_file():
        return path
    # The wheel carries configs/ inside the package; a checkout has it beside the package.
    package = Path(__file__).parent
    shipped = {
        file.stem: file
        for folder in (package.parent, package)
        for file in folder.glob("configs/[a-z]*.py")
    }
    if path.parent in (Path(), Path("configs")) and path.stem in shipped:
        return shipped[path.stem]
    raise UserError(f"There is no config {name!r}. Name a file or one of {', '.join(shipped)}.")


def _parse_tuple(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError):
        return text  # Validation then says what was expected.


def _suggest(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, list(known), n=1)
    return f"Did you mean {close[0]}?" if close else f"There are: {', '.join(known)}."
