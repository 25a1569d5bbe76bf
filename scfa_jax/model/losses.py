"""The training loss, eq. 19."""

from collections.abc import Callable

import jax
import optax
from jaxtyping import Array, Float, Int

from scfa_jax.model.outputs import Outputs
from scfa_jax.settings import Settings

# From the outputs and the labels to each turn's loss. Training then applies the class weights,
# and leaves out the turns whose label is PAD.
LossFunction = Callable[[Outputs, Array, Settings], Array]


def cross_entropy(
    outputs: Outputs, labels: Int[Array, " turns"], settings: Settings
) -> Float[Array, " turns"]:
    targets = jax.nn.one_hot(labels, outputs.logits.shape[-1])
    targets = optax.smooth_labels(targets, settings.train.label_smoothing)
    return optax.softmax_cross_entropy(outputs.logits, targets)


LOSSES = {"cross_entropy": cross_entropy}
