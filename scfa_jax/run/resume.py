"""What may change when a run is resumed."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from scfa_jax.config import flatten
from scfa_jax.errors import UserError
from scfa_jax.run.folder import Run
from scfa_jax.settings import Settings
from scfa_jax.spec import ModelSpec

# Files may move, since their contents are compared. No schedule depends on the epoch limit.
PLACES = {
    *("code", "data.root", "train.start_from"),
    *("text.vectors", "text.encoder", "text.features", "audio.encoder", "audio.features"),
}
FREE_KEYS = PLACES | {
    "data.prepared",
    "train.epochs",
    "train.log_steps",
    "train.parallel",
    "train.profile_steps",
    "train.remat",
    "train.save_minutes",
}


def setting_changes(before: Settings, now: Settings) -> dict[str, tuple[Any, Any]]:
    """The old and the new value of each setting that differs and would change the result."""
    old, new = flatten(before.model_dump()), flatten(now.model_dump())
    binding = (key for key in new if key not in FREE_KEYS)
    return {key: (old[key], new[key]) for key in binding if old[key] != new[key]}


def check_same_settings(run: Run, settings: Settings) -> None:
    changed = setting_changes(run.read_settings(), settings).items()
    changes = [f"{key} was {old!r} and is now {new!r}" for key, (old, new) in changed]
    flags = shlex.join(f"--config.{key}={old}" for key, (old, _) in changed)
    _refuse(run, changes, f"To go on with the run's own settings, add\n  {flags}\nOr")


def check_same_inputs(
    run: Run, before: ModelSpec, now: ModelSpec, changed_sources: Sequence[str]
) -> None:
    """Refuses to resume with other data or code, or if the named settings' files have changed."""
    changes = data_changes(before.fingerprints, now.fingerprints) or [
        f"{key} gives another model" for key in changed_sources
    ]
    changes += [
        f"the code of {key} has changed" for key, _ in now.code.items() - before.code.items()
    ]
    if now.started_from != before.started_from:
        changes = ["train.start_from gives another model"]
    _refuse(run, changes, "Undo that, or")


def data_changes(
    before: Mapping[str, Mapping[str, str]], now: Mapping[str, Mapping[str, str]]
) -> list[str]:
    changes = []
    for split in {**before, **now}:
        if split not in before or split not in now:
            changes.append(f"the {split} split is {'new' if split in now else 'gone'}")
        elif parts := [part for part in now[split] if now[split][part] != before[split].get(part)]:
            changes.append(f"the {split} split has other {', '.join(parts)}")
    return changes


def _refuse(run: Run, changes: list[str], remedy: str) -> None:
    if changes:
        listed = "\n  ".join(changes)
        raise UserError(
            f"{run.place} cannot be resumed, because the result would change:\n  {listed}\n"
            f"{remedy} start a new run with another --workdir."
        )
