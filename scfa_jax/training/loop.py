"""The loop over epochs: train, validate, save, and stop early."""

import contextlib
import functools
import logging
import math
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import jax
import numpy as np
from tqdm import tqdm

from scfa_jax.batch import PAD, Batch
from scfa_jax.data.batching import batches, make_batch
from scfa_jax.data.dataset import Dataset
from scfa_jax.data.plan import plan_steps, training_capacity
from scfa_jax.devices import shardings
from scfa_jax.errors import UserError
from scfa_jax.model.scfa import SCFA
from scfa_jax.run.checkpoints import History, Saver, restore_latest
from scfa_jax.run.folder import Run
from scfa_jax.run.scalars import Scalars
from scfa_jax.settings import TrainSettings
from scfa_jax.training.parallel import CompiledStep, compile_step
from scfa_jax.training.state import TrainState, Variables, initial_state
from scfa_jax.training.step import Fixed

log = logging.getLogger(__name__)

EPOCH_LINE = (
    "Epoch {epoch}: loss {train_loss:.3f}, validation loss {validation_loss:.3f}, "
    "weighted F1 {validation_weighted_f1:.4f}, {utterances_per_s:.0f} utterances/s, {seconds:.1f} s"
)


def fit(
    run: Run,
    model: SCFA,
    given: Variables,
    dataset: Dataset,
    validate: Callable[[Variables], Mapping[str, Any]],
) -> History:
    """Trains from the run's latest checkpoint, or from the start if it has none."""
    seed, settings, devices = model.settings.seed, model.settings.train, jax.devices()
    capacity = training_capacity(dataset, model.settings)
    example = make_batch(dataset, dataset.windows[:1], capacity)
    state, history = _start(run, model, given, example)
    weights = class_weights(dataset.labels, model.emotions, settings.class_balance)
    state, *fixed = jax.device_put(
        (state, seed, weights, given["constants"]), shardings(devices)[0]
    )
    step = compile_step(model, devices)
    run.write_lines("history.jsonl", history)
    with (
        contextlib.closing(Saver(run.checkpoints, len(history))) as saver,
        contextlib.closing(Scalars(run.folder / "tensorboard", len(history) + 1)) as scalars,
    ):
        while not is_finished(history, settings):
            epoch, start = len(history) + 1, time.perf_counter()
            steps = plan_steps(dataset, capacity, np.random.default_rng([seed, epoch]))
            stream = batches(dataset, steps, capacity, len(devices))
            with tqdm(stream, f"Epoch {epoch}", len(steps), leave=False, disable=None) as bar:
                state, loss = _train_epoch(step, state, Fixed(*fixed), bar)
            turns = sum(len(window.judged) for windows in steps for window in windows)
            rate = turns / (time.perf_counter() - start)
            scores = validate(state.average)
            record = {
                "epoch": epoch,
                "train_loss": loss,
                "validation_loss": _finite(scores["loss"]),
                "validation_weighted_f1": scores["weighted_f1"],
                "temperature": scores["temperature"],
                "seconds": time.perf_counter() - start,
                "utterances_per_s": rate,
            }
            history.append(record)
            is_best = best_epoch(history) == epoch
            saver.save(state, history, state.average if is_best else None)
            run.write_lines("history.jsonl", history)
            scalars.add(record)
            log.info("%s%s", EPOCH_LINE.format(**record), " (best)" if is_best else "")
    return history


def best_epoch(history: History) -> int:
    return max(history, key=lambda record: record["validation_weighted_f1"])["epoch"]


def is_finished(history: History, settings: TrainSettings) -> bool:
    if not history:
        return False
    lowest = min(history, key=lambda record: record["validation_loss"])["epoch"]
    return len(history) >= min(settings.epochs, lowest + settings.patience)


def class_weights(labels: np.ndarray, emotions: int, balance: float) -> np.ndarray:
    counts = np.bincount(labels[labels != PAD], minlength=emotions)
    return (np.maximum(counts, 1) / counts.sum()).astype(np.float32) ** -balance


def _start(run: Run, model: SCFA, given: Variables, batch: Batch) -> tuple[TrainState, History]:
    initialize = jax.jit(functools.partial(initial_state, model))
    # Apart from the keys that steps fold from their numbers.
    key = jax.random.fold_in(jax.random.key(model.settings.seed), np.uint32(2**32 - 1))
    shapes = initialize.eval_shape(key, given, batch)
    like = jax.tree.map(lambda leaf: np.empty(leaf.shape, leaf.dtype), shapes)
    size = sum(leaf.size for leaf in jax.tree.leaves(shapes.weights["params"]))
    log.info("%s parameters on %d %s", f"{size:,}", jax.device_count(), jax.default_backend())
    if restored := restore_latest(run.checkpoints, like):
        log.info("Resuming after epoch %d", len(restored[1]))
        return restored
    return initialize(key, given, batch), []


def _train_epoch(
    step: CompiledStep, state: TrainState, fixed: Fixed, stream: Iterable[Batch]
) -> tuple[TrainState, float]:
    losses = []
    for batch in stream:
        state, loss = step(state, fixed, batch)
        losses.append(loss)
        # One step late, so that the device never waits for the check.
        _finite(float(losses[max(len(losses) - 2, 0)].total))
    total, count = np.sum(jax.device_get(losses), 0, dtype=float)
    return state, _finite(total / count)


def _finite(loss: float) -> float:
    if not math.isfinite(loss):
        raise UserError(
            "The loss is not finite, so training stopped; earlier epochs' checkpoints are kept. "
            "Start again with a lower --config.train.learning_rate."
        )
    return float(loss)
