"""The step, compiled for the devices. The only file that uses `pmap`."""

import functools
from collections.abc import Callable, Sequence

import jax

from scfa_jax.batch import Batch, layout
from scfa_jax.devices import shardings
from scfa_jax.model.scfa import SCFA
from scfa_jax.training.state import TrainState
from scfa_jax.training.step import Fixed, Loss, train_step

AXIS = "rows"

CompiledStep = Callable[[TrainState, Fixed, Batch], tuple[TrainState, Loss]]


def compile_step(model: SCFA, devices: Sequence[jax.Device]) -> CompiledStep:
    """The step takes a batch made for that many devices, and consumes the state it is given."""
    mode = model.settings.train.parallel
    if mode == "jit" or (mode == "auto" and len(devices) == 1):
        whole, by_rows = shardings(devices)
        return jax.jit(
            functools.partial(train_step, model),
            in_shardings=(whole, whole, by_rows),
            out_shardings=whole,
            donate_argnums=0,
        )
    mapped = jax.pmap(
        functools.partial(train_step, model.clone(axis_name=AXIS)),
        AXIS,
        in_axes=(None, None, layout(whole=None, by_rows=0)),
        out_axes=None,
        devices=devices,
        donate_argnums=0,
    )

    def step(state: TrainState, fixed: Fixed, batch: Batch) -> tuple[TrainState, Loss]:
        text, audio = jax.tree.map(
            lambda rows: rows.reshape(len(devices), -1, *rows.shape[1:]), (batch.text, batch.audio)
        )
        return mapped(state, fixed, Batch(batch.turns, text, audio))

    return step
