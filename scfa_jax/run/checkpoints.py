"""Saving and restoring with Orbax, which no other file imports."""

from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from scfa_jax.errors import UserError

History = list[dict[str, Any]]
KEPT_STATES = 2


def has_checkpoints(folder: Path) -> bool:
    return bool(_epochs(folder / "latest") or _epochs(folder / "best"))


def restore_best(folder: Path) -> dict[str, Any]:
    """The best epoch's weights. Reads only, so the run may be read-only or still training."""
    if not (epochs := _epochs(folder / "best")):
        raise UserError(f"{folder} holds no model yet. Let training finish an epoch.")
    return _restore(folder / "best" / str(epochs[-1]), None)["arrays"]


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

    def __init__(self, folder: Path) -> None:
        self._best, self._latest = (
            ocp.CheckpointManager(
                folder / name,
                options=ocp.CheckpointManagerOptions(
                    max_to_keep=kept, cleanup_tmp_directories=True
                ),
            )
            for name, kept in (("best", 1), ("latest", KEPT_STATES))
        )

    def save(self, state: Any, history: History, best: Any | None) -> None:
        epoch = len(history)
        # The model is whole on disk before any state calls it the best. A kill between the two
        # leaves it there, and Orbax skips saving it again when that epoch is repeated.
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
