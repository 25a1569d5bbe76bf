"""The files of a run. Every path is relative to the folder, so it can be moved."""

import contextlib
import dataclasses
import importlib.metadata
import json
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import filelock
import numpy as np
from flax import traverse_util

from scfa_jax.atomic import atomic_write, remove_partial_files
from scfa_jax.config import check_settings
from scfa_jax.errors import UserError
from scfa_jax.run.checkpoints import Best, History, best_epoch, has_checkpoints, restore_best
from scfa_jax.run.migration import migrate_inputs, migrate_settings
from scfa_jax.settings import Settings

log = logging.getLogger(__name__)

FORMAT_VERSION = 4
LIBRARIES = ("scfa_jax", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "librosa", "av")
SCORED_SPLITS = ("validation", "test")
METRICS, PREDICTIONS, REPORT = "metrics.json", "predictions.jsonl", "report.html"
HISTORY = "history.jsonl"
RESULTS = (
    REPORT,
    *(f"{split}/{name}" for split in SCORED_SPLITS for name in (METRICS, PREDICTIONS)),
)
OUTPUTS = (HISTORY, REPORT, "inputs", "checkpoints", *SCORED_SPLITS, "tensorboard")


@dataclasses.dataclass(frozen=True)
class Inputs:
    """What training fixed about the model's inputs and outputs before its first step."""

    emotions: list[str]
    vocabulary: list[str]
    tokenizer: str  # The text of a pretrained text encoder's tokenizer.json.
    bert: dict[str, Any] | None  # That encoder's sizes.
    encoders: dict[str, str]  # Checksums of the pretrained weights, by modality.
    started_from: str  # A checksum of the model that train.start_from gave, if any.
    trained_on: list[str]  # Checksums of the training conversations, and of those of that model.
    left_out: list[str]  # Ids of conversations that are not scored, as that model trained on them.
    window_turns: int  # The most turns to score together, if data.window_turns allows as many.
    fingerprints: dict[str, dict[str, str]]  # By split.
    constants: dict[str, Any]  # Word vectors and feature statistics, as Flax variables.


class Run:
    """For a remote run, `folder` is a local copy of `place`, and `publish` sends its changes."""

    def __init__(
        self, folder: Path, place: str = "", publish: Callable[[], None] = lambda: None
    ) -> None:
        self.folder = folder.expanduser().absolute()
        self.place, self.publish = place or str(self.folder), publish
        self.checkpoints = self.folder / "checkpoints"
        self.whisper = self.folder / "inputs/whisper"

    @contextlib.contextmanager
    def claim(self) -> Iterator[None]:
        """Keeps a second writer out. The system drops the lock when its process dies."""
        if (self.folder / "config.json").exists():
            self.read_settings()
        elif taken := [name for name in OUTPUTS if (self.folder / name).exists()]:
            raise UserError(
                f"{self.place} is not a run, and a run would overwrite its {taken[0]}. "
                "Choose another --workdir."
            )
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.folder / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise UserError(
                f"Another process is training in {self.place}. Stop it, or use another --workdir."
            ) from None
        with lock:
            for folder in ("", "inputs", "inputs/whisper", *SCORED_SPLITS):
                remove_partial_files(self.folder / folder)
            yield

    @property
    def has_begun(self) -> bool:
        """Its results count too, since people delete checkpoints to save space."""
        return has_checkpoints(self.checkpoints) or self.has_results

    @property
    def has_results(self) -> bool:
        return any((self.folder / name).exists() for name in RESULTS)

    def clear_results(self) -> None:
        for name in RESULTS:
            (self.folder / name).unlink(missing_ok=True)

    def read_results(self) -> tuple[History, dict[str, dict[str, Any]]] | None:
        """The history and each split's metrics, if the run has been scored since it last moved."""
        if not (self.folder / REPORT).exists():
            return None
        with contextlib.suppress(OSError, ValueError):
            paths = {split: self.folder / split / METRICS for split in SCORED_SPLITS}
            metrics = {split: json.loads(path.read_bytes()) for split, path in paths.items()}
            return self._history(), metrics
        return None

    def _history(self) -> History:
        return list(map(json.loads, (self.folder / HISTORY).read_bytes().splitlines()))

    def read_settings(self) -> Settings:
        with self._reading("config.json") as path:
            return stored_settings(path.read_bytes(), self.place)

    def write_settings(self, settings: Settings) -> None:
        installed = {name: next(iter(_versions(name)), None) for name in LIBRARIES}
        header = {"format_version": FORMAT_VERSION, "versions": installed}
        self.write_json("config.json", header | settings.model_dump())

    def read_inputs(self) -> Inputs:
        with self._reading("inputs/constants.npz") as path, np.load(path) as arrays:
            constants = traverse_util.unflatten_dict(dict(arrays), "/")
        with self._reading("inputs/inputs.json") as path:
            return Inputs(**migrate_inputs(json.loads(path.read_bytes())), constants=constants)

    def write_inputs(self, inputs: Inputs) -> None:
        fields = dict(vars(inputs))
        with atomic_write(self.folder / "inputs/constants.npz") as file:
            np.savez(file, **traverse_util.flatten_dict(fields.pop("constants"), sep="/"))
        self.write_json("inputs/inputs.json", fields)

    def read_model(self) -> Best:
        """The best epoch's. If an earlier one has to stand in, that is said."""
        best = restore_best(self.checkpoints)
        # A shared run has no history.
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            if (expected := best_epoch(self._history())) > best.epoch:
                lost = f"{self.place} has no whole model of its best epoch, {expected}"
                log.warning("%s; using that of epoch %d", lost, best.epoch)
        return best

    def write_json(self, name: str, value: Mapping[str, Any]) -> None:
        self.write_text(name, json.dumps(value, indent=2) + "\n")

    def write_text(self, name: str, text: str) -> None:
        with atomic_write(self.folder / name) as file:
            file.write(text.encode(errors="replace"))

    def write_lines(self, name: str, values: Iterable[Mapping[str, Any]]) -> None:
        with atomic_write(self.folder / name) as file:
            file.writelines(json.dumps(value).encode() + b"\n" for value in values)

    @contextlib.contextmanager
    def _reading(self, name: str) -> Iterator[Path]:
        try:
            yield self.folder / name
        except FileNotFoundError:
            raise UserError(
                f"{self.place} has no {name}. Give --workdir the whole folder that training wrote."
            ) from None
        except (ValueError, LookupError, TypeError, AttributeError, EOFError, BadZipFile) as error:
            raise UserError(
                f"{self.place}/{name} is damaged, or is not from an scfa run ({error!r}). "
                "Copy the run again, or choose another --workdir."
            ) from error


def stored_settings(config: bytes, place: str) -> Settings:
    """The settings in a run's config.json, of this format or any earlier one."""
    values = json.loads(config)
    if (version := values.pop("format_version")) > FORMAT_VERSION:
        raise UserError(
            f"{place} has format version {version}, and this scfa_jax reads up to "
            f"{FORMAT_VERSION}. Upgrade scfa_jax."
        )
    del values["versions"]
    return check_settings(migrate_settings(values))


def _versions(name: str) -> Iterator[str]:
    return (found.version for found in importlib.metadata.distributions(name=name))
