"""Each of the paper's equations against plain NumPy, one unpadded sequence at a time."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit, softmax

from scfa_jax.batch import PAD, Rows, Turns
from scfa_jax.encoders.glove_gru.module import GloveGru
from scfa_jax.encoders.mel_cnn.module import LFLB, MelCnn
from scfa_jax.model.attention import Attention
from scfa_jax.model.conversation_encoder import IntraModalLayer
from scfa_jax.model.losses import cross_entropy
from scfa_jax.model.outputs import Outputs
from scfa_jax.model.scfa import Classifier, CrossModalAttention
from scfa_jax.model.smoothing import EmotionSmoothing
from scfa_jax.runtime import convolution, cpu_conv, cpu_matmul
from tests import tiny
from tests.tiny import assert_close

SETTINGS = tiny.settings()
SPEAKERS = np.array([0, 1, 0, 2, 1])
SAME = SPEAKERS[:, None] == SPEAKERS
EVERYONE = np.ones_like(SAME)
DISTANCES = np.abs(np.arange(5.0)[:, None] - np.arange(5))


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def run(module, *inputs, constants=None, **options):
    """The module's output under jumbled weights, and those weights."""
    given = {"constants": constants or {}}

    def apply(variables, **more):
        return module.apply(given | variables, *inputs, **options, **more)

    fresh = jax.jit(lambda key: apply({}, rngs=key, mutable=["params", "batch_stats"])[1])
    variables = tiny.jumbled(jax.device_get(fresh(jax.random.key(0))))
    return jax.jit(lambda v: apply(v, mutable=["batch_stats"])[0])(variables), variables


def dense(p, x):
    return x @ p["kernel"] + p["bias"]


def layer_norm(p, x):
    centred = x - x.mean(-1, keepdims=True)
    return centred / np.sqrt(x.var(-1, keepdims=True) + 1e-6) * p["scale"] + p["bias"]


def attend(p, x, source, mask, distances=DISTANCES):
    q, k, v = dense(p["query"], x), dense(p["key"], source), dense(p["value"], source)
    z = np.zeros_like(q)
    for head, slope in zip(np.split(np.arange(q.shape[1]), 2), (1 / 8, 1 / 64), strict=True):
        for i in np.flatnonzero(mask.any(1)):
            keys, values = k[mask[i]][:, head], v[mask[i]][:, head]
            scores = keys @ q[i, head] / np.sqrt(len(head)) - slope * distances[i, mask[i]]
            z[i, head] = softmax(scores) @ values
    return z


def gru(p, way, words):
    h, states = np.zeros(6), []
    for word in words:
        xr, xz, xn = np.split(word @ p["input_kernel"][way] + p["input_bias"][way], 3)
        hr, hz, hn = np.split(h @ p["state_kernel"][way] + p["state_bias"][way, 0], 3)
        z = expit(xz + hz)
        h = (1 - z) * np.tanh(xn + expit(xr + hr) * hn) + z * h
        states.append(h)
    return np.array(states)


def conv(x, kernel):
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(x, ((1, 1), (1, 1), (0, 0))), (3, 3), (0, 1)
    )
    return np.einsum("tmcij,ijco->tmo", windows, kernel)


def lflb(p, x, mean, variance):
    y = (conv(x, p["kernel"]) - mean) / np.sqrt(variance + 1e-5) * p["scale"] + p["bias"]
    y = np.where(y > 0, y, 0.01 * y)
    frames, mels = range(0, len(y), 2), range(0, y.shape[1] - 1, 2)
    return np.array([[y[t : t + 2, m : m + 2].max((0, 1)) for m in mels] for t in frames])


def test_eq_1_to_3_text_is_the_maximum_of_a_bigru_over_each_turns_own_words():
    ids = np.array([[1, 2, 3, 4, 5, 6], [7, 1, 2, 0, 3, 3]])
    turn = np.array([[0, 0, 0, 2, 2, 2], [1, 1, 1, 1, PAD, PAD]])
    constants = tiny.constants()["text"]
    out, variables = run(
        GloveGru(SETTINGS), Rows(ids, turn, turn), 4, constants=constants, train=False
    )
    p = variables["params"]["bigru"]
    for i in range(3):
        words = constants["vectors"][ids[turn == i]]
        states = np.hstack([gru(p, 0, words), gru(p, 1, words[::-1])[::-1]])
        assert_close(out.encoding[i], states.max(0))
        assert_close(out.original[i], words.mean(0))
    assert out.present.tolist() == [True, True, True, False]


def test_eq_4_an_lflb_normalises_by_the_real_frames_alone():
    x, real = normal(1, 16, 5, 2), np.arange(16)[None] < 11
    x[~real] = 0
    block, real = LFLB(4, convolution.fastest_convolution(rows=2)), real[..., None, None]
    _, variables = run(block, x, real, train=True)
    p = variables["params"]
    p["scale"][::2] *= -1  # A negative scale turns the pool's maximum into a minimum.
    out, updated = block.apply(variables, x, real, train=True, mutable=["batch_stats"])
    y = conv(x[0, :11], p["kernel"])
    assert_close(out[0, :6], lflb(p, x[0, :11], y.mean((0, 1)), y.var((0, 1))))
    assert not out[0, 6:].any()
    for name, now in (("mean", y.mean((0, 1))), ("variance", y.var((0, 1)))):
        assert_close(updated["batch_stats"][name], 0.9 * variables["batch_stats"][name] + 0.1 * now)


def test_eq_4_speech_is_four_lflbs_over_each_clip_by_itself():
    frames, turn = normal(1, 96, 40, 3), np.full((1, 96), PAD)
    turn[0, :24], turn[0, 32:69], turn[0, 80:81] = 1, 0, 2  # The narrowest gap; odd lengths.
    constants = tiny.constants()["audio"] | {"mean": normal(40, 3)}
    encoder = MelCnn(SETTINGS)
    out, variables = run(encoder, Rows(frames, turn, turn), 4, constants=constants, train=False)
    for i in range(3):
        x = (frames[turn == i] - constants["mean"]) / constants["scale"]
        summary = np.hstack([x.mean(0).ravel(), np.sqrt(x.var(0).ravel() + 1e-4)])
        assert_close(out.original[i], summary, 1e-4)
        for name in ("lflb_0", "lflb_1", "lflb_2", "lflb_3"):
            x = lflb(variables["params"][name], x, **variables["batch_stats"][name])
        pooled = np.hstack([x.mean(0).ravel(), np.sqrt(x.var(0).ravel() + 1e-4)])
        norm = variables["batch_stats"]["norm"]
        pooled = (pooled - norm["mean"]) / np.sqrt(norm["variance"] + 1e-4)
        assert_close(out.encoding[i], dense(variables["params"]["project"], pooled), 1e-3)


@pytest.mark.parametrize(
    ("shape", "dtype", "has_bfloat16"),
    [
        ((1, 512, 5, 3), jnp.float32, False),
        ((1, 512, 5, 16), jnp.float32, False),
        ((1, 48, 7, 16), jnp.float32, False),
        ((1, 96, 10, 16), jnp.bfloat16, False),
        ((1, 96, 10, 16), jnp.bfloat16, True),
        ((1, 512, 5, 3), jnp.bfloat16, True),
        ((1, 16, 4, 1), jnp.bfloat16, True),
    ],
)
def test_the_cpus_convolution_and_its_gradients_equal_the_plain_one(
    shape, dtype, has_bfloat16, monkeypatch
):
    monkeypatch.setattr(cpu_matmul, "cpu_has_bfloat16", lambda: has_bfloat16)

    def exact(x):  # So that rounding the inputs loses nothing, and the same corners win.
        return x.astype(jnp.bfloat16).astype(np.float32)

    frame = np.arange(shape[1]).reshape(1, -1, 1, 1)
    real = (frame % 48 < 37) & (frame < shape[1] - 3)
    x, kernel = exact(normal(*shape)) * real, exact(normal(3, 3, shape[-1], 6, seed=1))

    def in_lanes(x, kernel):
        y, moments = cpu_conv.convolve_and_pool(
            cpu_conv.to_lanes(x, 2), kernel, cpu_conv.to_lanes(real, 2), dtype
        )
        return cpu_conv.from_lanes(y), moments

    def results(form):
        (y, moments), back = jax.vjp(form, x, kernel)
        dx, dkernel = back((normal(*y.shape, seed=2) * real[:, ::2], normal(2, 6, seed=3)))
        return y * real[:, ::2], moments, dx * real, dkernel

    plain = results(lambda x, kernel: convolution.convolve_and_pool(x, kernel, real, jnp.float32))
    tolerances = [1e-5] * 2 + [1e-5 if dtype == jnp.float32 else 1e-2] * 2
    for ours, theirs, tolerance in zip(results(in_lanes), plain, tolerances, strict=True):
        assert np.abs(ours - theirs).max() < tolerance * np.abs(theirs).max()


def test_the_pools_own_gradient_equals_automatic_differentiation():
    y = normal(2, 8, 5, 3)
    real = (np.arange(8) < np.array([[8], [5]]))[..., None, None]
    weights = normal(2, 4, 2, 3, seed=1) * real[:, ::2], normal(2, 3, seed=2)
    identity = np.pad(np.eye(3, dtype=np.float32)[None, None], ((1, 1), (1, 1), (0, 0), (0, 0)))

    def ours(y):
        return convolution.convolve_and_pool(y, identity, real, jnp.float32)

    def plain(y):
        cells = jnp.where(real, y, -9)[:, :, :4].reshape(2, 4, 2, 2, 2, 3)
        return cells.max((2, 4)), jnp.stack([(y**k * real).sum((0, 1)).mean(0) for k in (1, 2)])

    assert_close(*(jax.vjp(f, y)[1](weights) for f in (ours, plain)))


def test_equal_maxima_pass_the_gradient_on_once():
    def pooled(x):
        real, kernel = np.ones((2, 4, 1, 1), bool), np.zeros((3, 3, 1, 1), np.float32)
        kernel[1, 1] = 1
        return convolution.convolve_and_pool(x, kernel, real, jnp.bfloat16)[0].sum()

    assert jax.grad(pooled)(np.full((2, 4, 6, 1), 0.1, np.float32)).sum() == 2 * 2 * 3


@pytest.mark.parametrize("relative", [False, True])
def test_eq_5_to_8_the_three_masks_share_one_query_key_and_value(relative):
    h, masks = normal(5, 12), [EVERYONE, SAME, ~SAME]
    out, variables = run(Attention(2), h, h, masks, DISTANCES if relative else None)
    heads = [attend(variables["params"], h, h, mask, relative * DISTANCES) for mask in masks]
    assert_close(out, np.hstack(heads))


def test_eq_8_a_lone_speaker_gets_zero_from_other_speakers():
    out, _ = run(Attention(2), normal(5, 12), normal(5, 12), [~EVERYONE])
    assert not np.any(out)


def test_eq_9_to_11_four_attentions_are_mixed_and_fed_forward():
    h, original = normal(5, 12), normal(5, 12, seed=1)
    out, variables = run(
        IntraModalLayer(SETTINGS.model), h, original, EVERYONE, SAME, DISTANCES, train=False
    )
    p = variables["params"]
    heads = [attend(p["attention"], h, h, mask) for mask in (EVERYONE, SAME, ~SAME)]
    heads.append(attend(p["original_attention"], original, original, EVERYONE))
    z = layer_norm(p["attention_norm"], dense(p["mix"], np.hstack(heads)) + h)
    o = dense(p["contract"], np.maximum(0, dense(p["expand"], z)))
    assert_close(out, layer_norm(p["output_norm"], o + z))


def test_eq_12_to_15_one_modality_asks_and_the_other_answers():
    text, audio = normal(5, 12), normal(5, 12, seed=1)
    out, variables = run(
        CrossModalAttention(SETTINGS.model), text, audio, EVERYONE, DISTANCES, train=False
    )
    p = variables["params"]
    assert_close(out, layer_norm(p["norm"], text + attend(p["attention"], text, audio, EVERYONE)))


def test_eq_16_and_17_the_classifier_is_dense_tanh_dense():
    x = normal(5, 48)
    out, variables = run(Classifier(SETTINGS.model, 3), x, train=False)
    p = variables["params"]
    assert_close(out, dense(p["logits"], np.tanh(dense(p["hidden"], x))))


def test_smoothing_adds_the_means_of_each_turns_neighbours_by_speaker_and_reach():
    logits, present = normal(5, 3), np.array([True, True, True, False, True])
    turns = Turns(np.zeros(5, int), np.arange(5), SPEAKERS, np.zeros(5, int), np.zeros(5))
    out, variables = run(EmotionSmoothing(SETTINGS.model), logits, present, turns, train=False)
    p, centred = variables["params"], logits - logits.mean(1, keepdims=True)
    for i in range(5):
        evidence = [centred[i]]
        for group, reach in itertools.product((SAME[i], ~SAME[i]), (2, 8, 32)):
            weights = np.exp(-DISTANCES[i] / reach) * group * present * (np.arange(5) != i)
            evidence.append(weights @ centred / (weights.sum() + 1))
        gains = np.array([1, 0.3, 0.3, 0.3, 0, 0, 0]) + 5 * p["gains"]
        hidden = np.maximum((p["logits_kernel"] * evidence).sum((1, 2)) + p["bias"], 0)
        assert_close(out[i], gains @ evidence + dense(p["logits"], hidden))


def test_eq_19_a_turns_loss_is_minus_the_log_of_its_labels_probability():
    logits, labels = normal(4, 3), np.array([2, 1, 0, 0])
    losses = cross_entropy(Outputs(logits, logits), labels, SETTINGS)
    assert_close(losses, -np.log(softmax(logits, -1)[range(4), labels]))
