"""Windows, steps and packing, on conversations of any shape."""

import itertools
import types

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scfa_jax.batch import BLOCK, GAP, PAD
from scfa_jax.conversation import Conversation, Turn
from scfa_jax.data.batching import Share, make_batch, updates
from scfa_jax.data.packing import fill_rows
from scfa_jax.data.plan import plan_steps, step_parts, training_capacity, turns_of
from scfa_jax.windows import crop_lengths, cut_windows
from tests import tiny

SETTINGS = tiny.settings(data__window_turns=10, train__batch_turns=8)
turn_shapes = st.tuples(st.integers(0, 40), st.integers(0, 700))
corpora = st.lists(st.lists(turn_shapes, min_size=1, max_size=25), min_size=1, max_size=12)


def dataset_of(shapes):
    """Turn `i` has that many words and frames, and its frames hold the number `i`."""
    talks = [
        Conversation("c", tuple(Turn(text="the " * words, emotion="calm") for words, _ in talk))
        for talk in shapes
    ]
    data = tiny.dataset(talks, SETTINGS)
    data.frame_counts = np.array([frames for talk in shapes for _, frames in talk])
    data.clips = [(i,) for i in range(len(data.turns))]
    data.store = types.SimpleNamespace(
        read=lambda clip: np.full((data.frame_counts[clip[0]], 1, 1), clip[0])
    )
    return data


@given(corpora, st.integers(1, 5))
def test_an_epoch_holds_every_turn_whole_and_once_in_at_most_two_shapes(shapes, devices):
    data = dataset_of(shapes)
    capacity = training_capacity(data, SETTINGS)
    judged, seen_shapes = [], set()
    plan = plan_steps(data, capacity, np.random.default_rng(0))
    batches = updates(data, plan, capacity, Share(devices, range(devices)), 1)
    for index, (batch,) in zip(map(turns_of, plan), batches, strict=True):
        judged += index[batch.turns.label[: len(index)] != PAD].tolist()
        seen_shapes.add((batch.turns.label.shape, batch.text.ids.shape, batch.audio.turn.shape))
        for slot, turn in enumerate(index):
            assert batch.text.ids[batch.text.turn == slot].tolist() == [1] * len(
                data.turns[turn].text.split()
            )
            rows, frames = np.nonzero(batch.audio.turn == slot)
            assert len(frames) == data.frame_counts[turn]
            if len(frames):
                assert (batch.audio.frames[rows, frames] == turn).all()
                assert frames[0] % BLOCK == 0
                assert (batch.audio.turn[rows[0], frames[-1] + 1 :][:GAP] == PAD).all()
    assert sorted(judged) == list(range(len(data.turns)))
    assert len(seen_shapes) <= min(devices, 2)


def test_long_conversations_are_matched_so_that_steps_are_full():
    lengths = np.random.default_rng(0).integers(2, 10, 100)
    data = dataset_of([[(1, 100)] * length for length in lengths])
    capacity = training_capacity(data, tiny.settings(train__batch_turns=12))
    plan = plan_steps(data, capacity, np.random.default_rng(0))
    assert len(data.turns) > 0.95 * len(plan) * (capacity.frames // data.frame_room()[0])


def test_one_long_clip_does_not_pad_the_rows_of_every_step():
    data = dataset_of([[(1, 100)] * 8] * 20 + [[(1, 4000)]])
    capacity = training_capacity(data, SETTINGS)
    steps = [data.windows[:2], data.windows[-1:]]
    usual, rare = (
        each[0].audio.turn for each in updates(data, steps, capacity, Share(4, range(4)), 1)
    )
    assert usual.shape[1] <= 1536 < (rare != PAD).sum() == 4000


@given(st.lists(st.integers(0, 300), min_size=1, max_size=200), st.integers(1, 30))
def test_windows_judge_each_turn_once_within_their_limits(frames, max_turns):
    frames = np.array([0, 0, *frames])
    turns = range(2, len(frames))
    windows = list(cut_windows(turns, frames, max_turns, 1000))
    assert [turn for window in windows for turn in window.judged] == list(turns)
    for seen, judged in windows:
        assert set(judged) <= set(seen) <= set(turns)
        assert len(seen) <= max_turns
        assert frames[seen].sum() <= 1000


def test_a_conversation_that_fits_is_one_window_and_a_longer_one_keeps_context_at_each_cut():
    assert len(list(cut_windows(range(110), np.full(110, 450), 128, 90_000))) == 1
    windows = list(cut_windows(range(5000), np.full(5000, 450), 128, 90_000))
    for before, after in itertools.pairwise(windows):
        assert before.seen.stop - before.judged.stop == after.judged.start - after.seen.start == 25
    assert sum(len(window.seen) for window in windows) < 2 * 5000


def test_each_process_reads_only_its_own_clips_and_their_shares_make_the_whole_batch():
    data = dataset_of([[(3, 100), (9, 40), (5, 300), (2, 80), (7, 10)]])
    capacity, read, plain = training_capacity(data, SETTINGS), [], data.store.read
    whole = make_batch(data, data.windows, capacity, Share(4, range(4)))
    data.store.read = lambda clip: read.append(clip) or plain(clip)
    shares = [make_batch(data, data.windows, capacity, Share(4, range(i, i + 2))) for i in (0, 2)]
    assert sorted(read) == data.clips
    joined = jax.tree.map(lambda *rows: np.concatenate(rows), *(share[1:] for share in shares))
    tiny.assert_close(joined, whole[1:], 0)


@pytest.mark.parametrize(("turns", "parts"), [(2, 8), (8, 4), (50, 1)])
def test_accumulation_does_not_enlarge_a_step(turns, parts):
    chosen = tiny.settings(train__batch_turns=32, train__min_steps=1, train__accumulate=8)
    talks = [Conversation("c", (Turn(text="the", emotion="calm"),) * turns)] * 40
    assert step_parts(tiny.dataset(talks, chosen), chosen) == parts


def test_steps_of_meld_like_dialogues_are_mostly_real_frames():
    rng = np.random.default_rng(0)
    data = dataset_of(
        [[(9, f) for f in rng.integers(50, 600, n)] for n in rng.integers(1, 11, 600)]
    )
    capacity = training_capacity(data, tiny.settings())
    steps = plan_steps(data, capacity, rng)
    assert data.frame_counts.sum() / (len(steps) * capacity.frames) > 0.9


def test_training_skips_conversations_without_labels():
    talks = [Conversation("a", (Turn(text="the"),)), Conversation("b", (Turn(emotion="calm"),))]
    data = tiny.dataset(talks)
    capacity = training_capacity(data, SETTINGS)
    (shuffled,) = plan_steps(data, capacity, np.random.default_rng(0))
    assert turns_of(shuffled).tolist() == [1]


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
