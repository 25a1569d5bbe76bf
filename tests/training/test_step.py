import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from scfa_jax.batch import PAD
from scfa_jax.data.groups import Grouping
from scfa_jax.run.checkpoints import best_epoch
from scfa_jax.training import step as step_module
from scfa_jax.training.loop import class_weights, is_finished
from scfa_jax.training.parallel import compile_step, place
from scfa_jax.training.state import make_optimizer
from scfa_jax.training.step import StepConstants
from tests import tiny

FIXED = StepConstants(0, np.float32([1, 2, 3]), tiny.constants())


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    """The second has fewer turns than there are devices."""
    talks = tiny.conversations(tmp_path_factory.mktemp("clips"), [7, 1, 3, 2])
    return [talks[:3], talks[3:]]


def train(steps, parallel, devices, chosen=None):
    """A step may be given in parts, as a tuple."""
    chosen = chosen or tiny.settings(train__parallel=parallel, audio__warp=0.1, audio__colour=0.5)
    steps = [parts if isinstance(parts, tuple) else (parts,) for parts in steps]
    model = tiny.model(chosen)
    state, losses = tiny.state(model, tiny.batch(steps[0][0], chosen)), []
    with pytest.MonkeyPatch.context() as patch:
        # Adam would hide a gradient of the wrong scale, and magnify rounding in one near zero.
        patch.setattr(step_module, "make_optimizer", lambda _: optax.sgd(0.1))
        state = state._replace(optimizer=optax.sgd(0.1).init(state.weights["params"]))
        cores = jax.devices("cpu")[:devices]
        step = compile_step(model, cores, len(steps[0]))
        for parts in steps:
            capacity = tiny.CAPACITY._replace(grouping=Grouping(4, 8) if devices > 1 else None)
            batches = [tiny.batch(talks, chosen, capacity, devices) for talks in parts]
            state, loss = step(state, FIXED, [place(model, cores, each) for each in batches])
            losses.append(loss)
    return jax.device_get((state, losses))


@pytest.fixture(scope="module")
def on_one_device(steps):
    return train(steps, "jit", 1)


@pytest.mark.parametrize("parallel", ["pmap", "jit"])
def test_four_devices_with_uneven_shards_equal_one(steps, on_one_device, parallel):
    held = (tiny.batch(steps[1], devices=4).rows["audio"].turn != PAD).sum(1)
    assert len(set(held)) == 3
    assert 0 in held
    state, losses = train(steps, parallel, 4)
    assert state.weights["batch_stats"]["audio"]["lflb_3"]["mean"].any()
    tiny.assert_close((state, losses), on_one_device, 1e-4)


def test_a_step_in_uneven_parts_equals_the_whole_step(steps):
    whole = train([steps[0] + steps[1]], "jit", 1, tiny.settings("text_only"))
    parts = train([tuple(steps)], "pmap", 2, tiny.settings("text_only", train__accumulate=2))
    tiny.assert_close(parts, whole)


def test_conversations_side_by_side_train_as_they_do_end_to_end(steps):
    chosen = tiny.settings("text_only,iein")
    tiny.assert_close(train(steps[:1], "pmap", 2, chosen), train(steps[:1], "jit", 1, chosen), 1e-4)


def test_the_loss_counts_labelled_turns_by_their_class_weight(steps):
    chosen = tiny.settings("text_only")
    model, batch = tiny.model(chosen), tiny.batch(steps[1], chosen)
    batch.turns.label[:2] = 2, PAD
    state = tiny.state(model, batch)
    logits = model.apply(state.weights | {"constants": tiny.constants()}, batch)
    _, loss = compile_step(model, jax.devices()[:1])(state, FIXED, [batch])
    tiny.assert_close(tuple(loss), (-3 * jax.nn.log_softmax(logits)[0, 2], 3))


def test_steps_in_bfloat16_fit_a_batch(steps):
    chosen = tiny.settings(train__learning_rate=0.01, train__warmup_steps=0)
    model, batch = tiny.model(chosen, dtype=jnp.bfloat16), tiny.batch(steps[0])
    step, state, losses = compile_step(model, jax.devices()[:1]), tiny.state(model, batch), []
    for _ in range(40):
        state, loss = step(state, FIXED, [batch])
        losses.append(float(loss.total / loss.weight))
    assert losses[-1] < 0.1 < 0.8 < losses[0]


@pytest.mark.parametrize("scale", [0.0, 0.01, 100.0])
def test_gradients_are_clipped_as_optax_does(scale):
    gradients = {"a": scale * jnp.arange(3.0), "b": scale * jnp.ones(2)}
    optimizer = make_optimizer(tiny.model())
    _, state = optimizer.update(gradients, optimizer.init(gradients), gradients)
    clipped, _ = optax.clip_by_global_norm(1).update(gradients, optax.EmptyState())
    tiny.assert_close(optax.tree.get(state, "mu"), optax.tree.scale(0.1, clipped))


def test_the_parts_above_the_utterance_encoders_learn_at_their_own_rate(steps):
    chosen = tiny.settings(
        train__learning_rate=1, train__warmup_steps=0, train__weight_decay=0, train__clip_norm=1e9
    )
    model = tiny.model(chosen.updated("train", conversation_rate=0.25))
    params = jax.device_get(tiny.state(model, tiny.batch(steps[0])).weights["params"])
    optimizer, ones = make_optimizer(model), jax.tree.map(np.ones_like, params)
    updates, _ = jax.jit(optimizer.update)(ones, optimizer.init(params), params)
    rates = {
        name: {round(-float(leaf.mean()), 3) for leaf in jax.tree.leaves(jax.device_get(part))}
        for name, part in updates.items()
    }
    slow = {"text_conversation", "audio_conversation", "text_to_audio", "audio_to_text"}
    assert {name for name in rates if rates[name] == {0.25}} == {"classifier", *slow}
    assert rates["text"] == rates["audio_turn"] == rates["text_smoothing"] == {1}


def history(losses, scores):
    pairs = enumerate(zip(losses, scores, strict=True), 1)
    return [{"epoch": i, "validation_loss": a, "validation_weighted_f1": b} for i, (a, b) in pairs]


def test_training_goes_on_while_either_the_loss_or_f1_improves():
    settings = tiny.settings(train__patience=2).train
    for records in (
        history([1, 2, 3, 4, 5, 6], [0.1, 0.2, 0.3, 0.4, 0.4, 0.3]),
        history([6, 5, 4, 3, 3, 4], [0.6, 0.5, 0.4, 0.3, 0.2, 0.1]),
    ):
        assert [is_finished(records[:n], settings) for n in range(7)] == [False] * 6 + [True]


def test_training_can_stop_by_the_loss_alone_and_keeps_the_first_best_f1():
    settings = tiny.settings(train__patience=2, train__epochs=5, train__stop_on="loss").train
    records = history([0.9, 0.7, 0.7, 0.8], [0.1, 0.2, 0.5, 0.5])
    assert [is_finished(records[:n], settings) for n in range(5)] == [False] * 4 + [True]
    assert best_epoch(records) == 3
    assert is_finished(history([5, 4, 3, 2, 1], [0] * 5), settings)


def test_balanced_class_weights_give_each_class_the_same_total():
    labels = np.array([0, 0, 0, 1, PAD])
    assert class_weights(labels, 3, 0.0).tolist() == [1, 1, 1]
    tiny.assert_close(class_weights(labels, 2, 1.0) * [3, 1], np.array([4, 4]))
