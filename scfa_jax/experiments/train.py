"""`scfa train`: prepare, train or resume, then score the best epoch."""

import contextlib
import logging
import os
from pathlib import Path
from typing import Any

from scfa_jax.corpora import DEFAULT_PLACES
from scfa_jax.errors import UserError
from scfa_jax.experiments.prepare import Prepared, prepare
from scfa_jax.inference.ensemble import Member
from scfa_jax.inference.recognizer import Recognizer
from scfa_jax.inference.scoring import Scorer
from scfa_jax.metrics import fit_temperature, score
from scfa_jax.parts import Parts
from scfa_jax.reports.failures import failure_signs
from scfa_jax.reports.run_page import run_report
from scfa_jax.run.checkpoints import History
from scfa_jax.run.folder import METRICS, PREDICTIONS, REPORT, SCORED_SPLITS, Run
from scfa_jax.run.locations import Place, claim_run, resolved
from scfa_jax.run.resume import check_same_inputs, check_same_settings
from scfa_jax.runtime import hosts
from scfa_jax.runtime.precision import compute_dtype
from scfa_jax.settings import Settings
from scfa_jax.storage.cache import digest
from scfa_jax.training.loop import fit, is_finished
from scfa_jax.training.recorder import EpochRecorder

log = logging.getLogger(__name__)


def train(
    settings: Settings, workdir: Place, *, rescore: bool = True, test: bool = True
) -> dict[str, dict[str, Any]]:
    """Trains or resumes a run, and returns its metrics by split. Other hosts get none.

    Without `rescore`, which is for one process, a finished run keeps the scores that it has.
    Without `test`, the test split is not scored.
    """
    if settings.train.start_from and resolved(settings.train.start_from) == resolved(workdir):
        raise UserError(f"{workdir} is the run to start from. Give the new run another --workdir.")
    with contextlib.ExitStack() as stack:
        with hosts.together():
            run = stack.enter_context(claim_run(workdir)) if hosts.is_leader() else None
            if run and run.has_begun:
                check_same_settings(run, settings)
        with hosts.together():
            loss = (parts := Parts(settings)).loss()
            prepared = _prepare_run(run, parts) if run else prepare(parts, ["train"])
        splits = [s for s in SCORED_SPLITS if s in prepared.datasets and (test or s != "test")]
        if run and not rescore and (stored := run.read_results()):
            history, metrics = stored
            if is_finished(history, settings.train):
                has_all = metrics.keys() >= set(splits)
                return metrics if has_all else _write_results(run, parts, prepared, history, splits)
        for encoder in parts.encoders.values():
            encoder.release()
        spec = prepared.spec
        states = [state.values for state in spec.encoders.values()]
        given = hosts.gather(digest(spec.fingerprints["train"], spec.emotions, states, spec.code))
        if others := [number for number, theirs in enumerate(given) if theirs != given[0]]:
            raise UserError(f"Process {others[0]} has other training data. Copy it to every host.")
        model = parts.model(len(spec.emotions)).clone(dtype=compute_dtype(settings.train.precision))
        initial = prepared.weights | {"constants": spec.constants}
        recorder = _recorder(run, parts, prepared) if run else None
        data = prepared.datasets["train"], prepared.capacity
        history = fit(model, loss, settings.seed, initial, *data, recorder)
        with hosts.together():
            results = _write_results(run, parts, prepared, history, splits) if run else {}
            stack.close()
        return results


def _prepare_run(run: Run, parts: Parts) -> Prepared:
    """Prepares the data, and writes the run's inputs or checks that they still hold."""
    prepared = prepare(parts)
    if run.has_begun:
        stored = run.read_spec()
        encoders = parts.encoders.items()
        changed = [
            f"{name}.{encoder.source_setting or 'kind'}"
            for name, encoder in encoders
            if not encoder.is_same(stored.encoders[name])
        ]
        check_same_inputs(run, stored, prepared.spec, changed)
        for name, encoder in encoders:  # This machine may have rounded the statistics differently.
            encoder.state = stored.encoders[name]
        run.write_settings(_with_absolute_paths(parts.settings))
        return prepared._replace(spec=stored)
    run.write_settings(_with_absolute_paths(parts.settings))
    run.write_spec(prepared.spec, parts.code.source)
    for encoder in parts.encoders.values():
        encoder.save(run.inputs)
    return prepared


def _recorder(run: Run, parts: Parts, prepared: Prepared) -> EpochRecorder:
    validation = prepared.datasets["validation"]

    def validate(weights: dict[str, Any]) -> dict[str, Any]:
        logits = Scorer(parts, prepared.spec, weights).score(validation).logits
        scores = score(validation.labels, logits, prepared.spec.emotions)
        return scores | {"temperature": fit_temperature(validation.labels, logits)}

    return EpochRecorder(run, validate, parts.settings.train)


def _write_results(
    run: Run, parts: Parts, prepared: Prepared, history: History, splits: list[str]
) -> dict[str, dict[str, Any]]:
    best = run.read_model()
    log.info("Scoring the model of epoch %d", best.epoch)
    scorer = Scorer(parts, prepared.spec, best.weights)
    recognizer, metrics, records = Recognizer(Member(scorer, best.temperature)), {}, {}
    for split in splits:
        metrics[split], predictions = recognizer.evaluate_dataset(prepared.datasets[split])
        records[split] = [prediction.record() for prediction in predictions]
        run.write_lines(f"{split}/{PREDICTIONS}", records[split])
        run.write_json(f"{split}/{METRICS}", metrics[split])
    for warning in failure_signs(metrics["validation"]):
        log.warning("%s", warning)
    run.write_text(REPORT, run_report(Path(run.place).name, history, metrics, records, best.epoch))
    return metrics


def data_paths(settings: Settings) -> dict[str, Path]:
    """The places of the corpus and its features, by setting. A downloaded corpus has none."""
    root = settings.data.root or DEFAULT_PLACES.get(settings.data.corpus, "")
    places = {"data.root": root} | {f"{n}.features": f for n, f in settings.feature_files.items()}
    return {
        key: Path(os.path.expanduser(place)).absolute()  # noqa: PTH111
        for key, place in places.items()
        if place
    }


def _with_absolute_paths(settings: Settings) -> Settings:
    """Lets `eval --split` find the data from any folder."""
    for key, path in data_paths(settings).items():
        section, field = key.split(".")
        settings = settings.updated(section, **{field: str(path)})
    return settings
