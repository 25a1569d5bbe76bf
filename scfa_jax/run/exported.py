"""The files of an exported model. It may be a stranger's, so nothing in it may lead outside it.

Its config.json and inputs/ are a run's, and share their migrations. One safetensors file takes the
place of the checkpoints and the constants.
"""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pydantic
import safetensors
import safetensors.numpy
from flax import traverse_util

from scfa_jax.errors import UserError
from scfa_jax.run.checkpoints import Best
from scfa_jax.run.folder import EXPORT, Run
from scfa_jax.run.privacy import hidden_id, without_places
from scfa_jax.settings import Settings
from scfa_jax.spec import ModelSpec
from scfa_jax.storage.atomic import atomic_write
from scfa_jax.storage.cache import checksum
from scfa_jax.storage.hub import hub_cache, is_hub_name

EXPORT_VERSION = 1
TENSORS, CARD = "model.safetensors", "README.md"
PARTS = (EXPORT, "config.json", TENSORS, "inputs/")  # All that is ever read.


class Header(pydantic.BaseModel):
    format_version: int
    epoch: int
    temperature: float = pydantic.Field(gt=0, allow_inf_nan=False)
    checksums: dict[str, str]  # Of the tensors, as safetensors does not notice a changed byte.
    metrics: dict[str, dict[str, Any]]  # By split, as in a run's metrics.json.


class Exported(Run):
    """Reads an exported model as a run is read, and writes one."""

    def read_settings(self) -> Settings:
        """The stored settings, without any path that the model's author has put in them."""
        self._read_header()
        return without_places(super().read_settings(), is_hub_name)

    def read_constants(self) -> dict[str, Any]:
        return self._read_tensors(constants=True).get("constants", {})

    def read_model(self) -> Best:
        header = self._read_header()
        return Best(self._read_tensors(constants=False), header.epoch, header.temperature)

    def read_metrics(self, epoch: int) -> dict[str, dict[str, Any]]:
        return self._read_header().metrics

    def write_model(
        self, spec: ModelSpec, best: Best, metrics: Mapping[str, dict[str, Any]]
    ) -> None:
        """Writes the header last, so a folder that has it is whole."""
        left_out = sorted(map(hidden_id, spec.left_out))
        self.write_spec_fields(dataclasses.replace(spec, left_out=left_out))
        weights, constants = _tensors(best.weights), _tensors({"constants": spec.constants})
        with atomic_write(self.folder / TENSORS) as file:
            file.write(safetensors.numpy.save(weights | constants))
        header = Header(
            format_version=EXPORT_VERSION,
            epoch=best.epoch,
            temperature=best.temperature,
            checksums={"weights": checksum(weights), "constants": checksum(constants)},
            metrics=dict(metrics),
        )
        self.write_json(EXPORT, header.model_dump())

    def refuse_links(self) -> None:
        """Raises if a part is a link to somewhere else, or is a device or a pipe."""
        root = self.folder.resolve()
        for part in (root / name for name in PARTS):
            for path in (part, *(() if part.is_symlink() else part.rglob("*"))):
                if not _is_plain(path, root):
                    raise UserError(
                        f"{self.place}/{path.relative_to(root)} is a link or a special file, and "
                        "an exported model may read nothing outside its folder. If you trust it, "
                        "put a copy of the file in its place."
                    )

    def _read_header(self) -> Header:
        with self._reading(EXPORT) as path:
            values = json.loads(path.read_bytes())
            self._check_version(values["format_version"], EXPORT_VERSION)
            return Header.model_validate(values)

    def _read_tensors(self, *, constants: bool) -> dict[str, Any]:
        """The model's constants, or all of its other collections."""
        expected = self._read_header().checksums.get("constants" if constants else "weights")
        with self._reading(TENSORS) as path:
            try:
                with safetensors.safe_open(path, "numpy") as file:
                    names = (n for n in file.keys() if n.startswith("constants/") == constants)  # noqa: SIM118
                    tensors = {name: file.get_tensor(name) for name in names}
            except safetensors.SafetensorError as error:
                raise ValueError(str(error)) from error
            if checksum(tensors) != expected:
                raise ValueError("its contents have changed since it was written")
            return traverse_util.unflatten_dict(tensors, "/")


def _tensors(tree: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """The arrays by name. safetensors writes memory as it lies, so a transposed one is copied."""
    arrays = traverse_util.flatten_dict(tree, sep="/").items()
    return {name: np.asarray(array, order="C") for name, array in arrays}


def _is_plain(path: Path, root: Path) -> bool:
    if not path.is_symlink():
        return path.is_file() or path.is_dir() or not path.exists()
    # The hub's client lays a model out as links to files elsewhere in its cache.
    cache = hub_cache()
    return path.is_file() and cache in root.parents and cache in path.resolve().parents
