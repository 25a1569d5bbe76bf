"""The model in training. If a batch has groups of conversations, each device classifies its own."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from scfa_jax.batch import PAD, Batch
from scfa_jax.model.scfa import SCFA
from scfa_jax.model.utterances import Utterances, sum_over_devices
from scfa_jax.training.state import Variables

# What the model sows for the loss. Each array has a row for each turn.
SOWN = ("heads", "penalties", "embeddings")


def forward(
    model: SCFA, variables: Variables, batch: Batch, key: Array
) -> tuple[Float[Array, "turns emotions"], Variables]:
    """The logits, and the collections that changed. They are the same on every device."""
    turn_key, row_key = jax.random.split(key)
    if model.axis_name is not None:
        row_key = jax.random.fold_in(row_key, jax.lax.axis_index(model.axis_name))
    options = {"train": True, "mutable": ["batch_stats", *SOWN]}
    rngs = {"dropout": turn_key, "rows": row_key}
    apply: Any = model.apply  # The type of its result depends on `mutable`.
    if batch.groups is None:
        return apply(variables, batch, rngs=rngs, **options)
    utterances, encoded = apply(variables, batch, rngs=rngs, method="encode_all", **options)

    def classify(slots: Array, key: Array) -> Any:
        turns = jax.tree.map(lambda x: jnp.where(slots == PAD, PAD, x[slots]), batch.turns)
        chosen = {
            name: Utterances(encoding[slots], original[slots], present[slots] & (slots != PAD))
            for name, (encoding, original, present) in utterances.items()
        }
        given = variables | encoded, chosen, turns
        logits, changed = apply(*given, rngs={"dropout": key}, method="classify", **options)
        sown = {name: changed.pop(name) for name in SOWN if name in changed}
        return (logits, sown), changed

    def by_turn(x: Array) -> Array:
        """Puts the slots' values back in the order of turns. PAD is out of range, so is dropped."""
        values, slots = jax.lax.collapse(x, 0, 2).astype(jnp.float32), groups.ravel()
        sums = jax.ops.segment_sum(values, slots, len(batch.turns.label))
        return sum_over_devices(sums, model.axis_name).astype(x.dtype)

    def mean_of_groups(x: Array) -> Array:
        return x.mean(0) if model.axis_name is None else jax.lax.pmean(x.mean(0), model.axis_name)

    groups, keys = batch.groups, jax.random.split(row_key, len(batch.groups))
    outputs, statistics = jax.vmap(classify)(groups, keys)
    logits, sown = jax.tree.map(by_turn, outputs)
    return logits, sown | jax.tree.map(mean_of_groups, statistics)
