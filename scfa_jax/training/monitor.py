"""Logs the loss within an epoch, and profiles some steps if asked to."""

import contextlib
import logging
import sys
import time
from pathlib import Path

import jax

from scfa_jax.run.scalars import Scalars
from scfa_jax.settings import TrainSettings

log = logging.getLogger(__name__)

STEPS_BEFORE_PROFILE = 3  # They include compilation.


class StepMonitor:
    def __init__(self, folder: Path, settings: TrainSettings) -> None:
        self._folder, self._settings = folder, settings
        # In a folder of their own, because the other scalars count epochs.
        self._scalars, self._profile = Scalars(folder / "steps"), contextlib.ExitStack()
        self._seen = 0
        self._begin_interval()

    def add(self, step: int, loss: float, weight: float) -> None:
        """Notes a finished step, whose number counts from the start of the run."""
        self._seen, self._steps = self._seen + 1, self._steps + 1
        self._loss, self._weight = self._loss + loss, self._weight + weight
        if self._seen == STEPS_BEFORE_PROFILE and self._settings.profile_steps:
            log.info("Profiling into %s", self._folder)
            self._profile.enter_context(jax.profiler.trace(self._folder))
        elif self._seen == STEPS_BEFORE_PROFILE + self._settings.profile_steps:
            self._profile.close()
        if step % self._settings.log_steps == 0:
            mean, rate = self._loss / self._weight, self._steps / (time.monotonic() - self._since)
            self._scalars.add(step, {"loss": mean, "steps_per_s": rate})
            if not sys.stderr.isatty():  # A terminal has the progress bar.
                log.info("Step %d: loss %.3f, %.2f steps/s", step, mean, rate)
            self._begin_interval()

    def close(self) -> None:
        with self._profile:
            self._scalars.close()

    def _begin_interval(self) -> None:
        self._steps, self._loss, self._weight, self._since = 0, 0.0, 0.0, time.monotonic()
