"""The baselines: what may change their predictions, and the recurrences against plain NumPy."""

import dataclasses

import jax
import numpy as np
import pytest
from jax.test_util import check_grads
from scipy.special import expit, softmax

from scfa_jax.conversation import Conversation
from scfa_jax.model.baselines.dialogue_rnn import ThreeGRUs
from scfa_jax.model.baselines.mm_dfn import SpeakerGRU, propagation_matrix
from scfa_jax.model.baselines.recurrence import LSTM
from tests import tiny
from tests.model.test_equations import SAME, SPEAKERS, dense, normal, run
from tests.model.test_scfa import build
from tests.tiny import assert_close

# Whether each depends on other turns, and on who is who.
KNOWS = {
    "clstm": (True, False),
    "dialogue_rnn": (True, True),
    "iein": (True, False),
    "bieru": (True, False),
    "trmsm": (True, True),
    "mm_dfn": (True, True),
    "no_conversation": (False, False),
}
EARLIER = np.tri(5, k=-1, dtype=bool)


@pytest.fixture(scope="module")
def talks(tmp_path_factory):
    return tiny.conversations(tmp_path_factory.mktemp("clips"), [5, 3, 7])


def judge_with(talks, variants):
    chosen = tiny.settings(f"text_only,{variants}")
    forward, _ = build(talks, chosen)

    def judge(given, **options):
        return forward(tiny.batch(given, chosen, **options))[: sum(len(c.turns) for c in given)]

    return judge


@pytest.fixture(scope="module", params=KNOWS)
def baseline(request, talks):
    return request.param, judge_with(talks, request.param)


def differs(a, b):
    return bool(np.abs(a - b).max() > 1e-4)


def test_padding_and_neighbours_change_nothing(baseline, talks):
    _, judge = baseline
    assert_close(judge(talks, capacity=tiny.ROOMY), judge(talks))
    assert_close(judge(talks)[5:8], judge(talks[1:2]))


def test_speakers_names_change_nothing_however_many_there_are(baseline, talks):
    _, judge = baseline

    def spoken_by(names):
        turns = (
            dataclasses.replace(t, speaker=n) for t, n in zip(talks[2].turns, names, strict=True)
        )
        return judge([Conversation("x", tuple(turns))])

    for names, renamed in (("ABACBAC", "ZAZBAZB"), ("ABCDEFG", "GFEDCBA"), ("AAAAAAA", "BBBBBBB")):
        assert np.isfinite(spoken_by(names)).all()
        assert_close(spoken_by(names), spoken_by(renamed))
    assert differs(spoken_by("ABACBAC"), spoken_by("ABABBAC")) == KNOWS[baseline[0]][1]


def test_all_but_the_floor_use_turns_on_both_sides(baseline, talks):
    name, judge = baseline
    before, after = judge(talks[:1]), judge([tiny.changed(talks[0], 2, text="never again")])
    assert [differs(before[i], after[i]) for i in (1, 3)] == [KNOWS[name][0]] * 2


@pytest.mark.parametrize("name", list(KNOWS)[:-1])
def test_a_causal_baseline_uses_earlier_turns_only(name, talks):
    judge = judge_with(talks, f"causal,{name}")
    before, after = judge(talks[:1]), judge([tiny.changed(talks[0], 2, text="never again")])
    assert [differs(before[i], after[i]) for i in range(4)] == [False, False, True, True]


def test_the_floor_hears_no_other_turn_through_the_fusion(talks):
    forward, _ = build(talks, tiny.settings("no_conversation"))
    changed = tiny.changed(talks[0], 4, text="never again", audio=None)
    assert_close(forward(tiny.batch([changed]))[:4], forward(tiny.batch(talks[:1]))[:4])


def test_mm_dfn_fuses_the_modalities_in_its_own_graph(talks):
    forward, variables = build(talks, tiny.settings("mm_dfn"))
    assert not [name for name in variables["params"] if "_to_" in name or "_conversation" in name]
    whole = forward(tiny.batch(talks))
    assert_close(whole[5:8], forward(tiny.batch(talks[1:2]))[:3])
    mute = forward(tiny.batch([tiny.changed(talks[0], 4, audio=None)]))
    assert np.isfinite(mute).all()
    assert differs(mute[:4], whole[:4])


def test_mm_dfn_gives_an_absent_first_turn_only_its_own_speakers_state():
    x, speakers = jax.numpy.asarray(normal(5, 12)), np.arange(5) % 2
    own = (speakers[:, None] == speakers) & (jax.numpy.arange(5) > 0)
    out, variables = run(module := SpeakerGRU(causal=False), x, own)
    other, same = (module.apply(variables, x + (speakers == i)[:, None], own) for i in (1, 0))
    assert_close(other[0], out[0])
    assert differs(same[0], out[0])


def test_mm_dfns_graph_is_finite_from_products_of_rounded_inputs():
    x = jax.numpy.asarray(normal(256, 16), "bfloat16")
    assert np.isfinite(propagation_matrix(x, np.ones((256, 256), bool))).all()


def test_a_recurrence_passes_over_an_absent_turn():
    x, present = normal(5, 12), np.arange(5) != 2
    for module, masks in ((LSTM(6), ()), (ThreeGRUs(6), (SAME,))):
        out, variables = run(module, x, EARLIER & present, *masks)
        without = [mask[present][:, present] for mask in (EARLIER, *masks)]
        assert_close(out[present], module.apply(variables, x[present], *without))


def test_the_scans_own_gradient_equals_the_numerical_one():
    u = normal(5, 12)
    _, variables = run(module := ThreeGRUs(6), u, EARLIER, SAME)
    apply = jax.jit(lambda variables, u: module.apply(variables, u, EARLIER, SAME))
    check_grads(apply, (variables, u), 1, ["rev"], eps=1e-3)


def test_the_lstm_equals_its_equations():
    x = normal(5, 12)
    out, variables = run(LSTM(6), x, EARLIER)
    p, h, cell = variables["params"], np.zeros(6), np.zeros(6)
    for t in range(5):
        write, forget, show, new = np.split(dense(p["input"], x[t]) + h @ p["state_kernel"], 4)
        cell = expit(forget) * cell + expit(write) * np.tanh(new)
        h = expit(show) * np.tanh(cell)
        assert_close(out[t], h)


def test_dialogue_rnn_equals_its_equations_with_a_state_for_each_party():
    def gru(kernels, from_turn, x, h):
        xr, xz, xn = np.split(from_turn + x @ kernels[0], 3)
        hr, hz, hn = np.split(h @ kernels[1], 3)
        return (1 - expit(xz + hz)) * np.tanh(xn + expit(xr + hr) * hn) + expit(xz + hz) * h

    u = normal(5, 12)
    out, variables = run(ThreeGRUs(6), u, EARLIER, SAME)
    p, history, parties, e = variables["params"], [], np.zeros((3, 6)), np.zeros(6)
    for t, speaker in enumerate(SPEAKERS):
        context = g = np.zeros(6)
        if history:
            context = softmax(np.array(history) @ (u[t] @ p["query"]["kernel"])) @ history
            g = history[-1]
        history.append(gru(p["kernels"][0], dense(p["to_global"], u[t]), parties[speaker], g))
        parties[speaker] = gru(
            p["kernels"][1], dense(p["to_party"], u[t]), context, parties[speaker]
        )
        e = gru(p["kernels"][2], p["emotion_bias"], parties[speaker], e)
        assert_close(out[t], e)
