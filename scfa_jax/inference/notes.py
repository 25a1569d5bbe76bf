"""The notes on a prediction: what of its turn the model did not get, or got mended."""

from collections.abc import Mapping

from scfa_jax.conversation import Turn
from scfa_jax.data.features import Features, Notes
from scfa_jax.encoders.base import Encoder

ABSENT = {"audio": "no_audio", "text": "no_words"}


def turn_notes(
    turn: Turn, index: int, encoders: Mapping[str, Encoder], features: Mapping[str, Features]
) -> Notes:
    """The notes on the turn at `index` of the features, whose segments must have been read."""
    notes = ["no_audio"] if turn.audio is not None and "audio" not in encoders else []
    for name in filter(encoders.__contains__, ABSENT):
        found = features[name].notes(index) if encoders[name].can_read(turn) else None
        notes += [ABSENT[name]] if found is None else found
    return (*notes, *turn.notes)
