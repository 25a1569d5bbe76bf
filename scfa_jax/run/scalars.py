"""The history as TensorBoard scalars."""

from collections.abc import Mapping
from pathlib import Path

from tensorboardX import SummaryWriter


class Scalars:
    def __init__(self, folder: Path, first_epoch: int) -> None:
        # Hides what a killed run logged after its last checkpoint.
        self._writer = SummaryWriter(str(folder), purge_step=first_epoch)

    def add(self, record: Mapping[str, float]) -> None:
        for name, value in record.items():
            if name != "epoch":
                self._writer.add_scalar(name, value, record["epoch"])
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()
