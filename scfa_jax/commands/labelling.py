"""`scfa eval` and `scfa predict`."""

import argparse
import itertools
import logging
import sys
from pathlib import Path
from typing import Any

from scfa_jax.commands.process import print_json, start_jax
from scfa_jax.conversation import CLOCKS, SPLITS
from scfa_jax.errors import UserError
from scfa_jax.storage.permissions import as_private_as

log = logging.getLogger(__name__)


def add_parsers(commands: Any) -> None:
    scoring = commands.add_parser("eval", allow_abbrev=False, help="score a run's best model")
    source = scoring.add_mutually_exclusive_group(required=True)
    source.add_argument("--split", choices=SPLITS, help="a split of the run's own corpus")
    source.add_argument("--input", type=Path, help="a labelled file, or a folder of them")
    scoring.add_argument("--data", help="with --split: where the corpus is now")
    labelling = commands.add_parser("predict", allow_abbrev=False, help="label conversations")
    labelling.add_argument(
        "--input",
        type=Path,
        required=True,
        help="a manifest (CSV, TSV, xlsx, JSON Lines), SRT, WebVTT, TextGrid, a speech "
        "recogniser's JSON, or a folder of them",
    )
    labelling.add_argument(
        "--output", type=Path, help="a .jsonl, .csv or .html file; default: standard output"
    )
    labelling.add_argument(
        "--overwrite",
        action="store_true",
        help="replace --output even if it is not an unedited output of this command",
    )
    scoring.set_defaults(run=evaluate)
    labelling.set_defaults(run=predict)
    for command in (scoring, labelling):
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


def check_flags(parser: argparse.ArgumentParser, options: argparse.Namespace) -> None:
    """Refuses flags that do not go together."""
    for flag in ("audio", "columns", "clock"):
        if options.command == "eval" and options.split and getattr(options, flag):
            parser.error(f"--{flag} goes with --input, not with --split")
    if options.command == "eval" and options.data and options.input:
        parser.error("--data goes with --split, not with --input")


def evaluate(options: argparse.Namespace, overrides: dict[str, str]) -> None:
    start_jax()
    from scfa_jax.experiments.evaluate import evaluate_split
    from scfa_jax.inference.recognizer import Recognizer

    reading = _reading_options(options, overrides)
    if options.input:
        recognizer = Recognizer.load(options.workdir, code=options.code)
        print_json(recognizer.evaluate_file(options.input, options.audio, **reading))
    else:
        places = options.data, reading["features"], options.code
        print_json(evaluate_split(options.workdir, options.split, *places))


def predict(options: argparse.Namespace, overrides: dict[str, str]) -> None:
    from scfa_jax.reports.output import check_output, print_predictions, write_predictions

    source, output = options.input.expanduser(), options.output and options.output.expanduser()
    if output:
        _protect_input(source.resolve(), output.resolve())
        check_output(output, overwrite=options.overwrite)
    start_jax()
    from scfa_jax.experiments.predict import predict_files
    from scfa_jax.inference.recognizer import Recognizer

    faults = 0

    def report(fault: UserError) -> None:
        nonlocal faults
        faults += 1
        print(f"Error: {fault}", file=sys.stderr)

    audio = options.audio and options.audio.expanduser()
    recognizer = Recognizer.load(options.workdir, code=options.code)
    files = recognizer.read_files(source, audio, **_reading_options(options, overrides))
    predictions = predict_files(recognizer, files, report)
    if not (first := next(predictions, None)):
        raise UserError("No conversation could be labelled, so nothing was written.")
    records = (prediction.record() for prediction in itertools.chain([first], predictions))
    if output:
        with as_private_as([source, output, *([audio] if audio else [])]):
            count = write_predictions(output, records, overwrite=options.overwrite)
        log.info("Wrote %s turns to %s", f"{count:,}", output)
    else:
        print_predictions(records, sys.stdout)
    if faults:
        raise UserError(f"{faults:,} bad file(s) or conversation(s) were left out; see above.")


def _reading_options(options: argparse.Namespace, overrides: dict[str, str]) -> dict[str, Any]:
    """The keywords of `Recognizer.read_files`. The only overrides here are files of features."""
    features = {key.removesuffix(".features"): place for key, place in overrides.items()}
    return {"columns": options.columns, "clock": options.clock, "features": features}


def _protect_input(source: Path, output: Path) -> None:
    """Refuses an output that would replace the input, or be read as part of it the next time."""
    if output == source or (source in output.parents and output.suffix.lower() != ".html"):
        raise UserError(
            f"{output} is, or would become, part of the input. Choose another --output."
        )
