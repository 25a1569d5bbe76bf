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

from scfa_jax.errors import Stopped, UserError
from scfa_jax.runtime.allocator import restart_with_huge_pages
from scfa_jax.storage.permissions import as_private_as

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
    from scfa_jax.config import default_workdir

    command = {"": (options.config, overrides)}
    (settings,) = _start_training(command, distributed=options.distributed).values()
    from scfa_jax.experiments.from_config import train_privately

    workdir = options.workdir or default_workdir(options.config)
    if results := train_privately(settings, workdir):
        log.info("The run is in %s; open its report.html", workdir)
        _print({split: {key: scores[key] for key in HEADLINE} for split, scores in results.items()})


def sweep(options: argparse.Namespace, overrides: dict[str, str]) -> None:
    from scfa_jax.config import sweep_commands

    folds = {"data.folds": options.folds, "data.fold_by": options.fold_by}
    overrides = overrides | {key: str(value) for key, value in folds.items() if value}
    variants = _start_training(sweep_commands(options.config, options.variants, overrides))
    from scfa_jax.experiments.sweep import sweep
    from scfa_jax.experiments.train import data_paths
    from scfa_jax.reports.tables import markdown

    seeds = options.seeds or (1 if next(iter(variants.values())).data.is_folded else 3)
    with as_private_as(path for each in variants.values() for path in data_paths(each).values()):
        summary = sweep(variants, options.workdir, seeds, options.part)
    if summary:
        print(markdown(summary) if sys.stdout.isatty() else json.dumps(summary, indent=2))


def evaluate(options: argparse.Namespace, overrides: dict[str, str]) -> None:
    _start_jax()
    from scfa_jax.experiments.evaluate import evaluate_split
    from scfa_jax.inference.recognizer import Recognizer

    reading = _reading_options(options, overrides)
    if options.input:
        recognizer = Recognizer.load(options.workdir, code=options.code)
        _print(recognizer.evaluate_file(options.input, options.audio, **reading))
    else:
        places = options.data, reading["features"], options.code
        _print(evaluate_split(options.workdir, options.split, *places))


def predict(options: argparse.Namespace, overrides: dict[str, str]) -> None:
    from scfa_jax.reports.output import check_output, print_predictions, write_predictions

    source, output = options.input.expanduser(), options.output and options.output.expanduser()
    if output:
        _protect_input(source.resolve(), output.resolve())
        check_output(output, overwrite=options.overwrite)
    _start_jax()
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


def _start_training(
    commands: dict[str, tuple[str, dict[str, str]]], *, distributed: bool = False
) -> dict[str, "Settings"]:
    """Loads the settings of each config with its overrides, and starts JAX to suit them."""
    from scfa_jax.config import keys_set_by, load_settings

    loaded = {name: load_settings(*command) for name, command in commands.items()}
    _start_jax(list(loaded.values()), distributed=distributed)
    from scfa_jax.experiments.from_config import complete_settings, warn_of_unused

    for name, (config, overrides) in commands.items():
        loaded[name] = complete_settings(loaded[name], {*overrides, *keys_set_by(config)})
        warn_of_unused(loaded[name], overrides, config)
    return loaded


def _start_jax(to_train: Sequence["Settings"] = (), *, distributed: bool = False) -> None:
    from scfa_jax.runtime import hosts
    from scfa_jax.runtime.devices import make_cores_devices, start_devices, tune_process

    tune_process()
    if distributed:
        hosts.connect()
    elif to_train and _cores_should_be_devices(to_train):
        make_cores_devices()
    start_devices()
    hosts.gather(None)  # The first exchange has a short timeout, so it precedes any slow work.
    if not hosts.is_leader():
        log.setLevel(logging.ERROR)


def _cores_should_be_devices(to_train: Sequence["Settings"]) -> bool:
    from scfa_jax.parts import Parts

    # A run to start from has not been read yet, so its encoders are not known.
    if any(each.train.start_from or each.train.parallel == "jit" for each in to_train):
        return False
    wishes = {e.cores_as_devices for each in to_train for e in Parts(each).encoders.values()}
    return "yes" in wishes and "no" not in wishes


def _print(result: dict[str, Any]) -> None:
    print(json.dumps(result, indent=2))


COMMANDS = {"train": train, "sweep": sweep, "eval": evaluate, "predict": predict}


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
        COMMANDS[options.command](options, overrides)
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
    if {"eval", "predict", "-h", "--help", "--version"}.isdisjoint(sys.argv[1:2]):
        restart_with_huge_pages()
    gc.set_threshold(100_000)  # Imports and tracing make millions of objects, and little garbage.
    sys.exit(main())


if __name__ == "__main__":
    program()
