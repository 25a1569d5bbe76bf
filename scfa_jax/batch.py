"""The pytree that the model reads, and the axis legend of the whole project.

turns     the step's turns: whole conversations end to end, then padding
rows      rows of packed words or frames; the only axis that is split over devices
words     positions in a row of words
frames    10 ms frames, of a clip or of a row of clips
mels      mel bands
width     features of a turn inside the model
emotions  classes
"""

from typing import TYPE_CHECKING, Any, NamedTuple

from jaxtyping import Float, Int

if TYPE_CHECKING:  # NumPy's arrays while a batch is built, and JAX's in the model.
    Array = Any
else:
    from jaxtyping import Array

PAD = -1  # In every index array: no conversation, no turn, no label.
BLOCK = 16  # Frames that four 2x2 poolings turn into one. A clip starts on a multiple of this.
GAP = BLOCK // 2  # Empty frames after a clip: one cell at the last convolution's resolution.
VIEWS = 3  # Versions of a clip that Whisper hears for training. They lie where frames would.


class Turns(NamedTuple):
    conversation: Int[Array, " turns"]
    position: Int[Array, " turns"]
    speaker: Int[Array, " turns"]  # Only equality within a conversation means anything.
    label: Int[Array, " turns"]
    level: Float[Array, " turns"]  # Of the turn's clip, in decibels. Unused if it has none.


class Words(NamedTuple):
    ids: Int[Array, "rows words"]
    turn: Int[Array, "rows words"]  # Into which each word is pooled.
    passage: Int[Array, "rows words"]  # Words see only their own passage.
    order: Int[Array, "rows words"] | None = None  # If given, they see none of a higher order.


class Speech(NamedTuple):
    frames: Float[Array, "rows frames ..."]  # "mels 3"; or a view of a clip by Whisper's layers.
    turn: Int[Array, "rows frames"]


class Batch(NamedTuple):
    turns: Turns
    text: Words | None
    audio: Speech | None


def layout(*, whole: Any, by_rows: Any) -> Batch:
    """A tree prefix of a batch: which parts every device holds whole, and which are split."""
    return Batch(turns=whole, text=by_rows, audio=by_rows)
