"""Scalars for TensorBoard."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any


class Scalars:
    """Writes in the caller's thread, so that a full disk is an ordinary error.

    tensorboardX's `SummaryWriter` would die in a thread of its own, with a traceback.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._writer: Any = None

    def add(self, step: int, values: Mapping[str, float]) -> None:
        # Slow to import: it imports PyTorch, where there is one.
        from tensorboardX.event_file_writer import EventsWriter
        from tensorboardX.proto.event_pb2 import Event, SessionLog
        from tensorboardX.summary import scalar

        when = {"step": step, "wall_time": time.time()}
        if self._writer is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._writer = EventsWriter(str(self._folder / "events"))
            # This makes TensorBoard hide what a killed run logged after its last checkpoint.
            self._writer.write_event(Event(session_log=SessionLog(status=SessionLog.START), **when))
        for name, value in values.items():
            self._writer.write_event(Event(summary=scalar(name, value), **when))
        self._writer.flush()

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()
