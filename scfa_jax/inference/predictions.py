"""Predictions as the records of `predictions.jsonl`."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from scfa_jax.conversation import Conversation


def prediction_records(
    conversations: Sequence[Conversation],
    log_probabilities: Float[np.ndarray, "turns emotions"],
    emotions: Sequence[str],
) -> Iterator[dict[str, Any]]:
    """In the order of the input."""
    turns = ((c.id, number, turn) for c in conversations for number, turn in enumerate(c.turns))
    pairs = sorted(zip(turns, log_probabilities, strict=True), key=lambda pair: pair[0][2].row)
    for (conversation, number, turn), row in pairs:
        probabilities = dict(zip(emotions, np.exp(row.astype(float)).tolist(), strict=True))
        emotion = emotions[row.argmax()]  # Eq. 18
        known = {
            "label": turn.emotion,
            "audio": turn.audio and str(turn.audio),
            "start": turn.start,
            "end": turn.end,
        }
        yield {
            "conversation": conversation,
            "turn": number,
            "speaker": turn.speaker,
            "text": turn.text,
            "emotion": emotion,
            "confidence": probabilities[emotion],
            "probabilities": probabilities,
        } | {name: value for name, value in known.items() if value is not None}
