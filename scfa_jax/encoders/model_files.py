"""A model's files in the Hugging Face layout: found by name or folder, read, and written."""

import dataclasses
import json
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from scfa_jax.errors import UserError
from scfa_jax.storage.atomic import atomic_write
from scfa_jax.storage.hub import HubError, hub_file, is_hub_name

CONFIG, WEIGHTS, TOKENIZER = "config.json", "model.safetensors", "tokenizer.json"


@dataclasses.dataclass(frozen=True)
class ModelFiles:
    """The files of a model, given its hub name or folder. Messages name the `setting`."""

    source: str
    setting: str

    def path(self, name: str) -> Path:
        folder = Path(self.source).expanduser()
        if folder.is_dir():
            if not (folder / name).is_file():
                raise self.error(f"has no {name}")
            return folder / name
        if not is_hub_name(self.source):
            raise self.error("is neither a folder nor a name on the Hugging Face hub")
        try:
            return hub_file(self.source, name)
        except HubError as error:
            raise self.error(f"is no folder, and its {name} did not download ({error})") from error

    def config(self, types: Collection[str]) -> dict[str, Any]:
        try:
            config = dict(json.loads(self.path(CONFIG).read_bytes()))
        except (ValueError, TypeError) as error:
            raise self.error(f"has a damaged {CONFIG} ({error})") from error
        if (kind := config.get("model_type")) not in types:
            raise self.error(f"is of type {kind!r}; the supported types are {', '.join(types)}")
        return config

    def tensors(self, rename: Callable[[str], str | None]) -> Mapping[str, np.ndarray]:
        """Reads the weights in float32 under their new names, skipping those renamed to None."""
        try:
            with safetensors.safe_open(self.path(WEIGHTS), "numpy") as file:
                names = {new: old for old in file.keys() if (new := rename(old))}  # noqa: SIM118
                return {
                    new: np.asarray(file.get_tensor(old), np.float32) for new, old in names.items()
                }
        except safetensors.SafetensorError as error:
            raise self.error(f"has a damaged {WEIGHTS} ({error})") from error

    def error(self, fault: str) -> UserError:
        return UserError(
            f"The model {self.source!r} {fault}. Set --config.{self.setting} to a hub name, or to "
            f"a folder with the model's {CONFIG} and {WEIGHTS} (and, for text, {TOKENIZER})."
        )


def write_model(folder: Path, config: Mapping[str, Any], tensors: Mapping[str, np.ndarray]) -> None:
    with atomic_write(folder / CONFIG) as file:
        file.write(json.dumps(config, indent=2).encode())
    with atomic_write(folder / WEIGHTS) as file:
        file.write(safetensors.numpy.save(dict(tensors)))
