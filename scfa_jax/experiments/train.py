"""`scfa train`: prepare, train or resume, then score the best epoch."""

import contextlib
import logging
import os
from pathlib import Path
from typing import Any

from scfa_jax import hosts
from scfa_jax.corpora.iemocap import DEFAULT_PLACE
from scfa_jax.devices import compute_dtype
from scfa_jax.errors import UserError
from scfa_jax.experiments.prepare import Prepared, prepare
from scfa_jax.features.whisper_states import WhisperEars
from scfa_jax.inference.recognizer import Recognizer
from scfa_jax.inference.scoring import Scorer, build_model
from scfa_jax.metrics import fit_temperature, score
from scfa_jax.reports.failures import failure_signs
from scfa_jax.reports.run import run_report
from scfa_jax.run.checkpoints import History
from scfa_jax.run.folder import METRICS, PREDICTIONS, REPORT, SCORED_SPLITS, Run
from scfa_jax.run.places import Place, claim_run, resolved
from scfa_jax.run.resume import check_same_inputs, check_same_settings
from scfa_jax.settings import Settings
from scfa_jax.training.keeper import Keeper
from scfa_jax.training.loop import fit, is_finished

log = logging.getLogger(__name__)


def train(settings: Settings, workdir: Place, *, rescore: bool = True) -> dict[str, dict[str, Any]]:
    """Returns the metrics by split; of several processes, only the leader does.

    Without `rescore`, which is for one process, a finished run is only checked against its data.
    """
    if settings.train.start_from and resolved(settings.train.start_from) == resolved(workdir):
        raise UserError(f"{workdir} is the run to start from. Give the new run another --workdir.")
    with contextlib.ExitStack() as stack:
        with hosts.together():
            run = stack.enter_context(claim_run(workdir)) if hosts.is_leader() else None
            if run and run.has_begun:
                check_same_settings(run, settings)
        with hosts.together():
            prepared = _prepare_run(run, settings) if run else prepare(settings, ["train"])
        stored = run.read_results() if run and not rescore else None
        if stored and is_finished(stored[0], settings.train):
            return stored[1]
        inputs = prepared.inputs
        given = hosts.gather([inputs.fingerprints["train"], inputs.emotions, inputs.vocabulary])
        if others := [number for number, theirs in enumerate(given) if theirs != given[0]]:
            raise UserError(f"Process {others[0]} has other training data. Copy it to every host.")
        model = build_model(settings, inputs).clone(dtype=compute_dtype(settings.train.precision))
        start = prepared.weights | {"constants": inputs.constants}
        keeper = _keeper(run, settings, prepared) if run else None
        history = fit(model, start, prepared.datasets["train"], keeper)
        with hosts.together():
            results = _write_results(run, settings, prepared, history) if run else {}
            stack.close()
        return results


def _prepare_run(run: Run, settings: Settings) -> Prepared:
    prepared, resuming = prepare(settings), run.has_begun
    if resuming:
        check_same_inputs(run, prepared.inputs)
    place = corpus_place(settings)  # Absolute, so that `eval --split` finds it from anywhere.
    run.write_settings(settings.with_data(root=str(place)) if place else settings)
    if not resuming:
        run.write_inputs(prepared.inputs)
        if isinstance(ears := prepared.frontend.ears, WhisperEars):
            ears.save(run.whisper)
    return prepared._replace(inputs=run.read_inputs())


def _keeper(run: Run, settings: Settings, prepared: Prepared) -> Keeper:
    validation = prepared.datasets["validation"]

    def validate(weights: dict[str, Any]) -> dict[str, Any]:
        scorer = Scorer(settings, prepared.inputs, prepared.frontend, weights)
        logits = scorer.judge_dataset(validation).logits
        scores = score(validation.labels, logits, scorer.emotions)
        return scores | {"temperature": fit_temperature(validation.labels, logits)}

    return Keeper(run, validate, settings.train.save_minutes)


def _write_results(
    run: Run, settings: Settings, prepared: Prepared, history: History
) -> dict[str, dict[str, Any]]:
    best = run.read_model()
    log.info("Scoring the model of epoch %d", best.epoch)
    scorer = Scorer(settings, prepared.inputs, prepared.frontend, best.weights)
    recognizer, metrics, records = Recognizer(scorer, best.temperature), {}, {}
    for split in filter(prepared.datasets.__contains__, SCORED_SPLITS):
        metrics[split], predictions = recognizer.judge_split(prepared.datasets[split])
        records[split] = [prediction.record() for prediction in predictions]
        run.write_lines(f"{split}/{PREDICTIONS}", records[split])
        run.write_json(f"{split}/{METRICS}", metrics[split])
    for warning in failure_signs(metrics["validation"]):
        log.warning("%s", warning)
    run.write_text(REPORT, run_report(Path(run.place).name, history, metrics, records))
    return metrics


def corpus_place(settings: Settings) -> Path | None:
    """Where the corpus lies, unless it is downloaded or generated."""
    place = settings.data.root or (DEFAULT_PLACE if settings.data.corpus == "iemocap" else None)
    return Path(os.path.expanduser(place)).absolute() if place else None  # noqa: PTH111
