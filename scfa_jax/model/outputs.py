"""What the model gives a loss for a step's turns."""

from typing import NamedTuple

from jaxtyping import Array, Float


class Outputs(NamedTuple):
    logits: Float[Array, "turns emotions"]
    embeddings: Float[Array, "turns features"]  # The classifier's input.
