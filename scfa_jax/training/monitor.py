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
        self._interval: list[tuple[float, float]] = []  # Each step's loss and weight.
        self._since = time.monotonic()

    def add(self, step: int, loss: float, weight: float) -> None:
        """Notes a finished step, whose number counts from the start of the run."""
        self._seen += 1
        self._interval.append((loss, weight))
        if self._seen == STEPS_BEFORE_PROFILE and self._settings.profile_steps:
            log.info("Profiling into %s", self._folder)
            self._profile.enter_context(jax.profiler.trace(self._folder))
        elif self._seen == STEPS_BEFORE_PROFILE + self._settings.profile_steps:
            self._profile.close()
        if step % self._settings.log_steps == 0:
            losses, weights = zip(*self._interval, strict=True)
            mean, rate = sum(losses) / sum(weights), len(losses) / (time.monotonic() - self._since)
            self._scalars.add(step, {"loss": mean, "steps_per_s": rate})
            if not sys.stderr.isatty():  # A terminal has the progress bar.
                log.info("Step %d: loss %.3f, %.2f steps/s", step, mean, rate)
            self._interval, self._since = [], time.monotonic()

    def close(self) -> None:
        with self._profile:
            self._scalars.close()
