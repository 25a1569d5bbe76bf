"""From a planned step to the arrays that the model reads."""

import collections
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from scfa_jax.batch import PAD, Batch, Speech, Words
from scfa_jax.data.dataset import Dataset
from scfa_jax.data.packing import pack, round_up
from scfa_jax.data.plan import Capacity, Step, judged_of, passage_lengths, turns_of
from scfa_jax.data.rows import lay_frames, lay_turns, lay_words
from scfa_jax.features.clips import FrameFormat
from scfa_jax.features.passages import numbered

PREFETCH = 3


def batches(
    dataset: Dataset, steps: Sequence[Step], capacity: Capacity, devices: int
) -> Iterator[Batch]:
    """In order, built a few steps ahead of the model."""
    with ThreadPoolExecutor(1) as pool:
        ready: collections.deque[Future[Batch]] = collections.deque()
        for step in steps:
            ready.append(pool.submit(make_batch, dataset, step, capacity, devices))
            if len(ready) > PREFETCH:
                yield ready.popleft().result()
        yield from (future.result() for future in ready)


def make_batch(dataset: Dataset, step: Step, capacity: Capacity, devices: int = 1) -> Batch:
    index, ears = turns_of(step), dataset.ears
    labels = np.where(judged_of(step), dataset.labels[index], PAD)
    return Batch(
        turns=lay_turns(step, dataset.speakers[index], labels, capacity.turns),
        text=_words(dataset, step, capacity, devices) if dataset.reader else None,
        audio=_speech(dataset, step, ears.format, capacity, devices) if ears else None,
    )


def _words(dataset: Dataset, step: Step, capacity: Capacity, devices: int) -> Words:
    passages = numbered((dataset.passages[window], len(window.seen)) for window in step)
    places = pack(passage_lengths(dataset, step), capacity.word_rows)
    return lay_words(passages, places, (round_up(capacity.word_rows, devices), capacity.row_words))


def _speech(
    dataset: Dataset, step: Step, form: FrameFormat, capacity: Capacity, devices: int
) -> Speech:
    """A row for each device."""
    share = round_up(capacity.frames / devices + capacity.clip_frames, form.multiple)
    index = turns_of(step)
    places = pack(form.room(dataset.frame_counts[index]), devices)
    clips = map(dataset.frames, (dataset.clips[i] for i in index))
    return lay_frames(clips, places, (devices, min(share, capacity.frames)), form.shape)
