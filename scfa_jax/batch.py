"""The pytree that the model reads, and the axis legend of the whole project.

turns      the step's turns: whole conversations end to end, then padding
groups     sets of whole conversations, which are read side by side; split over devices
slots      places in a group, each of which holds a turn
rows       rows of packed segments; split over devices
positions  places in a row, each of which holds a word, a token, a frame or a vector
words      positions that hold words or tokens
frames     positions that hold 10 ms frames
mels       mel bands
width      features of a turn inside the model
emotions   classes
"""

from typing import TYPE_CHECKING, Any, NamedTuple

from jaxtyping import Float, Int, Shaped

if TYPE_CHECKING:  # NumPy's arrays while a batch is built, and JAX's in the model.
    Array = Any
else:
    from jaxtyping import Array

PAD = -1  # In every index array: no conversation, no turn, no label.


class Turns(NamedTuple):
    conversation: Int[Array, " turns"]
    position: Int[Array, " turns"]
    speaker: Int[Array, " turns"]  # Only equality within a conversation means anything.
    label: Int[Array, " turns"]
    level: Float[Array, " turns"]  # Of the turn's clip, in decibels. Unused if it has none.


class Rows(NamedTuple):
    """One modality's input. A row holds several segments end to end, and then padding."""

    values: Shaped[Array, "rows positions ..."]
    turn: Int[Array, "rows positions"]  # The turn that each position is pooled into.
    segment: Int[Array, "rows positions"]  # A position should see only its own segment.
    order: Int[Array, "rows positions"] | None = None  # If given, it sees none of a higher order.


class Batch(NamedTuple):
    turns: Turns
    rows: dict[str, Rows]  # By modality.
    groups: Int[Array, "groups slots"] | None = None  # Turns by number. None: all are one group.


def batch_prefix(*, turns: Any, rows: Any) -> Batch:
    """A tree prefix of a batch, such as its shardings or its axes under `pmap`."""
    return Batch(turns, rows, groups=rows)
