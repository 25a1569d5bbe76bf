"""What training changes, and the optimiser that changes it."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import optax
from flax import traverse_util
from jaxtyping import Array, Int

from scfa_jax.batch import Batch
from scfa_jax.model.scfa import SCFA

Variables = dict[str, Any]


class TrainState(NamedTuple):
    step: Int[Array, ""]
    weights: Variables  # Parameters and batch-norm statistics.
    average: Variables  # Their moving average: the model that is scored and kept.
    optimizer: optax.OptState


def make_optimizer(model: SCFA) -> optax.GradientTransformation:
    """AdamW with a constant rate after its warm-up, so a run may be given more epochs later."""
    settings = model.settings.train

    def rate(step: Any) -> Array:
        return settings.learning_rate * jnp.minimum((step + 1) / (settings.warmup_steps + 1), 1)

    def matrices(params: Any) -> Any:
        return traverse_util.path_aware_map(lambda path, _: "kernel" in str(path[-1]), params)

    def clip(gradients: Any, _: Any) -> Any:
        """Clips by global norm. Optax's own divides each value, which costs XLA another pass."""
        scale = jnp.minimum(settings.clip_norm / optax.tree.norm(gradients), 1)
        return optax.tree.scale(scale, gradients)

    def apply_rate_factors(updates: Any, _: Any) -> Any:
        return traverse_util.path_aware_map(lambda path, x: model.rate_factor(path) * x, updates)

    return optax.chain(
        optax.stateless(clip),
        optax.adamw(rate, weight_decay=settings.weight_decay, mask=matrices),
        optax.stateless(apply_rate_factors),
    )


def initial_state(model: SCFA, key: Array, initial: Variables, batch: Batch) -> TrainState:
    """Draws the weights that `initial` lacks. It holds the constants and any pretrained weights."""
    weights: Any
    drawn = ["params", "batch_stats"]
    _, weights = model.apply(initial, batch, rngs={"params": key}, mutable=drawn)
    optimizer = make_optimizer(model).init(weights["params"])
    return TrainState(jnp.zeros((), jnp.int32), weights, weights, optimizer)
