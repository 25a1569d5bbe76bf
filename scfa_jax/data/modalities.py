"""Whether turns have what a model needs. A missing column would give chance, and no sign of why."""

import logging
from collections.abc import Sequence

from scfa_jax.conversation import Turn
from scfa_jax.errors import UserError
from scfa_jax.settings import Settings

log = logging.getLogger(__name__)


def check_modalities(
    name: str, turns: Sequence[Turn], settings: Settings, *, need_all: bool = False
) -> None:
    found = {}
    if settings.text.enabled:
        found["text"] = any(turn.text.strip() for turn in turns)
    if settings.audio.enabled:
        found["audio"] = any(turn.audio is not None for turn in turns)
    for modality, other in (("text", "audio"), ("audio", "text")):
        if found.get(modality, True):
            continue
        fault = f"No turn of {name} has {modality} (it starts at {turns[0].origin})"
        if need_all or not found.get(other):
            raise UserError(
                f"{fault}. Give the turns {modality}, or train the {other}_only variant."
            )
        log.warning("%s; it is judged by its %s alone", fault, other)
