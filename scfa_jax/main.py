"""The `scfa` command: dispatch and errors. Libraries are imported only once they are needed."""

import argparse
import gc
import itertools
import json
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scfa_jax.allocator import restart_with_huge_pages
from scfa_jax.errors import Stopped, UserError
from scfa_jax.permissions import as_private_as

if TYPE_CHECKING:
    from scfa_jax.settings import Settings

log = logging.getLogger("scfa_jax")

HEADLINE = (
    "accuracy",
    "weighted_f1",
    "weighted_f1_interval",
    "majority_weighted_f1",
    "without_context_weighted_f1",
    "macro_f1",
    "utterances",
)
EXHAUSTED = {
    "No space left": "the cache's disk is full. Free some space, or set SCFA_CACHE to another one.",
    "RESOURCE_EXHAUSTED": "the device ran out of memory. Lower --config.data.window_turns if "
    "conversations are long; else try --config.train.accumulate=2 or --config.train.remat=true.",
}


def train(options: argparse.Namespace, overrides: dict[str, str]) -> None:
    from scfa_jax.config import default_workdir, keys_set_by, load_settings

    settings = load_settings(options.config, overrides)
    _start_jax([settings], distributed=options.distributed)
    from scfa_jax.experiments.train import train
    from scfa_jax.experiments.warm_start import inherit_settings
    from scfa_jax.hosts import together

    if settings.train.start_from:
        with together():
            settings = inherit_settings(settings, {*overrides, *keys_set_by(options.config)})
    workdir = options.workdir or default_workdir(options.config)
    with as_private_as(_corpus_paths(settings)):
        results = train(settings, workdir)
    if results:
        log.info("The run is in %s; open its report.html", workdir)
        _print({split: {key: scores[key] for key in HEADLINE} for split, scores in results.items()})


def sweep(options: argparse.Namespace, overrides: dict[str, str]) -> None:
    from scfa_jax.config import keys_set_by, load_variants

    folds = {"data.folds": options.folds, "data.fold_by": options.fold_by}
    overrides = overrides | {key: str(value) for key, value in folds.items() if value}
    variants = load_variants(options.config, options.variants, overrides)
    _start_jax(list(variants.values()))
    from scfa_jax.experiments.sweep import sweep
    from scfa_jax.experiments.warm_start import inherit_settings
    from scfa_jax.reports.tables import markdown

    first = next(iter(variants.values()))
    if first.train.start_from:
        asked = {*overrides, *keys_set_by(options.config)}
        variants = {
            name: inherit_settings(each, asked | keys_set_by(f":{name.replace('+', ',')}"))
            for name, each in variants.items()
        }
    seeds = options.seeds or (1 if first.data.is_folded else 3)
    with as_private_as(_corpus_paths(first)):
        summary = sweep(variants, options.workdir, seeds, options.part)
    if summary:
        print(markdown(summary) if sys.stdout.isatty() else json.dumps(summary, indent=2))


def evaluate(options: argparse.Namespace) -> None:
    _start_jax()
    from scfa_jax.experiments.evaluate import evaluate_split
    from scfa_jax.inference.recognizer import Recognizer

    if options.input:
        reading = {"columns": options.columns, "clock": options.clock}
        recognizer = Recognizer.load(options.workdir)
        _print(recognizer.evaluate_file(options.input, options.audio, **reading))
    else:
        _print(evaluate_split(options.workdir, options.split, options.data))


def predict(options: argparse.Namespace) -> None:
    from scfa_jax.reports.output import check_output, print_predictions, write_predictions

    source, output = options.input.expanduser(), options.output and options.output.expanduser()
    if output:
        _protect_input(source.resolve(), output.resolve())
        check_output(output, overwrite=options.overwrite)
    _start_jax()
    from scfa_jax.corpora import conversations_by_file
    from scfa_jax.experiments.predict import predict_files
    from scfa_jax.inference.recognizer import Recognizer

    faults = 0

    def report(fault: UserError) -> None:
        nonlocal faults
        faults += 1
        print(f"Error: {fault}", file=sys.stderr)

    audio = options.audio and options.audio.expanduser()
    files = conversations_by_file(source, audio, columns=options.columns, clock=options.clock)
    predictions = predict_files(Recognizer.load(options.workdir), files, report)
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


def _corpus_paths(settings: "Settings") -> list[Path]:
    from scfa_jax.experiments.train import corpus_place

    return [place] if (place := corpus_place(settings)) else []


def _protect_input(source: Path, output: Path) -> None:
    """In an input folder, a table would replace a transcript, or be read as one the next time."""
    if output == source or (source in output.parents and output.suffix.lower() != ".html"):
        raise UserError(
            f"{output} is, or would become, part of the input. Choose another --output."
        )


def _start_jax(to_train: Sequence["Settings"] = (), *, distributed: bool = False) -> None:
    from scfa_jax import hosts
    from scfa_jax.devices import make_cores_devices, start_devices, tune_process

    tune_process()
    if distributed:
        hosts.connect()
    elif _cores_should_be_devices(to_train):
        make_cores_devices()
    start_devices()
    hosts.gather(None)  # The first exchange has a short timeout, so it precedes any slow work.
    if not hosts.is_leader():
        log.setLevel(logging.ERROR)


def _cores_should_be_devices(to_train: Sequence["Settings"]) -> bool:
    """That pays for the CNN. A pretrained encoder's state would be copied to each."""
    unfit = any(
        # The run to start from has not been read yet, and may be a pretrained one.
        each.model.pretrained or each.train.start_from or each.train.parallel == "jit"
        for each in to_train
    )
    return not unfit and any(each.audio.enabled for each in to_train)


def _print(result: dict[str, Any]) -> None:
    print(json.dumps(result, indent=2))


def main(arguments: Sequence[str] | None = None) -> int:
    from scfa_jax.flags import parse

    options, overrides = parse(sys.argv[1:] if arguments is None else arguments)
    trains = options.command in ("train", "sweep")
    # Not through the root logger, which Abseil configures as it likes.
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.handlers[0].addFilter(_mark_warnings)
    log.setLevel(logging.INFO)
    logging.getLogger("absl").setLevel(logging.ERROR)
    try:
        if trains:
            (train if options.command == "train" else sweep)(options, overrides)
        else:
            (evaluate if options.command == "eval" else predict)(options)
        sys.stdout.flush()
    except BrokenPipeError:  # As under `| head`. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (UserError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except RuntimeError as error:
        # The libraries' compiled parts have no other error type.
        if not (found := [advice for sign, advice in EXHAUSTED.items() if sign in str(error)]):
            raise
        print(f"Error: {found[0]}", file=sys.stderr)
        return 1
    except Stopped as stop:
        print("Saved and stopped. Training resumes with the same command.", file=sys.stderr)
        return stop.status
    except KeyboardInterrupt:
        advice = " Training resumes with the same command." * trains
        print(f"Stopped.{advice}", file=sys.stderr)
        return 130
    return 0


def _mark_warnings(record: logging.LogRecord) -> bool:
    if record.levelno >= logging.WARNING:
        record.msg = f"Warning: {record.msg}"
    return True


def program() -> None:
    restart_with_huge_pages()
    gc.set_threshold(100_000)  # Imports and tracing make millions of objects, and little garbage.
    sys.exit(main())


if __name__ == "__main__":
    program()
