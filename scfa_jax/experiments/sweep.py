"""`scfa sweep`: variants by seeds and folds, each an ordinary run, and then their tables."""

import collections
import functools
import itertools
import json
import logging
import urllib.parse
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax

from scfa_jax.config import flatten
from scfa_jax.conversation import Corpus
from scfa_jax.corpora.folds import fold_of, held_out_parts
from scfa_jax.encoders.clip_encoder import ClipEncoder
from scfa_jax.errors import UserError
from scfa_jax.experiments.prepare import prepare, whole_corpus
from scfa_jax.experiments.summary import Result, rank, summarise
from scfa_jax.experiments.train import train
from scfa_jax.parts import Parts
from scfa_jax.reports.tables import latex, markdown
from scfa_jax.run.folder import PREDICTIONS, SCORED_SPLITS, Run
from scfa_jax.run.locations import SCORES, open_run, read_file, write_file
from scfa_jax.run.resume import data_changes, setting_changes
from scfa_jax.runtime.workers import Slot, run_in_workers
from scfa_jax.settings import Settings
from scfa_jax.storage.cache import digest
from scfa_jax.training.loop import MODELS_KEPT, is_finished

log = logging.getLogger(__name__)

SUMMARY = "summary.json"
# The settings that say which turns are scored and how, and those that a sweep varies by itself.
SHARED_KEYS = {
    *("seed", "train.choose_by", "data.corpus", "data.classes", "data.relabel"),
    *("data.split_by", "data.split_seed", "data.folds", "data.fold_by", "data.fold"),
}
TABLES = {"tables.md": markdown, "tables.tex": latex}


class Job(NamedTuple):
    variant: str
    folder: str  # Within the sweep's.
    settings: Settings


def sweep(
    variants: Mapping[str, Settings],
    workdir: str,
    seeds: int,
    part: tuple[int, int],
    slots: Sequence[Slot],
    test: str,
) -> dict[str, Any] | None:
    """Trains part `i` of `n` of the runs. Returns the summary, once every part is finished.

    `test` says which variants are scored on the test split: all, the best on validation, or none.
    """
    workdir = workdir.rstrip("/")
    _refuse_unequal(variants)
    _protect_files(workdir)
    first = next(iter(variants.values()))
    corpus = whole_corpus(first, Parts(first).encoders)
    jobs = list(_jobs(variants, corpus, seeds, needs_test=test != "none"))
    mine = slice(part[0] - 1, None, part[1])
    _train(jobs[mine], workdir, slots, test=test == "all")
    if not (results := _results(jobs, workdir, test=test == "all")):
        return None
    summary = rank(results, corpus.partial)
    if test == "best":
        best = [job for job in jobs if job.variant == summary["ranking"][0]["variant"]]
        _train(best[mine], workdir, slots, test=True)
        if not (results := _results(best, workdir, test=True)):
            return None
    if test == "none":
        log.info("Once the settings are chosen, add --test=best for their test scores.")
    else:
        summary |= summarise(results)
    write_file(workdir, SUMMARY, json.dumps(summary, indent=2) + "\n")
    for name, render in TABLES.items():
        write_file(workdir, name, render(summary))
    log.info("Wrote %s in %s", ", ".join([SUMMARY, *TABLES]), workdir)
    return summary


def _train(jobs: Sequence[Job], workdir: str, slots: Sequence[Slot], *, test: bool) -> None:
    """Where a run trains depends on its own settings and the slots, and not on the other runs."""
    shared, unextracted = [], dict[Any, Parts]()
    are_few = len({job.variant for job in jobs}) <= MODELS_KEPT
    # Runs that start together are of different variants, so that none compiles another's code.
    for job in sorted(jobs, key=lambda job: (job.settings.seed, job.settings.data.fold)):
        keep = are_few and not job.settings.code  # A user's classes are new in every run.
        call = functools.partial(_train_one, job.settings, f"{workdir}/{job.folder}", test, keep)
        parts = Parts(job.settings)
        is_large = any(each.cores_as_devices == "no" for each in parts.encoders.values())
        if len(slots) == 1 or (is_large and slots[0].is_cpu):
            log.info("Run %s", job.folder)
            call()
        else:
            shared.append((job.folder, call))
            if slots[0].is_cpu and isinstance(parts.encoders.get("audio"), ClipEncoder):
                unextracted.setdefault(job.settings.audio, parts)
    while unextracted:  # A worker would have only one core to extract with, while the others wait.
        prepare(unextracted.popitem()[1])
    if shared:
        log.info("%d run(s) on %d workers", len(shared), min(len(shared), len(slots)))
        run_in_workers(shared, slots)


def _train_one(settings: Settings, place: str, test: bool, keep_compiled: bool) -> None:
    train(settings, place, rescore=False, test=test)
    if not keep_compiled:
        jax.clear_caches()


def _results(jobs: Sequence[Job], workdir: str, *, test: bool) -> dict[str, list[Result]]:
    """The runs' results by variant, or none while some runs are unfinished."""
    runs = [open_run(f"{workdir}/{job.folder}", SCORES) for job in jobs]
    finished = [_result(run, job, test) for run, job in zip(runs, jobs, strict=True)]
    if waiting := [job.folder for job, result in zip(jobs, finished, strict=True) if not result]:
        log.info("The tables wait for %d run(s) of other parts, from %s", len(waiting), waiting[0])
        return {}
    _check_same_data(runs, jobs)
    results = collections.defaultdict(list)
    for job, result in zip(jobs, filter(None, finished), strict=True):
        results[job.variant].append(result)
    return results


def _jobs(
    variants: Mapping[str, Settings], corpus: Corpus, seeds: int, *, needs_test: bool
) -> Iterator[Job]:
    first = next(iter(variants.values()))
    is_folded = first.data.is_folded
    if needs_test and not (is_folded or "test" in corpus.splits):
        raise UserError("The corpus has no test split to make tables of. Add one, or use --folds.")
    folds = len(held_out_parts(corpus, first.data)) if is_folded else 1
    if is_folded:
        log.info("%d folds replace the corpus's own splits.", folds)
        for fold in range(folds):  # One that is too small is refused now, and not hours later.
            fold_of(corpus, first.updated("data", fold=fold).data)
    for name, settings in variants.items():
        for seed in range(settings.seed, settings.seed + seeds):
            for fold in range(folds):
                folder = (
                    f"{urllib.parse.quote(name, safe='+=')}/seed{seed}" + f"_fold{fold}" * is_folded
                )
                seeded = settings.model_copy(update={"seed": seed})
                yield Job(name, folder, seeded.updated("data", fold=fold))


def _protect_files(workdir: str) -> None:
    if read_file(workdir, "config.json") is not None:
        raise UserError(f"{workdir} holds a run's config.json. Give the sweep its own --workdir.")
    taken = [name for name in (SUMMARY, *TABLES) if read_file(workdir, name) is not None]
    if taken and b'"protocol"' not in (read_file(workdir, SUMMARY) or b""):
        raise UserError(
            f"{workdir} is not a sweep, and a sweep would overwrite its {taken[0]}. "
            "Choose another --workdir."
        )


def _refuse_unequal(variants: Mapping[str, Settings]) -> None:
    """Refuses two variants that would train the same model, or whose scores would not compare."""
    for (one, ours), (other, theirs) in itertools.combinations(variants.items(), 2):
        changes = flatten(ours.model_dump()).items() - flatten(theirs.model_dump()).items()
        idle = {"model.fusion"} if len(ours.modalities) == 1 else set()
        if {key for key, _ in changes} <= idle:
            raise UserError(f"{one} and {other} have the same settings here; drop one.")
        if keys := sorted(key for key, _ in changes if key in SHARED_KEYS):
            raise UserError(f"{one} and {other} differ in {keys[0]}, which a sweep's runs share.")


def _result(run: Run, job: Job, test: bool) -> Result | None:
    """The run's scores, if it has finished under these settings and not an earlier command's."""
    if not (stored := run.read_results()) or setting_changes(run.read_settings(), job.settings):
        return None
    history, metrics = stored
    if len(history) > job.settings.train.epochs:
        raise UserError(
            f"{run.place} has had {len(history)} epochs, more than the other runs may. "
            f"Give --config.train.epochs={len(history)} or more, or use another --workdir."
        )
    if not is_finished(history, job.settings.train):
        return None
    splits = SCORED_SPLITS if test else ("validation",)
    if not metrics.keys() >= set(splits):
        return None
    lines = {split: run.read_lines(f"{split}/{PREDICTIONS}") for split in splits}
    records = {split: [line for line in lines[split] if "label" in line] for split in splits}
    return Result(job.folder, job.settings, metrics, records)


def _check_same_data(runs: Sequence[Run], jobs: Sequence[Job]) -> None:
    """Refuses runs that differ in their data, as they may have run on other machines' copies."""
    seen: dict[Any, tuple[str, Any]] = {}
    for run, job in zip(runs, jobs, strict=True):
        spec, settings = run.read_spec(with_constants=False), job.settings
        splits = spec.fingerprints
        labels = {split: {"labels": parts["labels"]} for split, parts in splits.items()}
        # The rest is the same only for variants with the same inputs.
        inputs = settings.data, settings.text, settings.audio, settings.train.start_from
        states = digest([spec.encoders[name] for name in settings.modalities])
        train = splits["train"] | {"encoders": states, "started_from": spec.started_from}
        for key, marks in ((settings.data.fold, labels), (inputs, splits | {"train": train})):
            folder, before = seen.setdefault(key, (job.folder, marks))
            if changes := data_changes(before, marks):
                raise UserError(
                    f"{job.folder} and {folder} were trained on different inputs: {changes[0]}. "
                    "Delete the wrong one, and run the sweep again."
                )
