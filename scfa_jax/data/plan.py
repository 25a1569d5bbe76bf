"""Which conversations go into which step. The plan does not depend on the devices."""

import collections
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scfa_jax.batch import BLOCK, PAD
from scfa_jax.data.dataset import Dataset
from scfa_jax.data.packing import clip_room, pack, round_up
from scfa_jax.data.windows import Window
from scfa_jax.settings import TrainSettings

LOOKAHEAD = 64  # Windows that are tried for the last free room in a step.
SLACK = 1.2  # Cheap axes get spare room, so that the costly one fills up.
FRAME_MULTIPLE = 512

Step = Sequence[Window]


class Capacity(NamedTuple):
    """What a step can hold. All steps are padded to it, so the model compiles once."""

    turns: int = 0
    word_rows: int = 0
    row_words: int = 0
    frames: int = 0
    clip_frames: int = 0


def training_capacity(dataset: Dataset, settings: TrainSettings) -> Capacity:
    turns = min(settings.batch_turns, len(dataset.turns) / settings.min_steps)
    turns = max(turns, *(len(window.seen) for window in dataset.windows))
    frames = round_up(turns * clip_room(dataset.frame_counts).mean(), FRAME_MULTIPLE)
    turns *= SLACK if dataset.has_audio else 1
    # Short rows make the GRU's scan short, but a row must hold several turns to fill well.
    row_words = round_up(max(dataset.word_counts.max(), 6 * dataset.word_counts.mean(), 1), 16)
    word_rows = round_up(turns * dataset.word_counts.mean() * SLACK / row_words, 1)
    return enlarge(Capacity(round_up(turns, 8), word_rows, row_words, frames), dataset)


def enlarge(capacity: Capacity, dataset: Dataset) -> Capacity:
    """The capacity, grown where it would not hold the dataset's largest window."""
    turns, _, frames = _sizes(dataset).max(0)
    row_words = max(capacity.row_words, round_up(max(dataset.word_counts.max(), 1), 16))
    capacity = Capacity(
        turns=max(capacity.turns, round_up(turns, 8)),
        word_rows=max(round_up(capacity.word_rows * capacity.row_words / row_words, 1), 1),
        row_words=row_words,
        frames=max(capacity.frames, round_up(max(frames, 1), FRAME_MULTIPLE)),
        clip_frames=max(capacity.clip_frames, int(clip_room(dataset.frame_counts).max()), BLOCK),
    )
    for window in dataset.windows:
        while not _words_fit(dataset, [window], capacity):
            capacity = capacity._replace(word_rows=capacity.word_rows + 1)
    return capacity


def plan_steps(
    dataset: Dataset, capacity: Capacity, shuffle: np.random.Generator | None = None
) -> list[Step]:
    """Fills steps to the capacity. Shuffled plans are for training, and skip unlabelled windows."""
    order = np.arange(len(dataset.windows))
    if shuffle is not None:
        labelled = [(dataset.labels[window.judged] != PAD).any() for window in dataset.windows]
        order = shuffle.permutation(order[labelled])
    sizes = _sizes(dataset).tolist()

    def windows(numbers: list[int]) -> Step:
        return [dataset.windows[i] for i in numbers]

    waiting, steps = collections.deque(order.tolist()), []
    while waiting:
        room = [capacity.turns, capacity.word_rows * capacity.row_words, capacity.frames]
        taken: list[int] = []
        passed: list[int] = []
        while waiting and len(passed) < LOOKAHEAD:
            i = waiting.popleft()
            left = [free - size for free, size in zip(room, sizes[i], strict=True)]
            fits = min(left) >= 0 and _words_fit(dataset, windows([*taken, i]), capacity)
            (taken if fits else passed).append(i)
            room = left if fits else room
        if not taken:
            raise ValueError(f"{capacity} is too small for this dataset; enlarge it first")
        steps.append(windows(taken))
        waiting.extendleft(reversed(passed))
    return steps


def turns_of(step: Step) -> np.ndarray:
    return np.array([turn for window in step for turn in window.seen], int)


def judged_of(step: Step) -> np.ndarray:
    return np.array([turn in window.judged for window in step for turn in window.seen])


def _sizes(dataset: Dataset) -> np.ndarray:
    """Each window's turns, words and frames."""
    words = dataset.word_counts
    by_turn = np.stack([np.ones_like(words), words, clip_room(dataset.frame_counts)], -1)
    before = np.pad(by_turn.cumsum(0), ((1, 0), (0, 0)))
    start, stop = np.array([(window.seen.start, window.seen.stop) for window in dataset.windows]).T
    return before[stop] - before[start]


def _words_fit(dataset: Dataset, step: Step, capacity: Capacity) -> bool:
    lengths = dataset.word_counts[turns_of(step)]
    if len(lengths) <= capacity.word_rows:
        return True
    return (pack(lengths, capacity.word_rows)[:, 1] + lengths).max() <= capacity.row_words
