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
    """The rate is constant after its warm-up, so a run may be given more epochs later."""
    settings = model.settings.train

    def rate(step: Any) -> Array:
        return settings.learning_rate * jnp.minimum((step + 1) / (settings.warmup_steps + 1), 1)

    def matrices(params: Any) -> Any:
        return traverse_util.path_aware_map(lambda path, _: "kernel" in str(path[-1]), params)

    def clip(gradients: Any, _: Any) -> Any:
        """Optax divides each value, which XLA does in a pass of its own."""
        factor = jnp.minimum(settings.clip_norm / optax.tree.norm(gradients), 1)
        return optax.tree.scale(factor, gradients)

    def slow_down(updates: Any, _: Any) -> Any:
        return traverse_util.path_aware_map(lambda path, x: rate_share(model, path) * x, updates)

    return optax.chain(
        optax.stateless(clip),
        optax.adamw(rate, weight_decay=settings.weight_decay, mask=matrices),
        optax.stateless(slow_down),
    )


def rate_share(model: SCFA, path: tuple[Any, ...]) -> float:
    """A parameter's rate over `train.learning_rate`: lower for pretrained layers, by depth."""
    if model.bert is None or path[:2] != ("text", "bert"):
        return 1.0
    text = model.settings.text
    height = int(path[2].removeprefix("layer_")) + 1
    rate = text.learning_rate * text.rate_decay ** (1 - height / model.bert.layers)
    return rate / model.settings.train.learning_rate


def initial_state(model: SCFA, key: Array, given: Variables, batch: Batch) -> TrainState:
    """`given` holds the constants and any trained weights. The rest are drawn."""
    weights: Any
    _, weights = model.apply(given, batch, rngs={"params": key}, mutable=["params", "batch_stats"])
    optimizer = make_optimizer(model).init(weights["params"])
    return TrainState(jnp.zeros((), jnp.int32), weights, weights, optimizer)
