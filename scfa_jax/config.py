"""From a config file, its variants and the command line's overrides to checked settings."""

import ast
import copy
import difflib
import inspect
import itertools
import re
import runpy
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pydantic
from ml_collections import ConfigDict

from scfa_jax.errors import UserError
from scfa_jax.settings import Settings

VARIANTS: dict[str, dict[str, Any]] = {
    "text_only": {"text.enabled": True, "audio.enabled": False},
    "audio_only": {"text.enabled": False, "audio.enabled": True},
    "no_cfa": {"model.fusion": False},
    "no_context": {"model.conversation": "scfa", "model.context": False},
    "no_speaker": {"model.conversation": "scfa", "model.speakers": False},
    "clstm": {"model.conversation": "clstm"},
    "dialogue_rnn": {"model.conversation": "dialogue_rnn"},
    "iein": {"model.conversation": "iein"},
    "bieru": {"model.conversation": "bieru"},
    "trmsm": {"model.conversation": "trmsm"},
    "mm_dfn": {"model.conversation": "mm_dfn", "model.fusion": False},
    "no_conversation": {"model.conversation": "none", "model.fusion": False},
    "causal": {"model.causal": True},
    "pretrained": {
        "text.kind": "bert",
        "audio.kind": "whisper",
        "model.pretrained": True,
        "model.dropout": 0.1,
        "model.own_heads": True,
        "train.batch_turns": 64,
        "train.learning_rate": 5e-4,
        "train.conversation_rate": 1.0,
        "train.warmup_steps": 100,
        "train.weight_decay": 0.01,
        "train.label_smoothing": 0.1,
    },
}
_COMMA = re.compile(r",(?![^()]*\))")  # One that is not within a tuple's brackets.
# What the kind "auto" stands for, without and with `model.pretrained`.
AUTO_KINDS = {"text": ("glove_gru", "bert"), "audio": ("mel_cnn", "whisper")}


def default_config() -> ConfigDict:
    """Every setting at its default, for a config file to change."""
    config = ConfigDict(Settings().model_dump())
    config.text.kind = config.audio.kind = "auto"
    config.model.pretrained = False
    return config.lock()


def with_variants(config: ConfigDict, variants: str) -> ConfigDict:
    """Changes the config by a comma-separated list of variants."""
    set_by: dict[str, str] = {}
    for name in _variant_names(variants):
        if name not in VARIANTS:
            raise UserError(f"There is no variant {name!r}. {suggest(name, VARIANTS)}")
        for key, value in VARIANTS[name].items():
            if VARIANTS[set_by.setdefault(key, name)][key] != value:
                raise UserError(f"The variants {set_by[key]} and {name} contradict; drop one.")
            _assign(config, key, value)
    return config


def keys_set_by(argument: str) -> set[str]:
    """The settings that the variants in `FILE_OR_NAME[:VARIANT,...]` change."""
    names = _variant_names(argument.partition(":")[2])
    return {key for name in names for key in VARIANTS.get(name, ())}


def load_settings(config: ConfigDict | str, overrides: Mapping[str, str]) -> Settings:
    """Takes a ConfigDict or `FILE_OR_NAME[:VARIANT,...]`, and dotted keys with values as typed."""
    values: Any = _read_config(config) if isinstance(config, str) else copy.deepcopy(config)
    defaults = flatten(default_config().to_dict())
    # Overrides go into the ConfigDict itself, so that values made with `get_ref` follow them.
    for key, text in overrides.items():
        if key not in defaults:
            raise UserError(f"There is no setting {key!r}. {suggest(key, defaults)}")
        _assign(values, key, _parse(key, text, type(defaults[key])))
    return check_settings(values.to_dict())


def _read_config(argument: str) -> ConfigDict:
    name, _, variants = argument.partition(":")
    path = _find_config(name)
    try:
        get_config = runpy.run_path(str(path))["get_config"]
        takes_variants = variants and inspect.signature(get_config).parameters
        config = get_config(variants) if takes_variants else get_config()
        if not isinstance(config, ConfigDict):
            raise TypeError(f"get_config returned a {type(config).__name__}")
        return config if takes_variants else with_variants(config, variants)
    except UserError:
        raise
    except Exception as error:
        raise UserError(
            f"{path}: {type(error).__name__}: {error}\nA config is a Python file whose "
            "get_config() returns a ConfigDict: copy configs/manifest.py for a start."
        ) from error


def sweep_commands(
    argument: str, variants: str, overrides: Mapping[str, str], grid: Sequence[str] = ()
) -> dict[str, tuple[str, dict[str, str]]]:
    """The arguments of `load_settings` for each of a sweep's variants, by its name.

    `full` is the config as given, KEY=VALUE changes one setting, and + joins several changes.
    Each variant is joined with every choice of values from the `grid`, a list of KEY=VALUE,VALUE.
    """
    name, _, given = argument.partition(":")
    commands = {}
    for variant, *point in itertools.product(_variant_names(variants), *map(_grid_axis, grid)):
        parts = [*filter(None, map(str.strip, variant.split("+"))), *point]
        parts = [part for part in dict.fromkeys(parts) if not (point and part == "full")]
        added = [part for part in parts if part != "full" and "=" not in part]
        changes = dict(part.split("=", 1) for part in parts if "=" in part)
        config = f"{name}:{','.join([given, *added]).strip(',')}"
        commands["+".join(parts) or "full"] = config, {**overrides, **changes}
    if not commands:
        raise UserError("--variants names none. For the config as given, write --variants=full.")
    return commands


def _grid_axis(text: str) -> list[str]:
    key, _, values = text.partition("=")
    if not _variant_names(values):
        raise UserError(f"--grid={text} has no values. Write it as in --grid=model.layers=1,2.")
    return [f"{key.strip()}={value}" for value in _variant_names(values)]


def check_settings(values: Mapping[str, Any]) -> Settings:
    """Validates a config's values, after choosing each modality's kind of encoder."""
    values = {**values, "model": dict(values.get("model", {}))}
    pretrained = bool(values["model"].pop("pretrained", False))
    for modality, kinds in AUTO_KINDS.items():
        section = values[modality] = {"kind": "auto", **values.get(modality, {})}
        if section.get("features") and section["kind"] in ("auto", *kinds):
            section["kind"] = "precomputed"
        elif section["kind"] == "auto":
            section["kind"] = kinds[pretrained]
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


def _assign(config: ConfigDict, key: str, value: Any) -> None:
    """Sets a dotted key, which a config that lists only its own changes may lack."""
    section, _, field = key.rpartition(".")
    with config.unlocked(), config.ignore_type():
        if section and section not in config:
            config[section] = ConfigDict()
        (config[section] if section else config)[field] = value


def _variant_names(variants: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, _COMMA.split(variants)))))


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


def _parse(key: str, text: str, kind: type) -> Any:
    """Converts a value from the command line to the type of its setting."""
    try:
        value = ast.literal_eval(text) if kind is tuple else text
        return pydantic.TypeAdapter(kind).validate_python(value)
    except (SyntaxError, ValueError):
        raise UserError(f"Bad setting: {key}={text!r} is not a valid {kind.__name__}.") from None


def suggest(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, list(known), n=1)
    return f"Did you mean {close[0]}?" if close else f"There are: {', '.join(known)}."
