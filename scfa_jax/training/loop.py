"""The loop over epochs and steps. Every process runs it; only the leader has a recorder."""

import contextlib
import dataclasses
import functools
import logging
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from tqdm import tqdm

from scfa_jax.batch import PAD, Batch
from scfa_jax.data.batching import Shard, make_batch, training_batches
from scfa_jax.data.dataset import Dataset
from scfa_jax.data.plan import Capacity, plan_steps
from scfa_jax.errors import Stopped
from scfa_jax.model.losses import LossFunction
from scfa_jax.model.scfa import SCFA
from scfa_jax.run.checkpoints import History, Progress, best_epoch
from scfa_jax.runtime import hosts
from scfa_jax.runtime.stopping import stop_requests
from scfa_jax.settings import TrainSettings
from scfa_jax.training.parallel import compile_step, place, replicate
from scfa_jax.training.recorder import EpochRecorder, finite
from scfa_jax.training.state import TrainState, Variables, initial_state
from scfa_jax.training.step import Loss, StepConstants

log = logging.getLogger(__name__)

STEPS_BETWEEN_VOTES = 16  # Asking other hosts whether to stop makes the devices wait.
MODELS_KEPT = 8  # The compiled code of so many stays in memory.


def fit(
    model: SCFA,
    loss: LossFunction,
    seed: int,
    initial: Variables,
    dataset: Dataset,
    capacity: Capacity,
    recorder: EpochRecorder | None,
) -> History:
    """Trains from the run's latest checkpoint, or from the start if it has none."""
    settings, devices = model.settings.train, tuple(hosts.all_devices())
    shard = Shard.of(devices)
    if (parts := capacity.parts) < settings.accumulate:
        log.warning("A step has room for %d part(s). For more, lower data.window_turns", parts)
    initialize, compiled = _compiled(model, devices, parts, loss)
    example = make_batch(dataset, dataset.training_windows[:1], capacity)
    state, progress = _start(initialize, seed, initial, example, recorder)
    weights = class_weights(dataset.labels, model.emotions, settings.class_balance)
    constants = StepConstants(np.int32(seed), weights, hosts.leaders_arrays(initial["constants"]))
    state, constants = replicate(model, devices, (state, constants))
    to_devices, stop = functools.partial(place, model, devices), 0

    def step(state: TrainState, batches: list[Batch]) -> tuple[TrainState, Loss]:
        return compiled(state, constants, batches)

    with stop_requests() as requested, contextlib.ExitStack() as saving:
        if recorder:
            saving.callback(recorder.close)
        while not (stop or is_finished(progress.history, settings)):
            epoch = len(progress.history) + 1
            plan = plan_steps(dataset, capacity, np.random.default_rng([seed, epoch]))
            if settings.max_steps:
                plan = plan[: (settings.max_steps - _steps_in(progress.history)) * parts]
            left = plan[progress.steps * parts :]
            stream = training_batches(dataset, left, capacity, shard, to_devices)
            count = -(-len(plan) // parts)
            state, stop = _train_epoch(step, state, progress, stream, count, recorder, requested)
            if not stop:
                turns = sum(len(window.scored) for windows in plan for window in windows)
                with hosts.together():
                    record = recorder and recorder.finish_epoch(state, progress, turns)
                progress = Progress([*progress.history, hosts.gather(record)[0]])
                stop = max(hosts.gather(requested()))
        with hosts.together():
            saving.close()
        stop = stop or max(hosts.gather(requested()))  # The last save may have taken long.
    if stop:
        raise Stopped(stop)
    return progress.history


def is_finished(history: History, settings: TrainSettings) -> bool:
    """Whether to stop. F1 counts too, as it can rise while an overconfident model's loss does."""
    if not history:
        return False
    if 0 < settings.max_steps <= _steps_in(history):
        return True
    improved = min(history, key=lambda record: record["validation_loss"])["epoch"]
    if settings.stop_on == "loss_and_f1":
        improved = max(improved, best_epoch(history))
    return len(history) >= min(settings.epochs, improved + settings.patience)


def _steps_in(history: History) -> int:
    return history[-1]["steps"] if history else 0


def class_weights(labels: np.ndarray, emotions: int, balance: float) -> np.ndarray:
    counts = np.bincount(labels[labels != PAD], minlength=emotions)
    return (np.maximum(counts, 1) / counts.sum()).astype(np.float32) ** -balance


@functools.lru_cache(MODELS_KEPT)
def _compiled(
    model: SCFA, devices: Sequence[jax.Device], parts: int, loss: LossFunction
) -> tuple[Any, Any]:
    """The compiled `initial_state` and step, which the next seed or fold uses again."""
    initialize = jax.jit(functools.partial(initial_state, model))
    return initialize, compile_step(model, devices, parts, loss)


def _start(
    initialize: Any, seed: int, initial: Variables, batch: Batch, recorder: EpochRecorder | None
) -> tuple[TrainState, Progress]:
    # Apart from the keys that steps fold from their numbers.
    key = jax.random.fold_in(jax.random.key(seed), np.uint32(2**32 - 1))
    shapes = initialize.eval_shape(key, initial, batch)
    state: Any = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
    size = sum(leaf.size for leaf in jax.tree.leaves(shapes.weights["params"]))
    log.info("%s parameters on %d %s", f"{size:,}", len(hosts.all_devices()), jax.default_backend())
    progress = Progress()
    with hosts.together():
        if recorder:
            restored, progress = recorder.open(state)
            state = restored or initialize(key, initial, batch)
    return hosts.leaders_arrays(state), Progress(**hosts.gather(dataclasses.asdict(progress))[0])


def _train_epoch(
    step: Callable[[TrainState, list[Batch]], tuple[TrainState, Loss]],
    state: TrainState,
    progress: Progress,
    stream: Iterator[list[Batch]],
    count: int,
    recorder: EpochRecorder | None,
    requested: Callable[[], int],
) -> tuple[TrainState, int]:
    """Advances `progress`. Returns the state, and the signal that cut the epoch short, or 0."""
    started, waiting = time.perf_counter() - progress.seconds, list[Loss]()
    before = int(hosts.local_copy(state.step)) - progress.steps
    votes = STEPS_BETWEEN_VOTES if jax.process_count() > 1 else 1

    def settle(keep: int) -> None:
        while len(waiting) > keep:
            total, weight = jax.device_get(hosts.local_copy(waiting.pop(0)))
            progress.loss += finite(total)
            progress.weight += float(weight)
            if recorder:
                number = before + progress.steps - len(waiting)
                recorder.monitor.add(number, float(total), float(weight))
        progress.seconds = time.perf_counter() - started

    name, hidden = f"Epoch {len(progress.history) + 1}", None if recorder else True
    with tqdm(stream, name, count, leave=False, disable=hidden, initial=progress.steps) as bar:
        for batches in bar:
            state, loss = step(state, batches)
            progress.steps, stop = progress.steps + 1, 0
            waiting.append(loss)
            settle(keep=1)  # One step late, so that the device never waits for the check.
            if progress.steps % votes == 0:
                # Closing the recorder reports a failed save.
                failed = recorder and recorder.has_failed
                stop = max(hosts.gather(int(signal.SIGTERM) if failed else requested()))
            if recorder and (stop or recorder.save_is_due):
                settle(keep=0)
                recorder.save(state, progress)
            if stop:
                return state, stop
    settle(keep=0)
    return state, 0
