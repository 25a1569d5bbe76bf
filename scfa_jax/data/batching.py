"""From a planned step to the arrays that the model reads."""

import collections
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import jax
import numpy as np

from scfa_jax.batch import PAD, Batch, Speech, Words
from scfa_jax.data.dataset import Dataset
from scfa_jax.data.packing import fill_rows, pack, places_in, round_up
from scfa_jax.data.plan import Capacity, Step, judged_of, passage_lengths, turns_of
from scfa_jax.data.rows import lay_frames, lay_turns, lay_words
from scfa_jax.features.clips import FrameFormat
from scfa_jax.features.passages import numbered

PREFETCH = 3
BUILDERS = 2  # One copies its batch to the device while the other lays the next.


class Share(NamedTuple):
    """The devices that a batch is made for, and those of them whose rows this process lays."""

    devices: int = 1
    own: range = range(1)

    @classmethod
    def of(cls, devices: Sequence[jax.Device]) -> "Share":
        own = [i for i, device in enumerate(devices) if device in jax.local_devices()]
        return cls(len(devices), range(own[0], own[-1] + 1))


ALONE = Share()


def updates(
    dataset: Dataset,
    steps: Sequence[Step],
    capacity: Capacity,
    share: Share,
    parts: int,
    place: Callable[[Batch], Batch] = lambda batch: batch,
) -> Iterator[list[Batch]]:
    """The batches, so many for each update of the weights, built and placed a few ahead of it."""

    def make(group: Sequence[Step]) -> list[Batch]:
        tight = _tightened(dataset, group, capacity, share.devices)
        made = [make_batch(dataset, step, tight, share) for step in group]
        unlabelled = made[0].turns._replace(label=np.full_like(made[0].turns.label, PAD))
        made += [made[0]._replace(turns=unlabelled)] * (parts - len(made))
        return list(map(place, made))

    with ThreadPoolExecutor(BUILDERS) as pool:
        ready: collections.deque[Future[list[Batch]]] = collections.deque()
        for start in range(0, len(steps), parts):
            ready.append(pool.submit(make, steps[start : start + parts]))
            if len(ready) > PREFETCH:
                yield ready.popleft().result()
        yield from (future.result() for future in ready)


def _tightened(
    dataset: Dataset, steps: Sequence[Step], capacity: Capacity, devices: int
) -> Capacity:
    """Rows with a usual clip to spare beyond an even share, and not the longest.

    The rare step that does not fit them keeps the long rows, and is compiled too.
    """
    if not dataset.ears or devices == 1:
        return capacity
    room = dataset.frame_room()
    tight = capacity._replace(clip_frames=int(np.median(room[room > 0] if room.any() else 0)))
    lengths = (room[turns_of(step)] for step in steps)
    needed = max((pack(each, devices)[:, 1] + each).max() for each in lengths)
    return tight if needed <= _row_frames(tight, dataset.ears.format, devices) else capacity


def _row_frames(capacity: Capacity, form: FrameFormat, devices: int) -> int:
    length = round_up(capacity.frames / devices + capacity.clip_frames, form.multiple)
    return min(length, capacity.frames)


def make_batch(dataset: Dataset, step: Step, capacity: Capacity, share: Share = ALONE) -> Batch:
    index, ears = turns_of(step), dataset.ears
    labels = np.where(judged_of(step), dataset.labels[index], PAD)
    return Batch(
        turns=lay_turns(
            step, dataset.speakers[index], labels, dataset.levels[index], capacity.turns
        ),
        text=_words(dataset, step, capacity, share) if dataset.reader else None,
        audio=_speech(dataset, step, ears.format, capacity, share) if ears else None,
    )


def _words(dataset: Dataset, step: Step, capacity: Capacity, share: Share) -> Words:
    passages = numbered((dataset.passages[window], len(window.seen)) for window in step)
    lengths = passage_lengths(dataset, step)
    places = places_in(fill_rows(lengths, capacity.row_words), lengths)
    each = round_up(capacity.word_rows / share.devices, 1)
    words = lay_words(passages, places, (each * share.devices, capacity.row_words))
    return jax.tree.map(lambda rows: rows[each * share.own.start : each * share.own.stop], words)


def _speech(
    dataset: Dataset, step: Step, form: FrameFormat, capacity: Capacity, share: Share
) -> Speech:
    """A row for each device. The clips of other processes' rows are not read."""
    index = turns_of(step)
    places = pack(form.room(dataset.frame_counts[index]), share.devices)
    clips = (
        dataset.frames(dataset.clips[i]) if row in share.own else ()
        for i, row in zip(index, places[:, 0].tolist(), strict=True)
    )
    shape = len(share.own), _row_frames(capacity, form, share.devices)
    return lay_frames(clips, places - (share.own.start, 0), shape, form.shape)
