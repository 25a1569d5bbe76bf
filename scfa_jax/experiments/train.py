"""`scfa train`: prepare, train or resume, then score the best epoch."""

import itertools
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from scfa_jax.corpora.iemocap import DEFAULT_PLACE
from scfa_jax.data.dataset import Dataset
from scfa_jax.devices import compute_dtype
from scfa_jax.errors import UserError
from scfa_jax.experiments.prepare import prepare
from scfa_jax.features.whisper_states import WhisperEars
from scfa_jax.inference.recognizer import Recognizer
from scfa_jax.inference.scoring import Scorer, build_model
from scfa_jax.metrics import fit_temperature, score
from scfa_jax.reports.run import run_report
from scfa_jax.run.checkpoints import History, has_checkpoints, restore_best
from scfa_jax.run.folder import Run
from scfa_jax.run.resume import check_same_inputs, check_same_settings
from scfa_jax.settings import Settings
from scfa_jax.training.loop import best_epoch, fit

log = logging.getLogger(__name__)

SCORED_SPLITS = ("validation", "test")
METRICS, PREDICTIONS, REPORT = "metrics.json", "predictions.jsonl", "report.html"
RESULTS = [REPORT, *map("/".join, itertools.product(SCORED_SPLITS, (METRICS, PREDICTIONS)))]


def train(settings: Settings, workdir: Path) -> dict[str, dict[str, Any]]:
    """Returns the metrics by split."""
    run = Run(workdir)
    if settings.train.start_from and Path(settings.train.start_from).resolve() == workdir.resolve():
        raise UserError(f"{workdir} is the run to start from. Give the new run another --workdir.")
    with run.claim():
        resuming = has_checkpoints(run.checkpoints)
        if resuming:
            check_same_settings(run, settings)
        datasets, inputs, frontend, start = prepare(settings)
        if resuming:
            check_same_inputs(run, inputs)
        run.write_settings(_with_absolute_root(settings))
        if not resuming:
            run.write_inputs(inputs)
            if isinstance(frontend.ears, WhisperEars):
                frontend.ears.save(run.whisper)
        inputs, validation = run.read_inputs(), datasets["validation"]

        def validate(weights: dict[str, Any]) -> dict[str, Any]:
            # Once the model has moved on, the scores of an earlier best epoch are not the run's.
            for name in RESULTS:
                (run.folder / name).unlink(missing_ok=True)
            logits = Scorer(settings, inputs, frontend, weights).judge_dataset(validation).logits
            scores = score(validation.labels, logits, inputs.emotions)
            return scores | {"temperature": fit_temperature(validation.labels, logits)}

        model = build_model(settings, inputs).clone(dtype=compute_dtype(settings.train.precision))
        given = start | {"constants": inputs.constants}
        history = fit(run, model, given, datasets["train"], validate)
        log.info("Scoring epoch %d, the best on validation", best_epoch(history))
        best = restore_best(run.checkpoints)
        recognizer = Recognizer(Scorer(settings, inputs, frontend, best.weights), best.temperature)
        return _write_results(run, recognizer, datasets, history)


def _write_results(
    run: Run, recognizer: Recognizer, datasets: Mapping[str, Dataset], history: History
) -> dict[str, dict[str, Any]]:
    metrics, records = {}, {}
    for split in filter(datasets.__contains__, SCORED_SPLITS):
        metrics[split], predictions = recognizer.judge_split(datasets[split])
        records[split] = [prediction.record() for prediction in predictions]
        run.write_lines(f"{split}/{PREDICTIONS}", records[split])
        run.write_json(f"{split}/{METRICS}", metrics[split])
    run.write_text(REPORT, run_report(run.folder.name, history, metrics, records))
    return metrics


def _with_absolute_root(settings: Settings) -> Settings:
    """So that `eval --split` finds the corpus from any working directory."""
    place = settings.data.root or (DEFAULT_PLACE if settings.data.corpus == "iemocap" else None)
    if place is None:
        return settings
    root = str(Path(place).expanduser().absolute())
    return settings.model_copy(update={"data": settings.data.model_copy(update={"root": root})})
