"""Which conversations go into which training step, whatever the devices."""

import collections
import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from scfa_jax.batch import PAD
from scfa_jax.data.dataset import Dataset
from scfa_jax.data.packing import fill_rows, round_up
from scfa_jax.settings import Settings
from scfa_jax.windows import Window

LOOKAHEAD = 64  # Windows that are tried for the last free room in a step.
FEW = 4  # With fewer windows in a step, taking them as they come leaves large gaps.

Step = Sequence[Window]


class Capacity(NamedTuple):
    """What a step can hold. All steps are padded to it, so the model compiles once."""

    turns: int = 0
    word_rows: int = 0
    row_words: int = 0
    frames: int = 0
    clip_frames: int = 0


def step_parts(dataset: Dataset, settings: Settings) -> int:
    """A part holds at least the longest window, so more parts than these would enlarge the step."""
    longest = max(len(window.seen) for window in dataset.windows)
    return max(min(settings.train.accumulate, int(_step_turns(dataset, settings) / longest)), 1)


def _step_turns(dataset: Dataset, settings: Settings) -> float:
    return min(settings.train.batch_turns, len(dataset.turns) / settings.train.min_steps)


def training_capacity(dataset: Dataset, settings: Settings) -> Capacity:
    sizes = _sizes(dataset)
    turns = _step_turns(dataset, settings) / step_parts(dataset, settings)
    typical = max(turns, sizes[:, 0].max()) * sizes.sum(0) / sizes[:, 0].sum()
    # The cheaper axes get spare room, so that the costliest one fills up.
    if dataset.reader and settings.model.pretrained:
        turns, words, frames = typical * (1.5, 1, 1.5)
    else:
        turns, words, frames = typical * ((1.2, 1.05, 1) if dataset.ears else (1.1, 1, 1))
    # Short rows are quick, but a row must hold several passages to fill well.
    lengths = passage_lengths(dataset, dataset.windows)
    row_words = round_up(max(lengths.max(initial=1), 6 * lengths.sum() / max(len(lengths), 1)), 16)
    row_words = int(min(row_words, dataset.reader.max_words if dataset.reader else 1))
    capacity = Capacity(round_up(turns, 8), round_up(words / row_words, 1), row_words, int(frames))
    return enlarge(capacity, dataset)


def enlarge(capacity: Capacity, dataset: Dataset) -> Capacity:
    """The capacity, grown where it would not hold the dataset's largest window."""
    turns, _, frames = _sizes(dataset).max(0)
    longest = int(passage_lengths(dataset, dataset.windows).max(initial=1))
    row_words = max(capacity.row_words, longest)
    multiple = dataset.ears.format.multiple if dataset.ears else 1
    rows = round_up(capacity.word_rows * capacity.row_words / row_words, 1)
    return Capacity(
        turns=max(capacity.turns, round_up(turns, 8)),
        word_rows=max(
            1, rows, *(_word_rows(dataset, [each], row_words) for each in dataset.windows)
        ),
        row_words=row_words,
        frames=round_up(max(capacity.frames, frames, 1), multiple),
        clip_frames=max(capacity.clip_frames, int(dataset.frame_room().max())),
    )


def plan_steps(dataset: Dataset, capacity: Capacity, shuffle: np.random.Generator) -> list[Step]:
    """Fills steps to the capacity, with the windows that have a label."""
    labelled = [(dataset.labels[window.judged] != PAD).any() for window in dataset.windows]
    order = shuffle.permutation(np.flatnonzero(labelled))
    sizes = _sizes(dataset).tolist()
    whole = [capacity.turns, capacity.word_rows * capacity.row_words, capacity.frames]
    shares = np.divide(sizes, whole).max(1)
    are_large = shares.mean() > 1 / FEW

    def fill(offered: Iterable[int]) -> list[int]:
        room, taken = whole, list[int]()
        for tried, i in enumerate(offered):
            if tried - len(taken) == LOOKAHEAD:
                break
            left = [free - size for free, size in zip(room, sizes[i], strict=True)]
            if min(left) >= 0:
                step = [dataset.windows[each] for each in (*taken, i)]
                if _word_rows(dataset, step, capacity.row_words) <= capacity.word_rows:
                    room, taken = left, [*taken, i]
        return taken

    def largest_after_first() -> list[int]:
        first, *others = itertools.islice(waiting, LOOKAHEAD)
        return [first, *sorted(others, key=lambda i: -shares[i])]

    waiting, steps = collections.deque(order.tolist()), list[Step]()
    while waiting:
        if not (taken := fill(largest_after_first() if are_large else waiting)):
            raise ValueError(f"{capacity} is too small for this dataset; enlarge it first")
        steps.append([dataset.windows[i] for i in taken])
        for i in taken:
            waiting.remove(i)
    return steps


def turns_of(step: Step) -> np.ndarray:
    return np.array([turn for window in step for turn in window.seen], int)


def judged_of(step: Step) -> np.ndarray:
    return np.array([turn in window.judged for window in step for turn in window.seen])


def passage_lengths(dataset: Dataset, step: Step) -> np.ndarray:
    return np.array([len(each.ids) for window in step for each in dataset.passages[window]], int)


def _sizes(dataset: Dataset) -> np.ndarray:
    """Each window's turns, words and frames."""
    room = dataset.frame_room()
    return np.array(
        [
            (len(window.seen), passage_lengths(dataset, [window]).sum(), room[window.seen].sum())
            for window in dataset.windows
        ]
    )


def _word_rows(dataset: Dataset, step: Step, row_words: int) -> int:
    return len(fill_rows(passage_lengths(dataset, step), row_words))
