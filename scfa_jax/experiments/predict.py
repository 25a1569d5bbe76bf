"""`scfa predict`: any number of conversations, a few thousand turns at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from scfa_jax.conversation import Conversation
from scfa_jax.errors import UserError
from scfa_jax.inference.predictions import Prediction, in_input_order, with_rows
from scfa_jax.inference.recognizer import Files, Recognizer

TURNS_AT_A_TIME = 4096


def predict_files(
    recognizer: Recognizer, files: Files, on_fault: Callable[[UserError], None]
) -> Iterator[Prediction]:
    """The predictions in input order. A bad file or conversation goes to `on_fault` instead."""
    for batch in _batches(_usable(files, on_fault)):
        yield from in_input_order(_predict(recognizer, batch, on_fault))


def _usable(files: Files, on_fault: Callable[[UserError], None]) -> Iterator[Conversation]:
    for _, conversations in files:
        if isinstance(conversations, UserError):
            on_fault(conversations)
        else:
            yield from conversations


def _batches(conversations: Iterable[Conversation]) -> Iterator[list[Conversation]]:
    """A batch ends only where no later row belongs before it, as conversations may interleave."""
    batch, turns, last_row = list[Conversation](), 0, -1
    for conversation in conversations:
        rows = [turn.row for turn in conversation.turns]
        if turns >= TURNS_AT_A_TIME and min(rows) > last_row:
            yield batch
            batch, turns = [], 0
        batch.append(conversation)
        turns, last_row = turns + len(rows), max(last_row, *rows)
    if batch:
        yield batch


def _predict(
    recognizer: Recognizer, batch: Sequence[Conversation], on_fault: Callable[[UserError], None]
) -> list[tuple[int, Prediction]]:
    """Each turn's row and prediction. After a fault, each conversation is tried by itself."""
    try:
        return with_rows(recognizer.predict_conversations(batch), batch)
    except UserError as fault:
        if len(batch) == 1:
            on_fault(fault)
            return []
    return [pair for each in batch for pair in _predict(recognizer, [each], on_fault)]
