"""Chooses the windows of each training step, in a way that does not depend on the devices."""

import collections
import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from scfa_jax.batch import PAD
from scfa_jax.data.budgets import Budget, make_budget
from scfa_jax.data.dataset import Dataset
from scfa_jax.data.groups import Grouping, choose_grouping
from scfa_jax.data.packing import round_up
from scfa_jax.data.windows import Window
from scfa_jax.settings import Settings

LOOKAHEAD = 64  # Windows that are tried for the last free room in a step.
FEW = 4  # With fewer windows in a step, taking them as they come leaves large gaps.

Step = Sequence[Window]


class Capacity(NamedTuple):
    """What a step can hold. All steps are padded to it, so the model compiles once."""

    turns: int
    budgets: dict[str, Budget]  # By modality.
    parts: int = 1  # So many steps make one update of the weights.
    grouping: Grouping | None = None  # It depends on the devices, so the plan ignores it.


def training_capacity(
    dataset: Dataset,
    settings: Settings,
    devices: int = 1,
    *,
    recurrent: bool = False,
    share: float = 1.0,
) -> Capacity:
    """Room for a step's number of typical turns, and for the largest window.

    `share` is how much of the dataset will be trained on.
    """
    train, sizes = settings.train, _sizes(dataset)
    step_turns = min(train.batch_turns, share * len(dataset.turns) / train.min_steps)
    # Each part must be able to hold the longest window.
    parts = max(min(train.accumulate, int(step_turns / sizes[:, 0].max())), 1)
    wanted = max(step_turns / parts, sizes[:, 0].max())
    turns, *typical = wanted * sizes.sum(0) / sizes[:, 0].sum()
    formats = {name: each.row_format for name, each in dataset.features.items()}
    costliest = max(formats, key=lambda name: formats[name].spare_room)
    spare_turns, spare_positions = formats[costliest].spare_room
    budgets = {
        name: make_budget(
            positions * (1 if name == costliest else spare_positions),
            list(dataset.room[name].values()),
            formats[name],
        )
        for name, positions in zip(formats, typical, strict=True)
    }
    turns = round_up(turns * spare_turns, 8)
    grouping = choose_grouping(turns, sizes[:, 0], devices, recurrent=recurrent)
    return Capacity(turns, budgets, parts, grouping)


def plan_steps(dataset: Dataset, capacity: Capacity, shuffle: np.random.Generator) -> list[Step]:
    """Shuffles the windows that have a label, and fills steps with them up to the capacity."""
    windows, budgets = dataset.training_windows, capacity.budgets.items()
    labelled = [(dataset.labels[window.scored] != PAD).any() for window in windows]
    order = shuffle.permutation(np.flatnonzero(labelled))
    sizes = _sizes(dataset).tolist()
    whole = [capacity.turns, *(budget.positions for _, budget in budgets)]
    shares = np.divide(sizes, whole).max(1)
    are_large = shares.mean() > 1 / FEW

    def fill(offered: Iterable[int]) -> list[int]:
        room, taken = whole, list[int]()
        for tried, i in enumerate(offered):
            if tried - len(taken) == LOOKAHEAD:
                break
            left = [free - size for free, size in zip(room, sizes[i], strict=True)]
            if min(left) >= 0:
                step = [windows[each] for each in (*taken, i)]
                if all(budget.holds(dataset.room_of(name, step)) for name, budget in budgets):
                    room, taken = left, [*taken, i]
        return taken

    def largest_after_first() -> list[int]:
        first, *others = itertools.islice(waiting, LOOKAHEAD)
        return [first, *sorted(others, key=lambda i: -shares[i])]

    waiting, steps = collections.deque(order.tolist()), list[Step]()
    while waiting:
        if not (taken := fill(largest_after_first() if are_large else waiting)):
            raise ValueError(f"{capacity} is too small for one of this dataset's windows")
        steps.append([windows[i] for i in taken])
        for i in taken:
            waiting.remove(i)
    return steps


def _sizes(dataset: Dataset) -> np.ndarray:
    """For each training window, its turns and then its positions in each modality."""
    return np.array(
        [
            (len(window.seen), *(room[window].sum() for room in dataset.room.values()))
            for window in dataset.training_windows
        ]
    )
