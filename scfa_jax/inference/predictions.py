"""What the model says of a turn, as an object and as a record of `predictions.jsonl`."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from scfa_jax.conversation import Conversation, turns_in
from scfa_jax.inference.scoring import Scores
from scfa_jax.metrics import log_softmax


class Attended(NamedTuple):
    turn: int
    weight: float  # Its share of the judged turn's attention.


@dataclasses.dataclass(frozen=True, slots=True)
class Prediction:
    conversation: str
    turn: int  # From 0, within its conversation.
    speaker: str
    text: str
    emotion: str
    confidence: float
    probabilities: dict[str, float]
    attended: tuple[Attended, ...]  # Earlier turns, the most attended first.
    label: str | None
    audio: str | None
    start: float | None
    end: float | None
    notes: tuple[str, ...]  # docs/predict.md lists them.
    channel: int | None = None
    clock: str | None = None  # Only where it is not a player's.
    id: str | None = None  # Only where the input gives one.

    def record(self) -> dict[str, Any]:
        """The fields as JSON values, leaving out those that are not known."""
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        values["attended"] = [each._asdict() for each in self.attended]
        values["notes"] = list(self.notes) or None
        return {name: value for name, value in values.items() if value is not None}


def make_predictions(
    conversations: Sequence[Conversation],
    scores: Scores,
    notes: Sequence[tuple[str, ...]],
    emotions: Sequence[str],
    temperature: float,
    first: int = 0,
) -> Iterator[Prediction]:
    """Yields a prediction for each turn. `first` is the number of a conversation's first turn."""
    turns = ((c.id, n, turn) for c in conversations for n, turn in enumerate(c.turns, first))
    rows = np.exp(log_softmax(scores.logits, temperature)).tolist()
    looks = zip(scores.back.tolist(), scores.attention.tolist(), strict=True)
    for (name, number, turn), row, look, noted in zip(turns, rows, looks, notes, strict=True):
        confidence = max(row)
        yield Prediction(
            conversation=name,
            turn=number,
            speaker=turn.speaker,
            text=turn.text,
            emotion=emotions[row.index(confidence)],  # Eq. 18
            confidence=confidence,
            probabilities=dict(zip(emotions, row, strict=True)),
            attended=tuple(
                Attended(number - back, weight)
                for back, weight in zip(*look, strict=True)
                if weight > 0
            ),
            label=turn.emotion,
            audio=str(turn.audio) if isinstance(turn.audio, Path) else None,
            start=turn.start,
            end=turn.end,
            notes=noted,
            channel=turn.channel,
            clock=None if turn.clock == "player" else turn.clock,
            id=turn.id or None,
        )


def with_rows(
    predictions: Iterable[Prediction], conversations: Sequence[Conversation]
) -> list[tuple[int, Prediction]]:
    """Pairs predictions, which are in the conversations' order, with their turns' input rows."""
    return list(zip((turn.row for turn in turns_in(conversations)), predictions, strict=True))


def in_input_order(by_row: Iterable[tuple[int, Prediction]]) -> list[Prediction]:
    """Sorts pairs of a turn's row and its prediction, as a file may interleave conversations."""
    return [prediction for _, prediction in sorted(by_row, key=lambda pair: pair[0])]
