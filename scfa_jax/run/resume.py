"""What may change when a run is resumed."""

from collections.abc import Mapping

import jax
import numpy as np

from scfa_jax.config import flatten
from scfa_jax.errors import UserError
from scfa_jax.run.folder import Inputs, Run
from scfa_jax.settings import Settings

# Files may move, since their contents are compared. No schedule depends on the epoch limit.
PLACES = {"data.root", "text.vectors", "text.encoder", "audio.encoder", "train.start_from"}
FREE_KEYS = PLACES | {
    "data.prepared",
    "train.epochs",
    "train.parallel",
    "train.remat",
    "train.save_minutes",
}


def check_same_settings(run: Run, settings: Settings) -> None:
    before, now = flatten(run.read_settings().model_dump()), flatten(settings.model_dump())
    changed = [key for key in now if key not in FREE_KEYS and now[key] != before[key]]
    _refuse(run, [f"{key} was {before[key]!r} and is now {now[key]!r}" for key in changed])


def check_same_inputs(run: Run, inputs: Inputs) -> None:
    before = run.read_inputs()
    changes = data_changes(before.fingerprints, inputs.fingerprints)
    old, new = (jax.tree.leaves(each.constants.get("text")) for each in (before, inputs))
    if not (changes or inputs.bert) and (
        before.vocabulary != inputs.vocabulary or not all(map(np.array_equal, old, new))
    ):
        changes.append("text.vectors gives other word vectors")
    for modality, checksum in inputs.encoders.items():
        if checksum != before.encoders.get(modality):
            changes.append(f"{modality}.encoder gives another model")
    if inputs.started_from != before.started_from:
        changes = ["train.start_from gives another model"]
    _refuse(run, changes)


def data_changes(
    before: Mapping[str, Mapping[str, str]], now: Mapping[str, Mapping[str, str]]
) -> list[str]:
    changes = []
    for split in {**before, **now}:
        if split not in before or split not in now:
            changes.append(f"the {split} split is {'new' if split in now else 'gone'}")
        elif parts := [part for part in now[split] if now[split][part] != before[split][part]]:
            changes.append(f"the {split} split has other {', '.join(parts)}")
    return changes


def _refuse(run: Run, changes: list[str]) -> None:
    if changes:
        listed = "\n  ".join(changes)
        raise UserError(
            f"{run.place} cannot be resumed, because the result would change:\n  {listed}\n"
            "Undo that, or start a new run with another --workdir."
        )
