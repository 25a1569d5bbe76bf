"""The step, compiled for the devices. The only file that uses `pmap`."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax

from scfa_jax.batch import Batch, batch_prefix
from scfa_jax.model.losses import LossFunction, cross_entropy
from scfa_jax.model.scfa import SCFA
from scfa_jax.runtime.devices import shardings
from scfa_jax.training.state import TrainState
from scfa_jax.training.step import Loss, StepConstants, train_step

AXIS = "rows"


def compile_step(
    model: SCFA, devices: Sequence[jax.Device], parts: int = 1, loss: LossFunction = cross_entropy
) -> Callable[[TrainState, StepConstants, list[Batch]], tuple[TrainState, Loss]]:
    """Compiles the step, which takes batches from `place` and consumes the state it is given."""
    if _uses_pmap(model, devices):
        return jax.pmap(
            functools.partial(train_step, model.clone(axis_name=AXIS), loss=loss),
            AXIS,
            in_axes=(None, None, [batch_prefix(turns=None, rows=0)] * parts),
            out_axes=None,
            devices=devices,
            donate_argnums=0,
        )
    whole, _ = shardings(devices)
    step = functools.partial(train_step, model, loss=loss)
    return jax.jit(step, out_shardings=whole, donate_argnums=0)


def place(model: SCFA, devices: Sequence[jax.Device], batch: Batch) -> Batch:
    """Prepares this process's part of a batch for the compiled step."""
    if not _uses_pmap(model, devices):
        return Batch(*map(_from_local, shardings(devices)[1], batch))
    local = len(_local(devices))
    split = jax.tree.map(lambda x: x.reshape(local, -1, *x.shape[1:]), (batch.rows, batch.groups))
    return Batch(batch.turns, *split)


def replicate(model: SCFA, devices: Sequence[jax.Device], tree: Any) -> Any:
    """Copies a tree to every device. `pmap` takes local arrays, and `jit` global ones."""
    if _uses_pmap(model, devices) or jax.process_count() == 1:
        return jax.device_put(tree, shardings(_local(devices))[0])
    return _from_local(shardings(devices)[0], tree)


def _uses_pmap(model: SCFA, devices: Sequence[jax.Device]) -> bool:
    mode = model.settings.train.parallel
    return mode == "pmap" or (mode == "auto" and len(devices) > 1)


def _local(devices: Sequence[jax.Device]) -> list[jax.Device]:
    return [device for device in devices if device.process_index == jax.process_index()]


def _from_local(sharding: Any, tree: Any) -> Any:
    return jax.tree.map(functools.partial(jax.make_array_from_process_local_data, sharding), tree)
