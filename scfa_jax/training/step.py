"""One training step, the same under `jit` and `pmap`."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import traverse_util
from jaxtyping import Array, Float, Int

from scfa_jax.batch import PAD, Batch
from scfa_jax.errors import UserError
from scfa_jax.model.losses import LossFunction, cross_entropy
from scfa_jax.model.outputs import Outputs
from scfa_jax.model.scfa import SCFA
from scfa_jax.training.forward import forward
from scfa_jax.training.state import TrainState, Variables, make_optimizer


class StepConstants(NamedTuple):
    """What no step changes. They are arguments, so that every seed shares one compiled step."""

    seed: Int[Any, ""]
    class_weights: Float[Any, " emotions"]
    variables: Variables  # The model's `constants` collection.


class Loss(NamedTuple):
    total: Float[Array, ""]
    weight: Float[Any, ""]


def turn_weights(labels: Int[Array, "*turns"], class_weights: Float[Array, " emotions"]) -> Array:
    return jnp.where(labels == PAD, 0, class_weights[labels])


def train_step(
    model: SCFA,
    state: TrainState,
    constants: StepConstants,
    batches: Sequence[Batch],
    loss: LossFunction = cross_entropy,
) -> tuple[TrainState, Loss]:
    """One update, from the gradient over all the batches."""
    settings, params = model.settings.train, state.weights["params"]
    key = jax.random.fold_in(jax.random.key(constants.seed), state.step)
    statistics = {name: values for name, values in state.weights.items() if name != "params"}
    weight = sum(
        turn_weights(batch.turns.label, constants.class_weights).sum() for batch in batches
    )
    gradient = jax.grad(functools.partial(_objective, model, loss, constants, weight), has_aux=True)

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
    model: SCFA,
    loss: LossFunction,
    constants: StepConstants,
    weight: Any,
    params: Any,
    statistics: Any,
    batch: Batch,
    key: Array,
) -> tuple[Array, tuple[Array, Any]]:
    """This batch's share of the step's loss; and the main loss's sum and the new statistics."""
    variables = statistics | {"params": params, "constants": constants.variables}
    logits, changed = forward(model, variables, batch, key)
    statistics, labels = dict(changed), batch.turns.label
    (embeddings,) = statistics.pop("embeddings")["turns"]

    def summed(loss: LossFunction, logits: Array, labels: Array) -> Array:
        losses = loss(Outputs(logits, embeddings), labels, model.settings)
        if losses.shape != labels.shape:
            raise UserError(f"train.loss must give each turn a loss, not the shape {losses.shape}.")
        return weighted_sum(losses, labels)

    def weighted_sum(losses: Array, labels: Array) -> Array:
        weights = turn_weights(labels, constants.class_weights)
        return jnp.where(labels == PAD, 0, weights * losses).sum()

    total = summed(loss, logits, labels)
    # Each further classifier has its own cross-entropy, over the turns that have its modality.
    auxiliary = [
        summed(cross_entropy, head_logits, jnp.where(present, labels, PAD))
        for heads in traverse_util.flatten_dict(statistics.pop("heads", {})).values()
        for head_logits, present in heads
    ]
    penalties = jax.tree.leaves(statistics.pop("penalties", {}))
    auxiliary += (weighted_sum(each, labels) for each in penalties)
    return sum(auxiliary, total) / weight, (total, statistics)
