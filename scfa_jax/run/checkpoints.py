"""Saving and restoring with Orbax, which no other file imports.

`best/3` is epoch 3's model. `latest/3` is the state after it, and `latest/3_120` 120 steps later.
"""

import dataclasses
import logging
import re
import shutil
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import orbax.checkpoint as ocp

from scfa_jax.errors import UserError
from scfa_jax.storage.cache import checksum, digest

log = logging.getLogger(__name__)

History = list[dict[str, Any]]
KEPT = 2  # States; and as many models, so that each state still has its best.
# A write holds Python's lock about as long as an epoch takes on a GPU, so the writer then rests.
REST = 9  # Times as long as it wrote.


@dataclasses.dataclass
class Progress:
    """The finished epochs, and the sums so far of the one under way."""

    history: History = dataclasses.field(default_factory=list)
    steps: int = 0
    loss: float = 0.0
    weight: float = 0.0
    seconds: float = 0.0

    @property
    def name(self) -> str:
        return f"{len(self.history)}_{self.steps}" if self.steps else str(len(self.history))


class Best(NamedTuple):
    weights: dict[str, Any]
    epoch: int
    temperature: float


def best_epoch(history: History) -> int:
    return max(history, key=validation_score)["epoch"]


def validation_score(record: dict[str, Any]) -> float:
    """The score that `train.choose_by` names. Runs before 0.4 chose by weighted F1."""
    return record.get("validation_score", record["validation_weighted_f1"])


def has_checkpoints(folder: Path) -> bool:
    return bool(_saved(folder / "latest") or _saved(folder / "best"))


def restore_best(folder: Path) -> Best:
    """The best epoch's model. Reads only, so the run may be read-only or still training."""
    # A model counts once the state of its epoch is saved too. A shared run has no states.
    states, models = _saved(folder / "latest"), _saved(folder / "best")
    if not (models := [each for each in models if not states or _key(each) <= _key(states[-1])]):
        raise UserError(f"{folder} holds no model yet. Let training finish an epoch.")
    weights, progress = _newest_whole(models, None)
    # Format 1 fitted no temperature.
    return Best(weights, len(progress.history), progress.history[-1].get("temperature", 1.0))


def restore_latest(folder: Path, like: Any) -> tuple[Any, Progress] | None:
    """The newest whole state, shaped as `like`."""
    if states := _saved(folder / "latest"):
        return _newest_whole(states, like)
    if [path.name for path in _saved(folder / "best")] not in ([], ["1"]):
        raise UserError(
            f"{folder} holds a trained model but no state to resume from. "
            "Score it with `scfa eval`, or train in another --workdir."
        )
    return None


class Snapshot(NamedTuple):
    arrays: Any
    progress: Progress


class Saver:
    """Writes in the background. Nothing is deleted before what replaces it is whole.

    A state that is still waiting gives way to a newer one; the best model is never dropped.
    After a failure it writes no more, and `close` raises the error.
    """

    def __init__(
        self, folder: Path, start: Progress, after: Callable[[Progress], None], longest_rest: float
    ) -> None:
        self._longest_rest = longest_rest
        self._best, self._latest, self._after = folder / "best", folder / "latest", after
        self._states = [self._latest / start.name]  # Known to be whole, if they exist.
        self._waiting: dict[str, Snapshot] = {}
        self._lock, self._closing, self._rested_at = threading.Lock(), threading.Event(), 0.0
        self._pool = ThreadPoolExecutor(1)
        self._writing = self._pool.submit(lambda: None)
        _remove([*folder.glob("*/.*"), *folder.glob("*/*.orbax-checkpoint-tmp*")])

    @property
    def is_busy(self) -> bool:
        return not self._writing.done()

    @property
    def has_failed(self) -> bool:
        return self._writing.done() and self._writing.exception() is not None

    def save(self, state: Any, progress: Progress, best: Callable[[Any], Any] | None) -> None:
        """Queues a state to be written. After a best epoch, `best` picks its model out."""
        # Host arrays record no devices, so they restore on any machine.
        state = jax.tree.map(np.array, jax.copy_to_host_async(state))
        with self._lock:
            if not self._waiting:
                self._writing = self._pool.submit(self._write_waiting, self._writing)
            self._waiting["state"] = Snapshot(state, dataclasses.replace(progress))
            if best:
                self._waiting["model"] = self._waiting["state"]._replace(arrays=best(state))

    def close(self) -> None:
        self._closing.set()
        with self._pool:
            self._writing.result()

    def _write_waiting(self, previous: Future[None]) -> None:
        previous.result()
        self._closing.wait(self._rested_at - time.monotonic())
        with self._lock:
            waiting, self._waiting = self._waiting, {}
        start = time.monotonic()
        self._write(**waiting)
        now = time.monotonic()
        self._rested_at = now + min(REST * (now - start), self._longest_rest)

    def _write(self, state: Snapshot, model: Snapshot | None = None) -> None:
        """Writes and deletes in an order that keeps the newest state's best model on disk."""
        # After a kill or a damaged state, epochs are trained again, and may turn out otherwise.
        _remove(path for path in _saved(self._best) if _key(path) > _key(self._states[-1]))
        if model:
            _save(self._best / model.progress.name, *model)
        _remove([newest := self._latest / state.progress.name])
        _save(newest, *state)
        self._states = [*self._states, newest][-KEPT:]
        _remove(path for path in _saved(self._latest) if path not in self._states)
        _remove(_saved(self._best)[:-KEPT])
        self._after(state.progress)


def _key(path: Path) -> tuple[int, ...]:
    return tuple(map(int, path.name.split("_")))


def _saved(folder: Path) -> list[Path]:
    """The complete checkpoints, oldest first. Orbax gives an unfinished one a longer name."""
    return sorted((p for p in folder.glob("*") if re.fullmatch(r"\d+(_\d+)?", p.name)), key=_key)


def _remove(paths: Iterable[Path]) -> None:
    """Deletes checkpoints, renaming each first so that a kill leaves no half under its name."""
    for path in filter(Path.is_dir, paths):
        shutil.rmtree(path.rename(path.with_name(f".{path.name}")))


def _checkpointer() -> ocp.Checkpointer:
    """A checkpointer that waits for no other process, as this one holds every array whole."""
    me = jax.process_index()
    alone = ocp.options.MultiprocessingOptions(me, {me}, barrier_sync_key_prefix="alone")
    # The arrays are a copy already, and floats hardly compress. Either would cost their size again.
    types = ocp.type_handlers.create_type_handler_registry(
        (np.ndarray, ocp.type_handlers.NumpyHandler(deepcopy_host_arrays=False)),
        (jax.Array, ocp.type_handlers.ArrayHandler()),
    )
    writer = ocp.PyTreeCheckpointHandler(
        multiprocessing_options=alone,
        use_compression=False,
        type_handler_registry=types,
    )
    reader = ocp.StandardCheckpointHandler(multiprocessing_options=alone)
    notes = ocp.JsonCheckpointHandler(multiprocessing_options=alone)
    handlers = ocp.handlers.DefaultCheckpointHandlerRegistry()
    handlers.add("arrays", ocp.args.PyTreeSave, writer)
    handlers.add("arrays", ocp.args.StandardRestore, reader)
    handlers.add("notes", ocp.args.JsonSave, notes)
    handlers.add("notes", ocp.args.JsonRestore, notes)
    both = ocp.CompositeCheckpointHandler(
        composite_options=ocp.CompositeOptions(multiprocessing_options=alone),
        handler_registry=handlers,
    )
    return ocp.Checkpointer(both, multiprocessing_options=alone)


def _checksum(arrays: Any, progress: Progress) -> str:
    """A checksum of a whole checkpoint. TensorStore does not notice a changed byte in a value."""
    return digest(checksum(dict(enumerate(jax.tree.leaves(arrays)))), dataclasses.astuple(progress))


def _save(path: Path, arrays: Any, progress: Progress) -> None:
    notes = dataclasses.asdict(progress) | {"checksum": _checksum(arrays, progress)}
    parts = ocp.args.Composite(arrays=ocp.args.PyTreeSave(arrays), notes=ocp.args.JsonSave(notes))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with _checkpointer() as checkpointer:
            checkpointer.save(path, args=parts)
    except (OSError, ValueError) as error:
        _remove(path.parent.glob("*.orbax-checkpoint-tmp*"))
        raise UserError(
            f"Could not write {path} ({_reason(error)}). Is the disk full? "
            "Earlier checkpoints are intact: free some space, then run the same command."
        ) from error


def _newest_whole(paths: list[Path], like: Any) -> tuple[Any, Progress]:
    faults: list[str] = []
    for path in reversed(paths):
        try:
            restored = _restore(path, like)
        except MemoryError:
            raise
        except Exception as error:  # Orbax and TensorStore have no error type for damage.
            faults.append(f"The checkpoint {path} cannot be read ({_reason(error)})")
            continue
        for fault in faults:
            log.warning("%s; using the one before, %s", fault, path.name)
        return restored
    raise UserError(f"{faults[0]}, and no earlier one is whole. Copy the run again.")


def _restore(path: Path, like: Any) -> tuple[Any, Progress]:
    wanted = ocp.args.Composite(arrays=ocp.args.StandardRestore(like), notes=ocp.args.JsonRestore())
    with _checkpointer() as checkpointer:
        restored = checkpointer.restore(path, args=wanted)
    arrays, notes = restored["arrays"], dict(restored["notes"])
    expected = notes.pop("checksum", None)  # Format 1 kept none.
    progress = Progress(**notes)
    if expected and expected != _checksum(arrays, progress):
        raise ValueError("its contents have changed since it was written")
    return arrays, progress


def _reason(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200]
