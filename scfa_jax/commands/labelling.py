"""`scfa eval` and `scfa predict`."""

import argparse
import itertools
import logging
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scfa_jax.commands.process import print_json, start_jax
from scfa_jax.conversation import CHANNEL_MODES, CLOCKS, DEFAULT_WHISPER, SPLITS
from scfa_jax.errors import UserError
from scfa_jax.storage.permissions import as_private_as

log = logging.getLogger(__name__)

_TRANSCRIPTION = ("transcripts", "whisper", "language", "channels")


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
        help="a recording, a manifest (CSV, TSV, xlsx, JSON Lines), SRT, WebVTT, TextGrid, a "
        "speech recogniser's JSON, or a folder of them",
    )
    labelling.add_argument(
        "--output", type=Path, help="a .jsonl, .csv or .html file; default: standard output"
    )
    labelling.add_argument(
        "--summary", type=Path, help="a .csv file to write too, with a row for each conversation"
    )
    labelling.add_argument(
        "--overwrite",
        action="store_true",
        help="replace --output and --summary even if they are not this command's unedited output",
    )
    _add_transcription_flags(labelling.add_argument_group("for recordings that have no transcript"))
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


def _add_transcription_flags(group: Any) -> None:
    group.add_argument(
        "--transcripts",
        type=Path,
        metavar="FOLDER",
        help="save each transcript here as NAME.csv, or read it back if it is here already",
    )
    group.add_argument(
        "--whisper",
        default=DEFAULT_WHISPER,
        metavar="MODEL",
        help="a size of Whisper, or the hub name or folder of a CTranslate2 model; "
        "default: %(default)s",
    )
    group.add_argument("--language", help="a code such as en; default: detected in each recording")
    group.add_argument(
        "--channels",
        choices=CHANNEL_MODES,
        default="auto",
        help="make each channel a speaker (split), or never (mix); "
        "default: split if they hold different parties",
    )


def check_flags(parser: argparse.ArgumentParser, options: argparse.Namespace) -> None:
    """Refuses flags that do not go together."""
    for flag in ("audio", "columns", "clock"):
        if options.command == "eval" and options.split and getattr(options, flag):
            parser.error(f"--{flag} goes with --input, not with --split")
    if options.command == "eval" and options.data and options.input:
        parser.error("--data goes with --split, not with --input")
    if options.command == "predict" and options.summary:
        if options.summary.suffix.lower() != ".csv":
            parser.error("--summary is a CSV file, so end its name in .csv")
        if options.output and _place(options.output) == _place(options.summary):
            parser.error("--summary and --output name the same file")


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
    from scfa_jax.reports.output import check_output

    for output in filter(None, (options.output, options.summary)):
        _protect_input(options, _place(output))
        check_output(output.expanduser(), overwrite=options.overwrite)
    start_jax()
    from scfa_jax.experiments.predict import predict_files
    from scfa_jax.inference.recognizer import Recognizer

    faults = 0

    def report(fault: UserError) -> None:
        nonlocal faults
        faults += 1
        print(f"Error: {fault}", file=sys.stderr)

    reading = _reading_options(options, overrides)
    reading |= {flag: getattr(options, flag) for flag in _TRANSCRIPTION}
    recognizer = Recognizer.load(options.workdir, code=options.code)
    files = recognizer.read_files(options.input, options.audio, **reading)
    predictions = predict_files(recognizer, files, report)
    if not (first := list(itertools.islice(predictions, 1))) and faults:
        raise UserError("No conversation could be labelled, so nothing was written.")
    _deliver((prediction.record() for prediction in itertools.chain(first, predictions)), options)
    if faults:
        raise UserError(f"{faults:,} bad file(s) or conversation(s) were left out; see above.")


def _deliver(records: Iterator[dict[str, Any]], options: argparse.Namespace) -> None:
    from scfa_jax.reports.output import print_predictions, write_predictions, write_summary

    output, summary = (path and path.expanduser() for path in (options.output, options.summary))
    records, again = itertools.tee(records) if summary else (records, iter(()))
    inputs = filter(None, (options.input, options.audio, options.transcripts, output, summary))
    with as_private_as([path.expanduser() for path in inputs] if output or summary else []):
        if output:
            count = write_predictions(output, records, overwrite=options.overwrite)
            log.info("Wrote %s turns to %s", f"{count:,}", output)
        else:
            print_predictions(records, sys.stdout)
        if summary:
            write_summary(summary, again, overwrite=options.overwrite)
            log.info("Wrote the summary to %s", summary)


def _reading_options(options: argparse.Namespace, overrides: dict[str, str]) -> dict[str, Any]:
    """The keywords of `Recognizer.read_files`. The only overrides here are files of features."""
    features = {key.removesuffix(".features"): place for key, place in overrides.items()}
    return {"columns": options.columns, "clock": options.clock, "features": features}


def _protect_input(options: argparse.Namespace, output: Path) -> None:
    """Refuses an output that would replace the input, or be read as part of it the next time."""
    source = _place(options.input)
    is_input = output == source or (source in output.parents and output.suffix.lower() != ".html")
    if options.transcripts:
        from scfa_jax.asr.saving import saved_path

        recordings = source.iterdir() if source.is_dir() else [options.input]
        saved = (saved_path(_place(options.transcripts), each) for each in recordings)
        is_input = is_input or output in saved
    if is_input:
        raise UserError(
            f"{output} is, or would become, part of the input. "
            "Choose another --output or --summary."
        )


def _place(path: Path) -> Path:
    return path.expanduser().resolve()
