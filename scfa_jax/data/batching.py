"""Builds the batches of planned training steps."""

import collections
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import jax
import numpy as np

from scfa_jax.batch import PAD, Batch
from scfa_jax.conversation import turn_ranges
from scfa_jax.data.budgets import make_budget
from scfa_jax.data.dataset import Dataset, levels_of
from scfa_jax.data.padding import pad_rows, pad_turns
from scfa_jax.data.plan import Capacity, Step
from scfa_jax.data.windows import Window, is_scored, seen_turns

PREFETCH = 3
BUILDERS = 2  # One thread copies its batch to the device while the other builds the next.


class Shard(NamedTuple):
    """How many devices a batch is made for, and those whose rows this process builds."""

    devices: int = 1
    own: range = range(1)

    @classmethod
    def of(cls, devices: Sequence[jax.Device]) -> "Shard":
        own = [i for i, device in enumerate(devices) if device in jax.local_devices()]
        return cls(len(devices), range(own[0], own[-1] + 1))


ONE_DEVICE = Shard()


def training_batches(
    dataset: Dataset,
    steps: Sequence[Step],
    capacity: Capacity,
    shard: Shard,
    place: Callable[[Batch], Batch] = lambda batch: batch,
) -> Iterator[list[Batch]]:
    """Yields the batches for each update of the weights, built and placed a little ahead."""

    def make(group: Sequence[Step]) -> list[Batch]:
        budgets = {
            name: budget.tightened([dataset.room_of(name, step) for step in group], shard.devices)
            for name, budget in capacity.budgets.items()
        }
        grouping = capacity.grouping and capacity.grouping.enlarged(list(map(_lengths, group)))
        fitted = capacity._replace(budgets=budgets, grouping=grouping)
        made = [make_batch(dataset, step, fitted, shard) for step in group]
        # An epoch's last update may lack parts. Batches without labels stand in for them.
        unlabelled = made[0].turns._replace(label=np.full_like(made[0].turns.label, PAD))
        made += [made[0]._replace(turns=unlabelled)] * (capacity.parts - len(made))
        return list(map(place, made))

    with ThreadPoolExecutor(BUILDERS) as pool:
        ready: collections.deque[Future[list[Batch]]] = collections.deque()
        for start in range(0, len(steps), capacity.parts):
            ready.append(pool.submit(make, steps[start : start + capacity.parts]))
            if len(ready) > PREFETCH:
                yield ready.popleft().result()
        yield from (future.result() for future in ready)


def make_batch(
    dataset: Dataset, step: Step, capacity: Capacity, shard: Shard = ONE_DEVICE
) -> Batch:
    """This process's part of a step's batch: all the turns, and its devices' rows and groups."""
    rows = {}
    for name, features in dataset.features.items():
        segments = features.joined_segments(window.seen for window in step)
        room = features.row_format.room(segments)
        places, (each, length) = capacity.budgets[name].place(room, shard.devices)
        places[:, 0] -= each * shard.own.start
        shape = each * len(shard.own), length
        rows[name] = pad_rows(segments, places, shape, features.row_format)
    index, lengths = seen_turns(step), _lengths(step)
    labels = np.where(is_scored(step), dataset.labels[index], PAD)
    levels = levels_of(dataset.features, index)
    turns = pad_turns(lengths.tolist(), dataset.speakers[index], labels, levels, capacity.turns)
    if not capacity.grouping:
        return Batch(turns, rows)
    by_device = np.split(capacity.grouping.place(lengths), shard.devices)
    return Batch(turns, rows, np.concatenate(by_device[shard.own.start : shard.own.stop]))


def _lengths(step: Step) -> np.ndarray:
    return np.array([len(window.seen) for window in step])


def whole_batch(dataset: Dataset) -> Batch:
    """All of a dataset's conversations in one batch, with no turn of padding."""
    ranges, budgets = turn_ranges(dataset.conversations), {}
    for name, features in dataset.features.items():
        room = features.row_format.room(features.joined_segments(ranges))
        budgets[name] = make_budget(0, [room], features.row_format)
    step = [Window(each, each) for each in ranges]
    return make_batch(dataset, step, Capacity(len(dataset.turns), budgets))
