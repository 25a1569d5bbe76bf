"""`scfa --dry_run`: what a run would cost. It extracts no features and writes no run."""

import functools
from typing import Any

import jax
import numpy as np

from scfa_jax.batch import PAD
from scfa_jax.data.batching import Shard, training_batches
from scfa_jax.data.clip_features import SoundFeatures
from scfa_jax.data.dataset import Dataset
from scfa_jax.data.plan import plan_steps
from scfa_jax.experiments.prepare import prepare
from scfa_jax.parts import Parts
from scfa_jax.run.checkpoints import KEPT
from scfa_jax.runtime import hosts
from scfa_jax.runtime.precision import compute_dtype
from scfa_jax.settings import Settings
from scfa_jax.training.parallel import compile_step, place
from scfa_jax.training.state import initial_state
from scfa_jax.training.step import StepConstants


def dry_run(settings: Settings) -> dict[str, Any]:
    datasets, spec, weights, capacity = prepare(parts := Parts(settings), estimate=True)
    training, devices = datasets["train"], hosts.all_devices()
    plan = plan_steps(training, capacity, np.random.default_rng([settings.seed, 1]))
    model = parts.model(len(spec.emotions)).clone(dtype=compute_dtype(settings.train.precision))
    (batches,) = training_batches(training, plan[: capacity.parts], capacity, Shard.of(devices))
    initial = weights | {"constants": spec.constants}
    start = functools.partial(initial_state, model)
    state = jax.eval_shape(start, jax.random.key(0), initial, batches[0])
    constants = StepConstants(np.int32(0), np.ones(model.emotions, np.float32), spec.constants)
    step: Any = compile_step(model, devices, capacity.parts, parts.loss())
    placed = [place(model, devices, batch) for batch in batches]
    compiled = step.lower(state, constants, placed).compile()
    memory = compiled.memory_analysis()
    planned = memory.argument_size_in_bytes + memory.temp_size_in_bytes
    planned += memory.output_size_in_bytes - memory.alias_size_in_bytes
    # A new checkpoint is whole before an old one is deleted.
    run = (KEPT + 1) * (_bytes(state) + _bytes(state.average)) + _bytes(spec.constants)
    return {
        "splits": {name: _counts(dataset, spec.emotions) for name, dataset in datasets.items()},
        "steps_per_epoch": -(-len(plan) // capacity.parts),
        "parameters": sum(leaf.size for leaf in jax.tree.leaves(state.weights["params"])),
        "devices": f"{len(devices)} {devices[0].device_kind}",
        "operations_per_device": int(compiled.cost_analysis()["flops"]),
        "gigabytes": {
            "memory_per_device": round(planned / 1e9, 3),
            "disk_for_features": round(_bytes(_frames(datasets)) / 1e9, 3),
            "disk_for_run": round(run / 1e9, 3),
        },
    }


def _counts(dataset: Dataset, emotions: list[str]) -> dict[str, Any]:
    labels = np.bincount(dataset.labels[dataset.labels != PAD], minlength=len(emotions))
    return {
        "conversations": len(dataset.conversations),
        "turns": len(dataset.turns),
        "emotions": dict(zip(emotions, labels.tolist(), strict=True)),
    }


def _frames(datasets: dict[str, Dataset]) -> list[np.ndarray]:
    """The frames that the feature cache would hold. All splits share one estimate."""
    sounds = (f for f in datasets["train"].features.values() if isinstance(f, SoundFeatures))
    return [clip.frames for each in sounds for clip in each.found.values()]


def _bytes(tree: Any) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))
