"""From a planned step to the arrays that the model reads."""

import collections
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from scfa_jax.batch import PAD, Batch, Speech, Turns, Words
from scfa_jax.data.dataset import Dataset
from scfa_jax.data.packing import clip_room, pack, round_up
from scfa_jax.data.plan import FRAME_MULTIPLE, Capacity, Step, judged_of, turns_of
from scfa_jax.features.log_mel import MELS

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
    return Batch(
        turns=Turns(*table),
        text=_words(dataset, index, capacity, devices) if dataset.has_text else None,
        audio=_speech(dataset, index, capacity, devices) if dataset.has_audio else None,
    )


def _words(dataset: Dataset, index: np.ndarray, capacity: Capacity, devices: int) -> Words:
    ids = np.zeros((round_up(capacity.word_rows, devices), capacity.row_words), np.int32)
    places = pack(dataset.word_counts[index], capacity.word_rows)
    return Words(ids, _fill(ids, places, {i: dataset.words[t] for i, t in enumerate(index)}))


def _speech(dataset: Dataset, index: np.ndarray, capacity: Capacity, devices: int) -> Speech:
    """A row for each device."""
    share = round_up(capacity.frames / devices + capacity.clip_frames, FRAME_MULTIPLE)
    frames = np.zeros((devices, min(share, capacity.frames), MELS, 3), np.float16)
    counts = dataset.frame_counts[index]
    clips = {i: clip for i, t in enumerate(index) if (clip := dataset.clips[t]) and counts[i]}
    heard = dataset.store.read(list(clips.values())) if dataset.store else []
    places = pack(clip_room(counts), devices)
    return Speech(frames, _fill(frames, places, dict(zip(clips, heard, strict=True))))


def _fill(rows: np.ndarray, places: np.ndarray, sequences: dict[int, np.ndarray]) -> np.ndarray:
    """Copies each turn's sequence to its place, and returns the turn that owns each cell."""
    owner = np.full(rows.shape[:2], PAD, np.int32)
    for turn, sequence in sequences.items():
        row, start = places[turn]
        rows[row, start : start + len(sequence)] = sequence
        owner[row, start : start + len(sequence)] = turn
    return owner
