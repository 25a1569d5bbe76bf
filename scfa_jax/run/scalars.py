"""The history as TensorBoard scalars."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any


class Scalars:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._writer: Any = None

    def add(self, record: Mapping[str, float]) -> None:
        if self._writer is None:
            from tensorboardX import SummaryWriter  # Slow: it imports PyTorch, where there is one.

            # Hides what a killed run logged after its last checkpoint.
            self._writer = SummaryWriter(str(self._folder), purge_step=int(record["epoch"]))
        for name, value in record.items():
            if name != "epoch":
                self._writer.add_scalar(name, value, record["epoch"])
        self._writer.flush()

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()
