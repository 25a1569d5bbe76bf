"""The command line: each command's flags, and the overrides of settings among them."""

import argparse
from collections.abc import Sequence
from typing import Any

from scfa_jax import __version__
from scfa_jax.commands import export, labelling, training
from scfa_jax.settings import Section, Settings

OVERRIDE = "--config."
FEATURES = {"text.features", "audio.features"}  # The only settings that eval and predict take.


def settings_help() -> str:
    """Each setting with its default and its docstring."""
    lines = ["settings of train and sweep, given as in --config.data.root=calls.csv:"]
    for name, field in Settings.model_fields.items():
        is_section = isinstance(field.default, Section)
        fields = type(field.default).model_fields if is_section else {"": field}
        for key, each in fields.items():
            lines.append(f"  {'.'.join(filter(None, (name, key)))}={each.default}")
            lines += (f"      {line}" for line in (each.description or "").splitlines())
    return "\n".join(lines).replace("%", "%%")


def make_parser() -> argparse.ArgumentParser:
    listing: dict[str, Any] = {
        "epilog": settings_help(),
        "formatter_class": argparse.RawDescriptionHelpFormatter,
    }
    parser = argparse.ArgumentParser(
        prog="scfa", description="Recognise emotion in spoken conversations.", **listing
    )
    parser.add_argument("--version", action="version", version=f"scfa {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    training.add_parsers(commands, listing)
    labelling.add_parsers(commands)
    export.add_parser(commands)
    return parser


def parse(arguments: Sequence[str]) -> tuple[argparse.Namespace, dict[str, str]]:
    parser, flags, overrides = make_parser(), [], {}
    remaining = iter(arguments)
    for argument in remaining:
        if argument.startswith(OVERRIDE):
            key, equals, value = argument.removeprefix(OVERRIDE).partition("=")
            if not equals and (value := next(remaining, "--")).startswith("--"):
                parser.error(f"{argument} needs a value: {argument}=VALUE")
            overrides[key] = value
        else:
            flags.append(argument)
    if flags and flags[0].startswith("-") and flags[0] not in ("-h", "--help", "--version"):
        flags.insert(0, "train")
    options = parser.parse_args(flags or ["train"])
    allowed = FEATURES if options.command in ("eval", "predict") else set()
    if options.command not in ("train", "sweep") and (fixed := overrides.keys() - allowed):
        advice = f"drop {OVERRIDE}{min(fixed)}"
        parser.error(f"{options.command} takes its settings from the run; {advice}")
    labelling.check_flags(parser, options)
    return options, overrides
