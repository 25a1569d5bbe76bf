"""Windows, steps and packing, on conversations of any shape."""

import itertools
import types
from pathlib import Path

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scfa_jax.audio.clips import Clip, ClipFeatures
from scfa_jax.batch import PAD
from scfa_jax.conversation import Conversation, Turn
from scfa_jax.data.batching import Shard, make_batch, training_batches
from scfa_jax.data.clip_features import SoundFeatures
from scfa_jax.data.packing import fill_rows
from scfa_jax.data.plan import plan_steps, training_capacity
from scfa_jax.data.windows import crop_lengths, cut_windows, seen_turns
from scfa_jax.encoders.mel_cnn.module import BLOCK, GAP
from tests import tiny

SETTINGS = tiny.settings(data__window_turns=10, train__batch_turns=8)
turn_shapes = st.tuples(st.integers(0, 40), st.integers(0, 700))
corpora = st.lists(st.lists(turn_shapes, min_size=1, max_size=25), min_size=1, max_size=12)


class Frames:
    """Stands for stored frames that hold a turn's number, and notes when they are read."""

    def __init__(self, turn, count, read):
        self.turn, self.count, self.read = turn, count, read

    def __len__(self):
        return self.count

    def __array__(self, dtype=None, copy=None):
        self.read.append(self.turn)
        return np.full((self.count, 1, 1), self.turn, dtype)


def dataset_of(shapes, read=None):
    """Turn `i` has that many words and frames, and its frames hold the number `i`."""
    talks = [
        Conversation("c", tuple(Turn(text="the " * words, emotion="calm") for words, _ in talk))
        for talk in shapes
    ]
    data, read = tiny.dataset(talks, SETTINGS), [] if read is None else read
    counts = [frames for talk in shapes for _, frames in talk]
    clips = [Clip(Path(str(i)), None, None, None) for i in range(len(counts))]
    stored = {clip: ClipFeatures(Frames(i, counts[i], read)) for i, clip in enumerate(clips)}
    store, row_format = types.SimpleNamespace(features=stored), data.features["audio"].row_format
    data.features["audio"] = SoundFeatures(data.turns, row_format, clips, store=store)
    return data


@given(corpora, st.integers(1, 5))
def test_an_epoch_holds_every_turn_whole_and_once_in_at_most_two_shapes(shapes, devices):
    data = dataset_of(shapes)
    capacity = training_capacity(data, SETTINGS)
    judged, seen_shapes = [], set()
    plan = plan_steps(data, capacity, np.random.default_rng(0))
    batches = training_batches(data, plan, capacity, Shard(devices, range(devices)))
    for index, (batch,) in zip(map(seen_turns, plan), batches, strict=True):
        judged += index[batch.turns.label[: len(index)] != PAD].tolist()
        seen_shapes.add(
            (
                batch.turns.label.shape,
                batch.rows["text"].values.shape,
                batch.rows["audio"].turn.shape,
            )
        )
        for slot, turn in enumerate(index):
            assert batch.rows["text"].values[batch.rows["text"].turn == slot].tolist() == [1] * len(
                data.turns[turn].text.split()
            )
            rows, frames = np.nonzero(batch.rows["audio"].turn == slot)
            assert len(frames) == data.features["audio"].frame_counts()[turn]
            if len(frames):
                assert (batch.rows["audio"].values[rows, frames] == turn).all()
                assert frames[0] % BLOCK == 0
                assert (batch.rows["audio"].turn[rows[0], frames[-1] + 1 :][:GAP] == PAD).all()
    assert sorted(judged) == list(range(len(data.turns)))
    assert len(seen_shapes) <= min(devices, 2)


def test_long_conversations_are_matched_so_that_steps_are_full():
    lengths = np.random.default_rng(0).integers(2, 10, 100)
    data = dataset_of([[(1, 100)] * length for length in lengths])
    capacity = training_capacity(data, tiny.settings(train__batch_turns=12))
    plan = plan_steps(data, capacity, np.random.default_rng(0))
    assert len(data.turns) > 0.95 * len(plan) * (capacity.budgets["audio"].positions // 112)


def test_one_long_clip_does_not_pad_the_rows_of_every_step():
    data = dataset_of([[(1, 100)] * 8] * 20 + [[(1, 4000)]])
    capacity = training_capacity(data, SETTINGS)
    steps = [data.training_windows[:2], data.training_windows[-1:]]
    usual, rare = (
        each[0].rows["audio"].turn
        for each in training_batches(data, steps, capacity, Shard(4, range(4)))
    )
    assert usual.shape[1] <= 1536 < (rare != PAD).sum() == 4000


@given(st.lists(st.integers(0, 300), min_size=1, max_size=200), st.integers(1, 30))
def test_windows_judge_each_turn_once_within_their_limits(frames, max_turns):
    frames = np.array([0, 0, *frames])
    turns = range(2, len(frames))
    windows = list(cut_windows(turns, frames, max_turns, 1000))
    assert [turn for window in windows for turn in window.scored] == list(turns)
    for seen, judged in windows:
        assert set(judged) <= set(seen) <= set(turns)
        assert len(seen) <= max_turns
        assert frames[seen].sum() <= 1000


def test_a_conversation_that_fits_is_one_window_and_a_longer_one_keeps_context_at_each_cut():
    assert len(list(cut_windows(range(110), np.full(110, 450), 128, 90_000))) == 1
    windows = list(cut_windows(range(5000), np.full(5000, 450), 128, 90_000))
    for before, after in itertools.pairwise(windows):
        assert before.seen.stop - before.scored.stop == after.scored.start - after.seen.start == 25
    assert sum(len(window.seen) for window in windows) < 2 * 5000


def test_each_process_reads_only_its_own_clips_and_their_shares_make_the_whole_batch():
    data = dataset_of([[(3, 100), (9, 40), (5, 300), (2, 80), (7, 10)]], read := [])
    capacity = training_capacity(data, SETTINGS)
    whole = make_batch(data, data.training_windows, capacity, Shard(4, range(4)))
    read.clear()
    shares = [
        make_batch(data, data.training_windows, capacity, Shard(4, range(i, i + 2))) for i in (0, 2)
    ]
    assert sorted(read) == list(range(5))
    joined = jax.tree.map(lambda *rows: np.concatenate(rows), *(share.rows for share in shares))
    tiny.assert_close(joined, whole.rows, 0)


@pytest.mark.parametrize(("turns", "parts"), [(2, 8), (8, 4), (50, 1)])
def test_accumulation_does_not_enlarge_a_step(turns, parts):
    chosen = tiny.settings(train__batch_turns=32, train__min_steps=1, train__accumulate=8)
    talks = [Conversation("c", (Turn(text="the", emotion="calm"),) * turns)] * 40
    assert training_capacity(tiny.dataset(talks, chosen), chosen).parts == parts


def test_steps_of_meld_like_dialogues_are_mostly_real_frames():
    rng = np.random.default_rng(0)
    data = dataset_of(
        [[(9, f) for f in rng.integers(50, 600, n)] for n in rng.integers(1, 11, 600)]
    )
    capacity = training_capacity(data, tiny.settings())
    steps = plan_steps(data, capacity, rng)
    assert (
        data.features["audio"].frame_counts().sum()
        / (len(steps) * capacity.budgets["audio"].positions)
        > 0.9
    )


def test_training_skips_conversations_without_labels():
    talks = [Conversation("a", (Turn(text="the"),)), Conversation("b", (Turn(emotion="calm"),))]
    data = tiny.dataset(talks)
    capacity = training_capacity(data, SETTINGS)
    (shuffled,) = plan_steps(data, capacity, np.random.default_rng(0))
    assert seen_turns(shuffled).tolist() == [1]


@given(st.lists(st.integers(0, 300), min_size=1, max_size=100), st.integers(1, 30))
def test_where_a_causal_window_starts_depends_on_no_later_turn(sizes, max_turns):
    def starts(count):
        windows = cut_windows(range(count), np.array(sizes), max_turns, 1000, causal=True)
        return [seen.start for seen, judged in windows for _ in judged]

    assert [starts(count + 1)[-1] for count in range(len(sizes))] == starts(len(sizes))


@given(st.lists(st.integers(0, 50), max_size=100))
def test_rows_hold_each_sequence_once_and_no_two_could_be_one(lengths):
    lengths = np.array(lengths, int)
    rows = fill_rows(lengths, 50)
    assert sorted(itertools.chain(*rows)) == list(range(len(lengths)))
    totals = [lengths[row].sum() for row in rows]
    assert (
        max(totals, default=0) <= 50 < min(map(sum, itertools.combinations(totals, 2)), default=99)
    )


@given(st.lists(st.integers(1, 200), max_size=5), st.integers(1, 40))
def test_crops_are_the_fewest_near_equal_parts_that_fit(lengths, limit):
    assert crop_lengths(lengths, 0) == lengths
    for length in lengths:
        crops = crop_lengths([length], limit)
        assert sum(crops) == length
        assert max(crops) <= min(limit, min(crops) + 1)
        assert (len(crops) - 1) * limit < length
