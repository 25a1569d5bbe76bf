"""From a planned step to the arrays that the model reads."""

import collections
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from scfa_jax.batch import PAD, Batch, Speech, Turns, Words
from scfa_jax.data.dataset import Dataset
from scfa_jax.data.packing import pack, round_up
from scfa_jax.data.plan import Capacity, Step, judged_of, passage_lengths, turns_of
from scfa_jax.features.clips import FrameFormat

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
    index = turns_of(step)
    columns = Turns(
        conversation=np.repeat(np.arange(len(step)), [len(window.seen) for window in step]),
        position=np.concatenate([np.arange(len(window.seen)) for window in step]),
        speaker=dataset.speakers[index],
        label=np.where(judged_of(step), dataset.labels[index], PAD),
    )
    table = np.full((len(columns), capacity.turns), PAD, np.int32)
    table[:, : len(index)] = columns
    ears = dataset.ears
    return Batch(
        turns=Turns(*table),
        text=_words(dataset, step, capacity, devices) if dataset.reader else None,
        audio=_speech(dataset, step, ears.format, capacity, devices) if ears else None,
    )


def _words(dataset: Dataset, step: Step, capacity: Capacity, devices: int) -> Words:
    shape = (round_up(capacity.word_rows, devices), capacity.row_words)
    words = Words(np.zeros(shape, np.int32), *np.full((2, *shape), PAD, np.int32))
    places = enumerate(pack(passage_lengths(dataset, step), capacity.word_rows))
    first_turn = 0
    for window in step:
        for ids, turn in dataset.passages[window]:
            number, (row, start) = next(places)
            cells = row, slice(start, start + len(ids))
            words.ids[cells], words.passage[cells] = ids, number
            words.turn[cells] = np.where(turn == PAD, PAD, first_turn + turn)
        first_turn += len(window.seen)
    return words


def _speech(
    dataset: Dataset, step: Step, form: FrameFormat, capacity: Capacity, devices: int
) -> Speech:
    """A row for each device."""
    share = round_up(capacity.frames / devices + capacity.clip_frames, form.multiple)
    shape = (devices, min(share, capacity.frames))
    speech = Speech(np.zeros((*shape, *form.shape), np.float16), np.full(shape, PAD, np.int32))
    index = turns_of(step)
    counts = dataset.frame_counts[index]
    for turn, (row, start) in enumerate(pack(form.room(counts), devices)):
        if counts[turn] and dataset.store and (clip := dataset.clips[index[turn]]):
            cells = row, slice(start, start + counts[turn])
            speech.frames[cells], speech.turn[cells] = dataset.store.read(clip), turn
    return speech
