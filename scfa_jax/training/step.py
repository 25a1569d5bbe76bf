"""One training step, the same under `jit` and `pmap`."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, Int

from scfa_jax.batch import PAD, Batch
from scfa_jax.model.scfa import SCFA
from scfa_jax.training.state import TrainState, Variables, make_optimizer


class Fixed(NamedTuple):
    """Arguments and not closures, so that every seed shares one compiled step."""

    seed: Int[Any, ""]
    class_weights: Float[Any, " emotions"]
    constants: Variables


class Loss(NamedTuple):
    total: Float[Array, ""]
    weight: Float[Any, ""]


def turn_weights(labels: Int[Array, "*turns"], class_weights: Float[Array, " emotions"]) -> Array:
    return jnp.where(labels == PAD, 0, class_weights[labels])


def cross_entropy(
    logits: Float[Array, "turns emotions"],
    labels: Int[Array, " turns"],
    class_weights: Float[Array, " emotions"],
    smoothing: float,
) -> Float[Array, ""]:
    """Eq. 19, summed over labelled turns."""
    targets = optax.smooth_labels(jax.nn.one_hot(labels, logits.shape[-1]), smoothing)
    losses = optax.softmax_cross_entropy(logits, targets)
    return (turn_weights(labels, class_weights) * losses).sum()


def train_step(
    model: SCFA, state: TrainState, fixed: Fixed, batches: Sequence[Batch]
) -> tuple[TrainState, Loss]:
    """One update, from the gradient over all the batches."""
    settings, params = model.settings.train, state.weights["params"]
    key = jax.random.fold_in(jax.random.key(fixed.seed), state.step)
    statistics = {name: values for name, values in state.weights.items() if name != "params"}
    weight = sum(turn_weights(batch.turns.label, fixed.class_weights).sum() for batch in batches)
    gradient = jax.grad(functools.partial(_objective, model, fixed, weight), has_aux=True)

    def add_part(sums: Any, part: Any) -> tuple[Any, Array]:
        gradients, (total, statistics) = gradient(params, sums[1], *part)
        return (optax.tree.add(sums[0], gradients), statistics), total

    if len(batches) == 1:
        gradients, (total, statistics) = gradient(params, statistics, batches[0], key)
    else:
        stacked = jax.tree.map(lambda *parts: jnp.stack(parts), *batches)
        start, keys = (
            (optax.tree.zeros_like(params), statistics),
            jax.random.split(key, len(batches)),
        )
        (gradients, statistics), total = jax.lax.scan(add_part, start, (stacked, keys))
    if model.axis_name is not None:
        # Every device has the whole step's loss, so each gradient was counted once per device.
        gradients = jax.lax.pmean(gradients, model.axis_name)
    updates, optimizer = make_optimizer(model).update(gradients, state.optimizer, params)
    weights = {"params": optax.apply_updates(params, updates), **statistics}
    # A young average forgets faster, or it would keep the random start for long.
    decay = jnp.minimum(settings.averaging, state.step / (state.step + 1 / settings.averaging_span))
    average: Any = optax.incremental_update(weights, state.average, 1 - decay)
    return TrainState(state.step + 1, weights, average, optimizer), Loss(total.sum(), weight)


def _objective(
    model: SCFA, fixed: Fixed, weight: Any, params: Any, statistics: Any, batch: Batch, key: Array
) -> tuple[Array, tuple[Array, Any]]:
    turn_key, row_key = jax.random.split(key)
    if model.axis_name is not None:
        row_key = jax.random.fold_in(row_key, jax.lax.axis_index(model.axis_name))
    logits, changed = model.apply(
        statistics | {"params": params, "constants": fixed.constants},
        batch,
        train=True,
        rngs={"dropout": turn_key, "rows": row_key},
        mutable=["batch_stats", "heads"],
    )
    labels, options = batch.turns.label, (fixed.class_weights, model.settings.train.label_smoothing)
    total, statistics = cross_entropy(logits, labels, *options), dict(changed)
    # Each further classifier has its own loss, over the turns that have its modality.
    auxiliary = [
        cross_entropy(head_logits, jnp.where(present, labels, PAD), *options)
        for heads in statistics.pop("heads", {}).values()
        for head_logits, present in heads
    ]
    return sum(auxiliary, total) / weight, (total, statistics)
