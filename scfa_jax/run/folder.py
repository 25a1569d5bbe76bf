"""The files of a run. Every path is relative to the folder, so it can be moved."""

import contextlib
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

from scfa_jax.config import check_settings
from scfa_jax.errors import UserError
from scfa_jax.run.checkpoints import Best, History, best_epoch, has_checkpoints, restore_best
from scfa_jax.run.migration import migrate_settings, migrate_spec
from scfa_jax.settings import Settings
from scfa_jax.spec import EncoderState, ModelSpec
from scfa_jax.storage.atomic import atomic_write, remove_partial_files

log = logging.getLogger(__name__)

FORMAT_VERSION = 4
LIBRARIES = ("scfa_jax", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "librosa", "av")
SCORED_SPLITS = ("validation", "test")
METRICS, PREDICTIONS, REPORT = "metrics.json", "predictions.jsonl", "report.html"
HISTORY = "history.jsonl"
EXPORT = "scfa_export.json"  # An exported model has this file, and a run does not.
SPEC, CONSTANTS, CODE = "inputs/inputs.json", "inputs/constants.npz", "inputs/code.py"
RESULTS = (
    REPORT,
    *(f"{split}/{name}" for split in SCORED_SPLITS for name in (METRICS, PREDICTIONS)),
)
OUTPUTS = (HISTORY, REPORT, "inputs", "checkpoints", *SCORED_SPLITS, "tensorboard")


class Run:
    """Reads and writes a run. A remote one has a local `folder`, which `publish` uploads."""

    def __init__(
        self, folder: Path, place: str = "", publish: Callable[[], None] = lambda: None
    ) -> None:
        self.folder = folder.expanduser().absolute()
        self.place, self.publish = place or str(self.folder), publish
        self.checkpoints = self.folder / "checkpoints"
        self.inputs = self.folder / "inputs"

    @contextlib.contextmanager
    def claim(self) -> Iterator[None]:
        """Keeps a second writer out. The system drops the lock when its process dies."""
        if (self.folder / EXPORT).exists():
            raise UserError(
                f"{self.place} is an exported model, which training would overwrite. Give it as "
                "--config.train.start_from, with another --workdir."
            )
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
            scored = (self.folder / split for split in SCORED_SPLITS)
            for folder in (self.folder, self.inputs, *self.inputs.glob("*/"), *scored):
                remove_partial_files(folder)
            yield

    @property
    def has_begun(self) -> bool:
        """Whether it has checkpoints or results. People delete checkpoints to save space."""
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
        with contextlib.suppress(OSError, ValueError, UserError):
            paths = {split: self.folder / split / METRICS for split in SCORED_SPLITS}
            metrics = {
                split: json.loads(p.read_bytes()) for split, p in paths.items() if p.exists()
            }
            return self.read_lines(HISTORY), metrics
        return None

    def read_metrics(self, epoch: int) -> dict[str, dict[str, Any]]:
        """The metrics of each split that the model of this epoch was scored on."""
        with contextlib.suppress(UserError, ValueError):  # A shared run has no history.
            if best_epoch(self.read_lines(HISTORY)) != epoch:
                return {}
        metrics: dict[str, dict[str, Any]] = {}
        for split in SCORED_SPLITS:
            with self._reading(f"{split}/{METRICS}") as path:
                metrics |= {split: json.loads(path.read_bytes())} if path.exists() else {}
        return metrics

    def read_settings(self) -> Settings:
        """The stored settings of any format. They name no `code`, which only a user may give."""
        with self._reading("config.json") as path:
            values = json.loads(path.read_bytes())
            self._check_version(values.pop("format_version"), FORMAT_VERSION)
            del values["versions"]
            return check_settings(migrate_settings(values) | {"code": ""})

    def write_settings(self, settings: Settings) -> None:
        installed = {name: next(iter(_versions(name)), None) for name in LIBRARIES}
        header = {"format_version": FORMAT_VERSION, "versions": installed}
        self.write_json("config.json", header | settings.model_dump())

    def read_spec(self, *, with_constants: bool = True) -> ModelSpec:
        constants = self.read_constants() if with_constants else {}
        with self._reading(SPEC) as path:
            fields = migrate_spec(json.loads(path.read_bytes()))
            encoders = {
                name: EncoderState(**state, constants=constants.get(name, {}))
                for name, state in fields.pop("encoders").items()
            }
            return ModelSpec(**fields, encoders=encoders)

    def read_constants(self) -> dict[str, Any]:
        with self._reading(CONSTANTS) as path, np.load(path) as arrays:
            return traverse_util.unflatten_dict(dict(arrays), "/")

    def write_spec(self, spec: ModelSpec, code: bytes) -> None:
        """Writes inputs/, with a copy of the user's own `code` if the run needs any."""
        with atomic_write(self.folder / CONSTANTS) as file:
            np.savez(file, **traverse_util.flatten_dict(spec.constants, sep="/"))
        if code:
            with atomic_write(self.folder / CODE) as file:
                file.write(code)
        self.write_spec_fields(spec)

    def write_spec_fields(self, spec: ModelSpec) -> None:
        """Writes all of the spec but its constants."""
        states = spec.encoders.items()
        encoders = {name: {"values": s.values, "checksum": s.checksum} for name, s in states}
        self.write_json(SPEC, vars(spec) | {"encoders": encoders})

    def read_lines(self, name: str) -> list[dict[str, Any]]:
        with self._reading(name) as path:
            return list(map(json.loads, path.read_bytes().splitlines()))

    def read_model(self) -> Best:
        """The best epoch's model, or with a warning an earlier one if that is damaged."""
        best = restore_best(self.checkpoints)
        # A shared run has no history.
        with contextlib.suppress(UserError, OSError, ValueError, LookupError, TypeError):
            if (expected := best_epoch(self.read_lines(HISTORY))) > best.epoch:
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

    def _check_version(self, version: int, newest: int) -> None:
        if version > newest:
            raise UserError(
                f"{self.place} has format version {version}, and this scfa_jax reads up to "
                f"{newest}. Upgrade scfa_jax."
            )

    @contextlib.contextmanager
    def _reading(self, name: str) -> Iterator[Path]:
        try:
            yield self.folder / name
        except FileNotFoundError:
            raise UserError(
                f"{self.place} has no {name}. Give the whole folder that training or export wrote."
            ) from None
        except (ValueError, LookupError, TypeError, AttributeError, EOFError, BadZipFile) as error:
            raise UserError(
                f"{self.place}/{name} is damaged, or is not from an scfa run ({error!r}). "
                "Copy the run again, or choose another --workdir."
            ) from error


def _versions(name: str) -> Iterator[str]:
    return (found.version for found in importlib.metadata.distributions(name=name))
