"""`scfa train` and `scfa sweep`."""

import argparse
import json
import logging
import re
import sys
from typing import Any

from scfa_jax.commands.process import print_json, start_jax
from scfa_jax.config import VARIANTS, default_workdir, keys_set_by, load_settings, sweep_commands
from scfa_jax.runtime.workers import local_slots
from scfa_jax.settings import Settings
from scfa_jax.storage.permissions import as_private_as

log = logging.getLogger(__name__)

HEADLINE = (
    "accuracy",
    "weighted_f1",
    "weighted_f1_interval",
    "majority_weighted_f1",
    "without_context_weighted_f1",
    "macro_f1",
    "utterances",
)


def add_parsers(commands: Any, listing: dict[str, Any]) -> None:
    """Adds both commands. `listing` makes their help end with the settings."""
    parser = commands.add_parser(
        "train",
        allow_abbrev=False,
        help="train or resume, then score the best epoch (the default command)",
        **listing,
    )
    for command in (parser, _sweep_parser(commands, listing)):
        command.add_argument(
            "--config",
            required=True,
            metavar="CONFIG[:VARIANT,...]",
            help=f"a file, or demo, iemocap, meld, dailydialog or manifest; "
            f"variants: {', '.join(VARIANTS)}",
        )
    parser.add_argument(
        "--workdir", help="a folder or gs:// URL; default: runs/<config and variants>"
    )
    parser.add_argument(
        "--distributed", action="store_true", help="join the other processes of a pod or Slurm job"
    )
    parser.add_argument(
        "--dry_run", action="store_true", help="print the data's counts and the run's costs only"
    )
    parser.set_defaults(run=train)


def _sweep_parser(commands: Any, listing: dict[str, Any]) -> argparse.ArgumentParser:
    parser = commands.add_parser(
        "sweep",
        allow_abbrev=False,
        help="train variants by seeds or folds, and make their tables",
        **listing,
    )
    parser.add_argument("--workdir", required=True, help="a folder or gs:// URL for all the runs")
    parser.add_argument(
        "--variants",
        default="full",
        metavar="full,text_only+clstm,model.layers=2",
        help="`full` is the config as given, KEY=VALUE changes a setting, and + joins changes; "
        "each is compared with the first",
    )
    parser.add_argument(
        "--grid",
        action="append",
        default=[],
        metavar="KEY=VALUE,VALUE",
        help="tries each variant with each of these values; may be given several times",
    )
    parser.add_argument(
        "--test",
        choices=["all", "best", "none"],
        help="which variants get test scores; default: none in a search over settings, else all",
    )
    parser.add_argument(
        "--workers",
        type=_count,
        help="runs at a time; default: one for each device or core. A lone worker uses them all",
    )
    parser.add_argument("--seeds", type=_count, help="how many; default: 3, or 1 with folds")
    folds = parser.add_mutually_exclusive_group()
    folds.add_argument("--folds", type=_count, metavar="K", help="of whole conversations")
    folds.add_argument(
        "--fold_by",
        metavar="GROUP",
        help="a fold for each speaker, IEMOCAP session, or value of a manifest's column",
    )
    parser.add_argument(
        "--part", type=_part, default=(1, 1), metavar="I/N", help="this job's share, as in 2/8"
    )
    parser.set_defaults(run=sweep)
    return parser


def _count(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a count of 1 or more")
    return int(text)


def _part(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)/(\d+)", text)
    if not (found and 1 <= int(found[1]) <= int(found[2])):
        raise argparse.ArgumentTypeError(f"write I/N, with I from 1 to N, and not {text!r}")
    return int(found[1]), int(found[2])


def train(options: argparse.Namespace, overrides: dict[str, str]) -> None:
    settings = load_settings(options.config, overrides)
    start_jax(distributed=options.distributed, cores_as_devices=_cores_should_be_devices(settings))
    settings = _completed(settings, options.config, overrides)
    if options.dry_run:
        from scfa_jax.experiments.dry_run import dry_run

        print_json(dry_run(settings))
        return
    from scfa_jax.experiments.from_config import train_privately
    from scfa_jax.run.disk import log_disk_advice

    workdir = options.workdir or default_workdir(options.config)
    if results := train_privately(settings, workdir):
        log_disk_advice(workdir)
        log.info("The run is in %s; open its report.html", workdir)
        shown = *HEADLINE, settings.train.choose_by
        print_json({split: {key: each[key] for key in shown} for split, each in results.items()})


def sweep(options: argparse.Namespace, overrides: dict[str, str]) -> None:
    folds = {"data.folds": options.folds, "data.fold_by": options.fold_by}
    overrides = overrides | {key: str(value) for key, value in folds.items() if value}
    commands = sweep_commands(options.config, options.variants, overrides, options.grid)
    variants = {name: load_settings(*command) for name, command in commands.items()}
    slots = local_slots(options.workers)
    has_workers = len(slots) > 1  # The accelerators and cores are then theirs.
    splits_cores = not has_workers and all(map(_cores_should_be_devices, variants.values()))
    start_jax(cpu_only=has_workers, cores_as_devices=splits_cores)
    variants = {name: _completed(variants[name], *commands[name]) for name in commands}
    from scfa_jax.experiments.sweep import sweep
    from scfa_jax.experiments.train import data_paths
    from scfa_jax.reports.tables import markdown

    seeds = options.seeds or (1 if next(iter(variants.values())).data.is_folded else 3)
    is_search = len(variants) > 1 and any("=" in name for name in variants)
    test = options.test or ("none" if is_search else "all")
    with as_private_as(path for each in variants.values() for path in data_paths(each).values()):
        summary = sweep(variants, options.workdir, seeds, options.part, slots, test)
    if summary:
        print(markdown(summary) if sys.stdout.isatty() else json.dumps(summary, indent=2))


def _completed(settings: Settings, config: str, overrides: dict[str, str]) -> Settings:
    """Adds what a warm start inherits, and warns of overrides that have no effect."""
    from scfa_jax.experiments.from_config import complete_settings, warn_of_unused

    settings = complete_settings(settings, {*overrides, *keys_set_by(config)})
    warn_of_unused(settings, overrides, config)
    return settings


def _cores_should_be_devices(settings: Settings) -> bool:
    from scfa_jax.parts import Parts

    # A run to start from has not been read yet, so its encoders are not known.
    if settings.train.start_from or settings.train.parallel == "jit":
        return False
    wishes = {each.cores_as_devices for each in Parts(settings).encoders.values()}
    return "yes" in wishes and "no" not in wishes
