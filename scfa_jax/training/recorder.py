"""Validates, saves and logs during training. Only the leading process does this."""

import contextlib
import logging
import math
import time
from collections.abc import Callable, Mapping
from typing import Any

from scfa_jax.errors import UserError
from scfa_jax.reports.tables import METRIC_NAMES
from scfa_jax.run.checkpoints import Progress, Saver, best_epoch, restore_latest
from scfa_jax.run.folder import HISTORY, Run
from scfa_jax.run.scalars import Scalars
from scfa_jax.runtime.hosts import local_copy
from scfa_jax.settings import TrainSettings
from scfa_jax.training.monitor import StepMonitor
from scfa_jax.training.state import TrainState, Variables

log = logging.getLogger(__name__)

LONGEST_REST = 30.0  # Seconds for which a state may wait to be written.
EPOCH_LINE = (
    "Epoch {epoch}: loss {train_loss:.3f}, validation loss {validation_loss:.3f}, "
    "{metric} {validation_score:.4f}, {utterances_per_s:.0f} utterances/s, {seconds:.1f} s"
)


class EpochRecorder:
    def __init__(
        self, run: Run, validate: Callable[[Variables], Mapping[str, Any]], settings: TrainSettings
    ) -> None:
        self._run, self._validate, self._interval = run, validate, 60 * settings.save_minutes
        self._choose_by = settings.choose_by
        self.monitor = StepMonitor(run.folder / "tensorboard", settings)

    def open(self, like: TrainState) -> tuple[TrainState | None, Progress]:
        """Restores the latest state and the progress that goes with it, if the run had begun."""
        run = self._run
        state, progress = restore_latest(run.checkpoints, like) or (None, Progress())
        if state is None and run.has_results:
            raise UserError(
                f"{run.place} is a finished run with no state to resume from, and starting again "
                "would replace its results. Train in another --workdir, or delete this one."
            )
        epochs = len(progress.history)
        if progress.steps:
            log.info("Resuming epoch %d after step %d", epochs + 1, progress.steps)
        elif epochs:
            log.info("Resuming after epoch %d", epochs)
        run.write_lines(HISTORY, progress.history)
        rest = min(self._interval, LONGEST_REST)
        self._saver = Saver(run.checkpoints, progress, self._record, rest)
        self._scalars = Scalars(run.folder / "tensorboard")
        self._saved_at = time.monotonic()
        return state, progress

    @property
    def has_failed(self) -> bool:
        return self._saver.has_failed

    @property
    def save_is_due(self) -> bool:
        return time.monotonic() - self._saved_at >= self._interval and not self._saver.is_busy

    def save(self, state: TrainState, progress: Progress, *, is_best: bool = False) -> None:
        self._saver.save(local_copy(state), progress, (lambda s: s.average) if is_best else None)
        self._saved_at = time.monotonic()

    def _record(self, progress: Progress) -> None:
        self._run.clear_results()  # The model has moved on, so they are no longer the run's.
        self._run.write_lines(HISTORY, progress.history)
        self._run.publish()

    def finish_epoch(self, state: TrainState, progress: Progress, turns: int) -> dict[str, Any]:
        """Validates and saves the state. Returns the epoch's record for the history."""
        start, epoch = time.perf_counter(), len(progress.history) + 1
        scores = self._validate(local_copy(state.average))
        record = {
            "epoch": epoch,
            "steps": int(local_copy(state.step)),
            "train_loss": progress.loss / progress.weight,
            "validation_loss": finite(scores["loss"]),
            "validation_weighted_f1": scores["weighted_f1"],
            "validation_score": scores[self._choose_by],
            "temperature": scores["temperature"],
            "seconds": progress.seconds + time.perf_counter() - start,
            "utterances_per_s": turns / progress.seconds,
        }
        history = [*progress.history, record]
        is_best = best_epoch(history) == epoch
        self._scalars.add(epoch, {key: value for key, value in record.items() if key != "epoch"})
        self.save(state, Progress(history), is_best=is_best)
        log.info(
            "%s%s",
            EPOCH_LINE.format(metric=METRIC_NAMES[self._choose_by], **record),
            " (best)" if is_best else "",
        )
        return record

    def close(self) -> None:
        with contextlib.closing(self._saver), contextlib.closing(self.monitor):
            self._scalars.close()


def finite(loss: float) -> float:
    if not math.isfinite(loss):
        raise UserError(
            "The loss is not finite, so training stopped; earlier checkpoints are kept. "
            "Start again with a lower --config.train.learning_rate."
        )
    return float(loss)
