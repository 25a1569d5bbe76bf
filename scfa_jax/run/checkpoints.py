"""Saving and restoring with Orbax, which no other file imports."""

import math
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import orbax.checkpoint as ocp

from scfa_jax.errors import UserError

History = list[dict[str, Any]]
KEPT = 2  # States; and as many models, so that each state still has its best.


class Best(NamedTuple):
    weights: dict[str, Any]
    temperature: float


def has_checkpoints(folder: Path) -> bool:
    return bool(_epochs(folder / "latest") or _epochs(folder / "best"))


def restore_best(folder: Path) -> Best:
    """The best epoch's model. Reads only, so the run may be read-only or still training."""
    # A model counts once the state of its epoch is saved too. A shared run has no states.
    newest = max(_epochs(folder / "latest"), default=math.inf)
    if not (epochs := [epoch for epoch in _epochs(folder / "best") if epoch <= newest]):
        raise UserError(f"{folder} holds no model yet. Let training finish an epoch.")
    restored = _restore(folder / "best" / str(epochs[-1]), None)
    # Format 1 fitted no temperature.
    return Best(restored["arrays"], restored["notes"]["history"][-1].get("temperature", 1.0))


def restore_latest(folder: Path, like: Any) -> tuple[Any, History] | None:
    """The newest state, shaped as `like`, with the history up to it."""
    if not (epochs := _epochs(folder / "latest")):
        if _epochs(folder / "best") not in ([], [1]):
            raise UserError(
                f"{folder} holds a trained model but no state to resume from. "
                "Score it with `scfa eval`, or train in another --workdir."
            )
        return None
    restored = _restore(folder / "latest" / str(epochs[-1]), like)
    return restored["arrays"], restored["notes"]["history"]


class Saver:
    """Writes in the background, while the next epoch trains."""

    def __init__(self, folder: Path, finished_epochs: int) -> None:
        options = ocp.CheckpointManagerOptions(max_to_keep=KEPT, cleanup_tmp_directories=True)
        self._best = ocp.CheckpointManager(folder / "best", options=options)
        self._latest = ocp.CheckpointManager(folder / "latest", options=options)
        # Left by a kill between the two saves. That epoch will be trained again, and may differ.
        for epoch in _epochs(folder / "best"):
            if epoch > finished_epochs:
                self._best.delete(epoch)

    def save(self, state: Any, history: History, best: Any | None) -> None:
        """In an order that leaves the newest state's best model on disk at every moment."""
        epoch = len(history)
        self._latest.wait_until_finished()
        if best is not None:
            self._best.save(epoch, args=_arguments(best, history))
            self._best.wait_until_finished()
        self._latest.save(epoch, args=_arguments(state, history))

    def close(self) -> None:
        self._best.close()
        self._latest.close()


def _arguments(arrays: Any, history: History) -> ocp.args.Composite:
    # Host arrays record no devices, so they restore on any machine.
    return ocp.args.Composite(
        arrays=ocp.args.StandardSave(jax.tree.map(np.array, arrays)),
        notes=ocp.args.JsonSave({"history": list(history)}),
    )


def _epochs(folder: Path) -> list[int]:
    """Orbax gives a checkpoint its plain number only once it is complete."""
    return sorted(int(path.name) for path in folder.glob("*") if path.name.isdecimal())


def _restore(path: Path, like: Any) -> Any:
    wanted = ocp.args.Composite(arrays=ocp.args.StandardRestore(like), notes=ocp.args.JsonRestore())
    try:
        with ocp.Checkpointer(ocp.CompositeCheckpointHandler()) as checkpointer:
            return checkpointer.restore(path, args=wanted)
    except Exception as error:  # Orbax and TensorStore have no error type for damage.
        reason = str(error).strip().partition("\n")[0][:200]
        raise UserError(
            f"The checkpoint {path} cannot be read ({reason}). Copy the run again; "
            "or, if it is one of several in latest/, delete it to resume from the one before."
        ) from error
