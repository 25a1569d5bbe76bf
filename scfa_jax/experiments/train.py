"""`scfa train`: prepare, train or resume, then score the best epoch."""

import itertools
import logging
from pathlib import Path
from typing import Any

from scfa_jax.corpora.iemocap import DEFAULT_PLACE
from scfa_jax.devices import compute_dtype
from scfa_jax.experiments.prepare import prepare
from scfa_jax.features.whisper_states import WhisperEars
from scfa_jax.inference.predictions import prediction_records
from scfa_jax.inference.scoring import Scorer, build_model
from scfa_jax.metrics import score
from scfa_jax.run.checkpoints import has_checkpoints, restore_best
from scfa_jax.run.folder import Run
from scfa_jax.run.resume import check_same_inputs, check_same_settings
from scfa_jax.settings import Settings
from scfa_jax.training.loop import best_epoch, fit

log = logging.getLogger(__name__)

SCORED_SPLITS = ("validation", "test")
METRICS, PREDICTIONS = "metrics.json", "predictions.jsonl"


def train(settings: Settings, workdir: Path) -> dict[str, dict[str, Any]]:
    """Returns the metrics by split."""
    run = Run(workdir)
    with run.claim():
        resuming = has_checkpoints(run.checkpoints)
        if resuming:
            check_same_settings(run, settings)
        datasets, inputs, params = prepare(settings)
        if resuming:
            check_same_inputs(run, inputs)
        run.write_settings(_with_absolute_root(settings))
        if not resuming:
            run.write_inputs(inputs)
            if isinstance(ears := datasets["train"].ears, WhisperEars):
                ears.save(run.whisper)
        inputs = run.read_inputs()
        scorer, validation = Scorer(settings, inputs), datasets["validation"]

        def validate(weights: dict[str, Any]) -> dict[str, Any]:
            # Once the model has moved on, the scores of an earlier best epoch are not the run's.
            for split, name in itertools.product(SCORED_SPLITS, (METRICS, PREDICTIONS)):
                (run.folder / split / name).unlink(missing_ok=True)
            predicted = scorer.log_probabilities(weights, validation)
            return score(validation.labels, predicted, inputs.emotions)

        model = build_model(settings, inputs).clone(dtype=compute_dtype(settings.train.precision))
        given = {"constants": inputs.constants, "params": params}
        history = fit(run, model, given, datasets["train"], validate)
        log.info("Scoring epoch %d, the best on validation", best_epoch(history))
        weights, results = restore_best(run.checkpoints), {}
        for split in filter(datasets.__contains__, SCORED_SPLITS):
            dataset = datasets[split]
            predicted = scorer.log_probabilities(weights, dataset)
            records = prediction_records(dataset.conversations, predicted, inputs.emotions)
            run.write_lines(f"{split}/{PREDICTIONS}", records)
            results[split] = score(dataset.labels, predicted, inputs.emotions)
            run.write_json(f"{split}/{METRICS}", results[split])
    return results


def _with_absolute_root(settings: Settings) -> Settings:
    """So that `eval --split` finds the corpus from any working directory."""
    place = settings.data.root or (DEFAULT_PLACE if settings.data.corpus == "iemocap" else None)
    if place is None:
        return settings
    root = str(Path(place).expanduser().absolute())
    return settings.model_copy(update={"data": settings.data.model_copy(update={"root": root})})
