"""`scfa sweep`: variants by seeds and folds, each an ordinary run, and then their tables."""

import collections
import json
import logging
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import jax

from scfa_jax.corpora.folds import fold_of, held_out_parts
from scfa_jax.errors import UserError
from scfa_jax.experiments.prepare import whole_corpus
from scfa_jax.experiments.summary import Result, summarise
from scfa_jax.experiments.train import train
from scfa_jax.reports.tables import latex, markdown
from scfa_jax.run.folder import HISTORY, METRICS, PREDICTIONS, REPORT, stored_settings
from scfa_jax.run.places import read_file, write_file
from scfa_jax.run.resume import data_changes, setting_changes
from scfa_jax.settings import Settings
from scfa_jax.training.loop import is_finished

log = logging.getLogger(__name__)

SUMMARY = "summary.json"
WRITTEN_LAST = (REPORT, f"validation/{METRICS}")  # To a disk, and to an object store.
TABLES = {"tables.md": markdown, "tables.tex": latex}


class Job(NamedTuple):
    variant: str
    folder: str  # Within the sweep's.
    settings: Settings


def sweep(
    variants: Mapping[str, Settings], workdir: str, seeds: int, part: tuple[int, int] = (1, 1)
) -> dict[str, Any] | None:
    """Trains part `i` of `n` of the runs. Returns the summary, once every part is finished."""
    workdir = workdir.rstrip("/")
    _protect_files(workdir)
    jobs = list(_jobs(variants, seeds))
    own = jobs[part[0] - 1 :: part[1]]
    for number, job in enumerate(own, 1):
        log.info("Run %d of %d: %s", number, len(own), job.folder)
        train(job.settings, f"{workdir}/{job.folder}", rescore=False)
        jax.clear_caches()  # The next run's settings differ, so none would be used again.
    if waiting := [job.folder for job in jobs if not _is_finished(workdir, job)]:
        log.info("The tables wait for %d run(s) of other parts, from %s", len(waiting), waiting[0])
        return None
    _check_same_data(workdir, jobs)
    results = collections.defaultdict(list)
    for job in jobs:
        results[job.variant].append(_result(workdir, job))
    summary = summarise(results)
    write_file(workdir, SUMMARY, json.dumps(summary, indent=2) + "\n")
    for name, render in TABLES.items():
        write_file(workdir, name, render(summary))
    log.info("Wrote %s in %s", ", ".join([SUMMARY, *TABLES]), workdir)
    return summary


def _jobs(variants: Mapping[str, Settings], seeds: int) -> Iterator[Job]:
    first = next(iter(variants.values()))
    corpus, is_folded = whole_corpus(first, first.data.root), first.data.is_folded
    if not (is_folded or "test" in corpus.splits):
        raise UserError("The corpus has no test split to make tables of. Add one, or use --folds.")
    folds = len(held_out_parts(corpus, first.data)) if is_folded else 1
    if is_folded:
        log.info("%d folds replace the corpus's own splits.", folds)
        for fold in range(folds):  # One that is too small is refused now, and not hours later.
            fold_of(corpus, first.with_data(fold=fold).data)
    for name, settings in variants.items():
        for seed in range(settings.seed, settings.seed + seeds):
            for fold in range(folds):
                folder = f"{name}/seed{seed}" + f"_fold{fold}" * is_folded
                seeded = settings.model_copy(update={"seed": seed})
                yield Job(name, folder, seeded.with_data(fold=fold))


def _protect_files(workdir: str) -> None:
    if read_file(workdir, "config.json") is not None:
        raise UserError(f"{workdir} holds a run's config.json. Give the sweep its own --workdir.")
    taken = [name for name in (SUMMARY, *TABLES) if read_file(workdir, name) is not None]
    if taken and b'"against_first"' not in (read_file(workdir, SUMMARY) or b""):
        raise UserError(
            f"{workdir} is not a sweep, and a sweep would overwrite its {taken[0]}. "
            "Choose another --workdir."
        )


def _is_finished(workdir: str, job: Job) -> bool:
    """Under these settings, and not those of an earlier command."""
    if any(read_file(workdir, f"{job.folder}/{name}") is None for name in WRITTEN_LAST):
        return False
    stored = stored_settings(_read(workdir, job, "config.json"), f"{workdir}/{job.folder}")
    history = list(map(json.loads, _read(workdir, job, HISTORY).splitlines()))
    is_same = not setting_changes(stored, job.settings)
    if is_same and len(history) > job.settings.train.epochs:
        raise UserError(
            f"{workdir}/{job.folder} has had {len(history)} epochs, more than the other runs may. "
            f"Give --config.train.epochs={len(history)} or more, or use another --workdir."
        )
    return is_same and is_finished(history, job.settings.train)


def _check_same_data(workdir: str, jobs: list[Job]) -> None:
    """Other parts may have run on other machines' copies."""
    seen: dict[Any, tuple[str, Any]] = {}
    for job in jobs:
        inputs, settings = json.loads(_read(workdir, job, "inputs/inputs.json")), job.settings
        splits, fold = inputs["fingerprints"], settings.data.fold
        labels = {split: {"labels": parts["labels"]} for split, parts in splits.items()}
        # The rest is the same only for variants that read the same.
        reads = fold, settings.text.enabled, settings.audio.enabled, settings.model.pretrained
        start = {name: inputs[name] for name in ("vocabulary", "encoders", "started_from")}
        for key, marks in ((fold, labels), (reads, splits | {"train": splits["train"] | start})):
            folder, before = seen.setdefault(key, (job.folder, marks))
            if changes := data_changes(before, marks):
                raise UserError(
                    f"{job.folder} and {folder} were trained on different inputs: {changes[0]}. "
                    "Delete the wrong one, and run the sweep again."
                )


def _result(workdir: str, job: Job) -> Result:
    validation, test = (
        json.loads(_read(workdir, job, f"{split}/{METRICS}")) for split in ("validation", "test")
    )
    records = map(json.loads, _read(workdir, job, f"test/{PREDICTIONS}").splitlines())
    turns = [(r["conversation"], r["label"], r["emotion"]) for r in records if "label" in r]
    return Result(job.folder, job.settings, validation, test, turns)


def _read(workdir: str, job: Job, name: str) -> bytes:
    if (data := read_file(workdir, f"{job.folder}/{name}")) is None:
        raise UserError(f"{workdir}/{job.folder} has no {name}. Copy the whole run.")
    return data
