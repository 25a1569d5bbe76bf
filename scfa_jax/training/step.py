"""One training step, the same under `jit` and `pmap`."""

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

    seed: Int[Array, ""]
    class_weights: Float[Array, " emotions"]
    constants: Variables


class Loss(NamedTuple):
    total: Float[Array, ""]
    weight: Float[Array, ""]


def cross_entropy(
    logits: Float[Array, "turns emotions"],
    labels: Int[Array, " turns"],
    class_weights: Float[Array, " emotions"],
    smoothing: float,
) -> Loss:
    """Eq. 19, over labelled turns."""
    targets = optax.smooth_labels(jax.nn.one_hot(labels, logits.shape[-1]), smoothing)
    weights = jnp.where(labels == PAD, 0, class_weights[labels])
    return Loss((weights * optax.softmax_cross_entropy(logits, targets)).sum(), weights.sum())


def train_step(
    model: SCFA, state: TrainState, fixed: Fixed, batch: Batch
) -> tuple[TrainState, Loss]:
    settings, axis_name = model.settings.train, model.axis_name
    turn_key, row_key = jax.random.split(jax.random.fold_in(jax.random.key(fixed.seed), state.step))
    if axis_name is not None:
        row_key = jax.random.fold_in(row_key, jax.lax.axis_index(axis_name))

    def objective(params: Any) -> tuple[Array, tuple[Loss, Any]]:
        logits, changed = model.apply(
            state.weights | {"params": params, "constants": fixed.constants},
            batch,
            train=True,
            rngs={"dropout": turn_key, "rows": row_key},
            mutable=["batch_stats", "heads"],
        )
        labels, options = batch.turns.label, (fixed.class_weights, settings.label_smoothing)
        loss, statistics = cross_entropy(logits, labels, *options), dict(changed)
        own = [
            cross_entropy(verdict, jnp.where(present, labels, PAD), *options).total
            for verdict, present in statistics.pop("heads", {}).get("verdicts", ())
        ]
        return sum(own, loss.total) / loss.weight, (loss, statistics)

    params = state.weights["params"]
    gradients, (loss, statistics) = jax.grad(objective, has_aux=True)(params)
    if axis_name is not None:
        # Every device has the whole step's loss, so each gradient was counted once per device.
        gradients = jax.lax.pmean(gradients, axis_name)
    updates, optimizer = make_optimizer(model).update(gradients, state.optimizer, params)
    weights = {"params": optax.apply_updates(params, updates), **statistics}
    # A young average forgets faster, or it would keep the random start for long.
    decay = jnp.minimum(settings.averaging, state.step / (state.step + 1 / settings.averaging_span))
    average: Any = optax.incremental_update(weights, state.average, 1 - decay)
    return TrainState(state.step + 1, weights, average, optimizer), loss
