"""The command's flags."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from scfa_jax import __version__
from scfa_jax.config import VARIANTS
from scfa_jax.conversation import CLOCKS, SPLITS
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
    train = commands.add_parser(
        "train",
        allow_abbrev=False,
        help="train or resume, then score the best epoch (the default command)",
        **listing,
    )
    for command in (train, sweep := _sweep_parser(commands)):
        command.add_argument(
            "--config",
            required=True,
            metavar="CONFIG[:VARIANT,...]",
            help=f"a file, or demo, iemocap, meld or manifest; variants: {', '.join(VARIANTS)}",
        )
    sweep.epilog, sweep.formatter_class = train.epilog, train.formatter_class
    train.add_argument(
        "--workdir", help="a folder or gs:// URL; default: runs/<config and variants>"
    )
    train.add_argument(
        "--distributed", action="store_true", help="join the other processes of a pod or Slurm job"
    )
    _add_eval_and_predict(commands)
    return parser


def _add_eval_and_predict(commands: Any) -> None:
    evaluate = commands.add_parser("eval", allow_abbrev=False, help="score a run's best model")
    source = evaluate.add_mutually_exclusive_group(required=True)
    source.add_argument("--split", choices=SPLITS, help="a split of the run's own corpus")
    source.add_argument("--input", type=Path, help="a labelled file, or a folder of them")
    evaluate.add_argument("--data", help="with --split: where the corpus is now")
    predict = commands.add_parser("predict", allow_abbrev=False, help="label conversations")
    predict.add_argument(
        "--input",
        type=Path,
        required=True,
        help="a manifest (CSV, TSV, xlsx, JSON Lines), SRT, WebVTT, TextGrid, a speech "
        "recogniser's JSON, or a folder of them",
    )
    predict.add_argument(
        "--output", type=Path, help="a .jsonl, .csv or .html file; default: standard output"
    )
    predict.add_argument(
        "--overwrite",
        action="store_true",
        help="replace --output even if it is not an unedited output of this command",
    )
    for command in (evaluate, predict):
        command.add_argument("--workdir", required=True, help="the run's folder")
        command.epilog = (
            "If the model was trained on precomputed features, --config.text.features=FILE and "
            "--config.audio.features=FILE give those of the input."
        )
        command.add_argument("--code", help="the Python file with the run's own encoders, if any")
        command.add_argument("--audio", type=Path, help="the recording that the input's times cut")
        command.add_argument(
            "--columns", default="", help="the input's own headings, as in text=Line,speaker=Who"
        )
        command.add_argument(
            "--clock",
            choices=CLOCKS,
            help="what the input's times count, if the recording's sound has gaps: a player's "
            "time, or decoded samples as in Whisper's transcripts; default: by the input's format",
        )


def _sweep_parser(commands: Any) -> argparse.ArgumentParser:
    sweep = commands.add_parser(
        "sweep", allow_abbrev=False, help="train variants by seeds or folds, and make their tables"
    )
    sweep.add_argument("--workdir", required=True, help="a folder or gs:// URL for all the runs")
    sweep.add_argument(
        "--variants",
        default="full",
        metavar="full,text_only+clstm,model.layers=2",
        help="`full` is the config as given, KEY=VALUE changes a setting, and + joins changes; "
        "each is compared with the first",
    )
    sweep.add_argument("--seeds", type=_count, help="how many; default: 3, or 1 with folds")
    folds = sweep.add_mutually_exclusive_group()
    folds.add_argument("--folds", type=_count, metavar="K", help="of whole conversations")
    folds.add_argument(
        "--fold_by",
        metavar="GROUP",
        help="a fold for each speaker, IEMOCAP session, or value of a manifest's column",
    )
    sweep.add_argument(
        "--part", type=_part, default=(1, 1), metavar="I/N", help="this job's share, as in 2/8"
    )
    return sweep


def _count(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a count of 1 or more")
    return int(text)


def _part(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)/(\d+)", text)
    if not (found and 1 <= int(found[1]) <= int(found[2])):
        raise argparse.ArgumentTypeError(f"write I/N, with I from 1 to N, and not {text!r}")
    return int(found[1]), int(found[2])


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
    if options.command not in ("train", "sweep") and (fixed := overrides.keys() - FEATURES):
        advice = f"drop {OVERRIDE}{min(fixed)}"
        parser.error(f"{options.command} takes its settings from the run; {advice}")
    for flag in ("audio", "columns", "clock"):
        if options.command == "eval" and options.split and getattr(options, flag):
            parser.error(f"--{flag} goes with --input, not with --split")
    if options.command == "eval" and options.data and options.input:
        parser.error("--data goes with --split, not with --input")
    return options, overrides
