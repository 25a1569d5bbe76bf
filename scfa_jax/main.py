"""The `scfa` command: flags and dispatch. JAX is imported only once the flags are found sound."""

import argparse
import json
import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from scfa_jax.config import VARIANTS, default_workdir, load_settings
from scfa_jax.conversation import SPLITS
from scfa_jax.errors import UserError

log = logging.getLogger("scfa_jax")

OVERRIDE = "--config."
HEADLINE = ("accuracy", "weighted_f1", "macro_f1", "utterances")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scfa", description="Recognise emotion in spoken conversations."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    train = commands.add_parser(
        "train",
        allow_abbrev=False,
        help="train or resume, then score the best epoch (the default command)",
        epilog="--config.KEY=VALUE changes a setting, as in --config.data.root=calls.csv.",
    )
    train.add_argument(
        "--config",
        required=True,
        metavar="CONFIG[:VARIANT,...]",
        help=f"a file, or demo, iemocap, meld or manifest; variants: {', '.join(VARIANTS)}",
    )
    train.add_argument("--workdir", type=Path, help="default: runs/<config and variants>")
    evaluate = commands.add_parser("eval", allow_abbrev=False, help="score a run's best model")
    evaluate.add_argument("--workdir", type=Path, required=True, help="the run's folder")
    source = evaluate.add_mutually_exclusive_group(required=True)
    source.add_argument("--split", choices=SPLITS, help="a split of the run's own corpus")
    source.add_argument("--input", type=Path, help="a labelled manifest")
    evaluate.add_argument("--data", help="with --split: where the corpus is now")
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
    if flags and flags[0].startswith("-") and flags[0] not in ("-h", "--help"):
        flags.insert(0, "train")
    options = parser.parse_args(flags or ["train"])
    if options.command == "eval" and overrides:
        parser.error("eval takes its settings from the run; --data says where the corpus is")
    if options.command == "eval" and options.data and options.input:
        parser.error("--data goes with --split, not with --input")
    return options, overrides


def run(options: argparse.Namespace, overrides: dict[str, str]) -> dict[str, Any]:
    settings = load_settings(options.config, overrides) if options.command == "train" else None

    from scfa_jax.devices import tune_process

    tune_process()
    if settings is not None:
        from scfa_jax.experiments.train import train

        workdir = options.workdir or default_workdir(options.config)
        results = train(settings, workdir)
        log.info("The run is in %s", workdir)
        return {split: {key: scores[key] for key in HEADLINE} for split, scores in results.items()}

    from scfa_jax.experiments.evaluate import evaluate_file, evaluate_split

    if options.input:
        return evaluate_file(options.workdir, options.input)
    return evaluate_split(options.workdir, options.split, options.data)


def main(arguments: Sequence[str] | None = None) -> int:
    options, overrides = parse(sys.argv[1:] if arguments is None else arguments)
    # Not through the root logger, which Abseil configures as it likes.
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.handlers[0].addFilter(_mark_warnings)
    log.setLevel(logging.INFO)
    logging.getLogger("absl").setLevel(logging.ERROR)
    try:
        print(json.dumps(run(options, overrides), indent=2))
    except (UserError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except RuntimeError as error:
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        advice = "Lower --config.train.batch_turns or --config.data.window_turns."
        print(f"Error: the device ran out of memory. {advice}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped. Training resumes with the same command.", file=sys.stderr)
        return 130
    return 0


def _mark_warnings(record: logging.LogRecord) -> bool:
    if record.levelno >= logging.WARNING:
        record.msg = f"Warning: {record.msg}"
    return True


if __name__ == "__main__":
    sys.exit(main())
