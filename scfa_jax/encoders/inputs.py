"""Checks that turns have what a model needs. A missing column would silently give chance."""

import logging
from collections.abc import Mapping, Sequence

from scfa_jax.conversation import MODALITIES, Turn
from scfa_jax.encoders.base import Encoder
from scfa_jax.errors import UserError

log = logging.getLogger(__name__)


def check_inputs(
    name: str, turns: Sequence[Turn], encoders: Mapping[str, Encoder], *, need_all: bool = False
) -> None:
    """Warns if the turns lack one modality, and refuses them if they lack all of the model's."""
    lacking = [each for each in encoders.values() if not any(map(each.has_input, turns))]
    for encoder in lacking:
        (other,) = set(MODALITIES) - {encoder.modality}
        fault = f"No turn of {name} has {encoder.input_name} (it starts at {turns[0].origin})"
        if need_all or len(lacking) == len(encoders):
            raise UserError(
                f"{fault}. Give the turns {encoder.input_name}, or train the {other}_only variant."
                + encoder.input_advice
            )
        log.warning("%s; it is judged by its %s alone.%s", fault, other, encoder.input_advice)
