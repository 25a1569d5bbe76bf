"""What training changes, and the optimiser that changes it."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Int

from scfa_jax.batch import Batch
from scfa_jax.model.scfa import SCFA
from scfa_jax.settings import TrainSettings

Variables = dict[str, Any]


class TrainState(NamedTuple):
    step: Int[Array, ""]
    weights: Variables  # Parameters and batch-norm statistics.
    average: Variables  # Their moving average: the model that is scored and kept.
    optimizer: optax.OptState


def make_optimizer(settings: TrainSettings) -> optax.GradientTransformation:
    """The rate is constant after its warm-up, so a run may be given more epochs later."""

    def rate(step: Any) -> Array:
        return settings.learning_rate * jnp.minimum((step + 1) / (settings.warmup_steps + 1), 1)

    def matrices(params: Any) -> Any:
        return jax.tree_util.tree_map_with_path(lambda path, _: "kernel" in path[-1].key, params)

    return optax.chain(
        optax.clip_by_global_norm(settings.clip_norm),
        optax.adamw(rate, weight_decay=settings.weight_decay, mask=matrices),
    )


def initial_state(model: SCFA, key: Array, constants: Variables, batch: Batch) -> TrainState:
    weights: Any
    _, weights = model.apply(
        {"constants": constants}, batch, rngs={"params": key}, mutable=["params", "batch_stats"]
    )
    optimizer = make_optimizer(model.settings.train).init(weights["params"])
    return TrainState(jnp.zeros((), jnp.int32), weights, weights, optimizer)
