"""Builds a run's trained model from its folder."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from scfa_jax.errors import UserError
from scfa_jax.inference.ensemble import Member
from scfa_jax.inference.parameters import check_parameters
from scfa_jax.inference.scoring import Scorer
from scfa_jax.parts import Parts
from scfa_jax.run.checkpoints import Best
from scfa_jax.run.folder import CODE, Run
from scfa_jax.run.locations import open_run
from scfa_jax.spec import ModelSpec


class Loaded(NamedTuple):
    parts: Parts
    spec: ModelSpec
    best: Best


def load_members(places: Sequence[str | os.PathLike[str]], code: str) -> list[Member]:
    """Each run's best model. They must tell the same emotions apart."""
    members: list[Member] = []
    for place in places:
        parts, spec, best = load_model(open_run(place), code)
        if members and spec.emotions != (first := members[0].scorer.emotions):
            raise UserError(
                f"{places[0]} and {place} cannot form an ensemble: one has the emotions "
                f"{', '.join(first)}, and the other {', '.join(spec.emotions)}."
            )
        members.append(Member(Scorer(parts, spec, best.weights), best.temperature))
    if not members:
        raise UserError("The list of runs to load is empty.")
    return members


def needed_code(spec: ModelSpec) -> dict[str, str]:
    """Checksums of the user's own definitions that prediction needs, by setting."""
    return {key: checksum for key, checksum in spec.code.items() if key != "train.loss"}


def load_model(run: Run, code: str) -> Loaded:
    """Reads and checks the best epoch's model. Only a file given as `code` is ever run."""
    settings, spec = run.read_settings(), run.read_spec()
    needed, copy = needed_code(spec), "Ask its author for the file, and read it first."
    if (run.folder / CODE).exists():
        copy = f"The run keeps a copy of it as {run.place}/{CODE}; pass that only if you trust it."
    if needed and not code:
        raise UserError(
            f"{run.place} was trained with its author's own code for {' and '.join(needed)}. "
            f"Name that Python file with --code=FILE, or in Python with code=FILE. {copy}"
        )
    # The machine that scores may have no right to the training machines' bucket of features.
    parts = Parts(settings.model_copy(update={"code": code}).updated("data", prepared=""))
    if changed := [key for key in needed if parts.code.checksums.get(key) != needed[key]]:
        raise UserError(
            f"The code for {changed[0]} in {code} is not what {run.place} was trained with. "
            f"Give the file as it was. {copy}"
        )
    best = run.read_model()
    for name, encoder in parts.encoders.items():
        if name not in spec.encoders:
            raise UserError(f"{run.place} was trained without {name}. Restore its config.json.")
        encoder.load(spec.encoders[name], run.inputs)
    check_parameters(parts.model(len(spec.emotions)), best.weights["params"], run.place)
    return Loaded(parts, spec, best)
