"""The step, compiled for the devices. The only file that uses `pmap`."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax

from scfa_jax.batch import Batch, layout
from scfa_jax.devices import shardings
from scfa_jax.model.scfa import SCFA
from scfa_jax.training.state import TrainState
from scfa_jax.training.step import Fixed, Loss, train_step

AXIS = "rows"


def compile_step(
    model: SCFA, devices: Sequence[jax.Device], parts: int = 1
) -> Callable[..., tuple[TrainState, Loss]]:
    """The step takes this process's share of its batches, and consumes the state it is given."""
    if _uses_pmap(model, devices):
        local = len(_local(devices))
        compiled = jax.pmap(
            functools.partial(train_step, model.clone(axis_name=AXIS)),
            AXIS,
            in_axes=(None, None, [layout(whole=None, by_rows=0)] * parts),
            out_axes=None,
            devices=devices,
            donate_argnums=0,
        )

        def place(batch: Batch) -> Batch:
            split = jax.tree.map(lambda rows: rows.reshape(local, -1, *rows.shape[1:]), batch[1:])
            return Batch(batch.turns, *split)
    else:
        whole, by_rows = shardings(devices)
        compiled = jax.jit(
            functools.partial(train_step, model), out_shardings=whole, donate_argnums=0
        )

        def place(batch: Batch) -> Batch:
            return Batch(*map(_from_local, by_rows, batch))

    def step(state: TrainState, fixed: Fixed, batches: Sequence[Batch]) -> tuple[TrainState, Loss]:
        return compiled(state, fixed, list(map(place, batches)))

    return step


def replicate(model: SCFA, devices: Sequence[jax.Device], tree: Any) -> Any:
    """Where the step wants it: `pmap` takes each process's own arrays, and `jit` global ones."""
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
