"""What may and may not change the whole model's predictions."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import traverse_util

from scfa_jax.batch import PAD, Rows
from scfa_jax.config import load_settings
from scfa_jax.conversation import Conversation
from scfa_jax.encoders.mel_cnn.augmentation import augment
from scfa_jax.encoders.whisper.module import VIEWS, WhisperMix
from scfa_jax.training.state import initial_state
from tests import tiny
from tests.tiny import assert_close
from tests.trees import write_wav


@pytest.fixture(scope="module")
def talks(tmp_path_factory):
    return tiny.conversations(tmp_path_factory.mktemp("clips"), [5, 3, 7])


def build(talks, chosen=None):
    model = tiny.model(chosen)
    weights = tiny.jumbled(tiny.state(model, tiny.batch(talks, chosen)).weights)
    variables = weights | {"constants": tiny.constants()}
    return jax.jit(lambda batch: model.apply(variables, batch)), variables


@pytest.fixture(scope="module")
def built(talks):
    return build(talks)


@pytest.fixture(scope="module")
def forward(built):
    return built[0]


def test_more_padding_changes_nothing(forward, talks):
    assert_close(
        forward(tiny.batch(talks, capacity=tiny.ROOMY))[:15], forward(tiny.batch(talks))[:15]
    )


def test_what_the_padding_holds_changes_nothing(forward, talks):
    batch = tiny.batch(talks)
    clean = np.asarray(forward(batch))
    batch.rows["text"].values[batch.rows["text"].turn == PAD] = 3
    batch.rows["audio"].values[batch.rows["audio"].turn == PAD] = 50
    batch.turns.speaker[15:] = 0
    assert_close(forward(batch)[:15], clean[:15])


def test_neighbours_in_the_batch_change_nothing(forward, talks):
    assert_close(forward(tiny.batch(talks))[5:8], forward(tiny.batch(talks[1:2]))[:3])


def test_speakers_names_change_nothing_but_who_is_who_does(forward, talks):
    names = {"Ana": "Zed", "Bo": "Ana", "Cy": "007"}
    renamed = [dataclasses.replace(turn, speaker=names[turn.speaker]) for turn in talks[2].turns]
    before = forward(tiny.batch(talks[2:]))[:7]
    assert_close(forward(tiny.batch([Conversation("x", tuple(renamed))]))[:7], before)
    other = tiny.changed(talks[2], 3, speaker="Di")
    assert np.abs(forward(tiny.batch([other]))[:7] - before).max() > 1e-3


@pytest.mark.parametrize("change", [{"text": "never again"}, {"audio": None}])
def test_a_turn_is_judged_in_the_light_of_later_turns(forward, talks, change):
    after = forward(tiny.batch([tiny.changed(talks[0], 4, **change)]))
    assert np.abs(after[0] - forward(tiny.batch(talks[:1]))[0]).max() > 1e-3


def test_only_the_distances_between_turns_matter_and_not_their_positions(forward, talks):
    batch = tiny.batch(talks)
    before = np.asarray(forward(batch))[:15]
    batch.turns.position[:] += 1000
    assert_close(forward(batch)[:15], before)
    batch.turns.position[:] *= 2
    assert np.abs(forward(batch)[:15] - before).max() > 1e-3


def test_without_the_speaker_transformer_who_is_who_changes_nothing(talks):
    chosen = tiny.settings("no_speaker,text_only")
    forward, _ = build(talks, chosen)
    other = tiny.changed(talks[2], 3, speaker="Di")
    assert_close(forward(tiny.batch([other], chosen)), forward(tiny.batch(talks[2:], chosen)))


def test_degenerate_conversations_give_finite_outputs_and_gradients(built, talks, tmp_path):
    _, variables = built
    model, turn = tiny.model(), talks[0].turns[0]
    empty = write_wav(tmp_path / "empty.wav", np.zeros(0))
    silent = write_wav(tmp_path / "silent.wav", np.zeros(1))
    cases = {
        "one speaker": [dataclasses.replace(each, speaker="Ana") for each in talks[0].turns],
        "one turn": [turn],
        "no words": [dataclasses.replace(turn, text="")],
        "a 0-second clip": [dataclasses.replace(turn, audio=empty)],
        "one silent sample": [dataclasses.replace(turn, audio=silent)],
        "nothing at all": [dataclasses.replace(turn, text="", audio=None)],
    }

    @jax.jit
    @jax.value_and_grad
    def total(params, batch):
        options = {"train": True, "rngs": {"dropout": jax.random.key(0)}, "mutable": True}
        return jnp.square(model.apply(variables | {"params": params}, batch, **options)[0]).sum()

    for name, turns in cases.items():
        result = total(variables["params"], tiny.batch([Conversation(name, tuple(turns))]))
        assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(result)), name


def parameters(talks, variants):
    """Of the full-size model, without computing any."""
    settings = load_settings(f"meld:{variants}", {})
    constants = tiny.constants() | {"text": {"vectors": np.zeros((8, 300), np.float32)}}
    batch = tiny.batch(talks, settings)
    state = jax.eval_shape(
        lambda: initial_state(
            tiny.model(settings), jax.random.key(0), {"constants": constants}, batch
        )
    )
    flat = traverse_util.flatten_dict(state.weights["params"], sep="/")
    return {name: leaf.shape for name, leaf in flat.items()}, batch


@pytest.mark.parametrize(
    ("variant", "gone", "mixed", "classified"),
    [
        ("", "vectors", 4, 4),
        ("text_only", "audio", 4, 1),
        ("audio_only", "text", 4, 1),
        ("no_cfa", "_to_", 4, 2),
        ("no_context", "original", 2, 4),
        ("no_speaker", "vectors", 2, 4),
    ],
)
def test_a_removed_part_has_no_parameters_and_no_input(talks, variant, gone, mixed, classified):
    shapes, batch = parameters(talks, variant)
    assert not [name for name in shapes if gone in name]
    assert {shapes[name] for name in shapes if name.endswith("mix/kernel")} == {(mixed * 300, 300)}
    assert shapes["classifier/hidden/kernel"] == (classified * 300, 300)
    assert batch.rows.keys() == {"text", "audio"} - {gone}


def test_with_own_heads_a_turn_without_sound_is_judged_by_the_text_model_alone(talks):
    both = tiny.settings(model__own_heads=True)
    forward, variables = build(talks, both)
    mute = [tiny.changed(talks[0], 2, audio=None)]
    params = variables["params"] | {"classifier": variables["params"]["text_classifier"]}
    text_only = tiny.settings("text_only")
    alone = tiny.model(text_only).apply(variables | {"params": params}, tiny.batch(mute, text_only))
    differences = np.abs(forward(tiny.batch(mute, both)) - alone)[:5].max(1)
    assert (differences < 1e-5).tolist() == [False, False, True, False, False]


@pytest.mark.parametrize("change", [{"text": "never again"}, {"audio": None}, {"speaker": "Di"}])
def test_the_causal_variant_judges_a_turn_by_earlier_turns_only(talks, change):
    forward, _ = build(talks, tiny.settings("causal"))
    before, after = (
        forward(tiny.batch([talk]))[:7] for talk in (talks[2], tiny.changed(talks[2], 3, **change))
    )
    assert_close(after[:3], before[:3])
    assert np.abs(after[4:] - before[4:]).max() > 1e-3


def test_augmentation_gives_each_turn_one_filter_and_is_the_identity_at_zero():
    x = np.random.default_rng(0).normal(size=(1, 48, 40, 3)).astype(np.float32)
    turn, key = np.array([[0, 0, 1]]), jax.random.key(0)
    assert_close(augment(key, x, turn, 2, tiny.settings().audio), x)
    shift = augment(key, x, turn, 2, tiny.settings(audio__colour=1).audio)[0] - x[0]
    assert_close(shift[..., 1:], 0)
    assert_close(shift[:32], np.broadcast_to(shift[0], (32, 40, 3)))
    assert np.abs(shift[32] - shift[0]).max() > 0.1


def test_an_offset_shared_by_a_whisper_layers_features_changes_nothing():
    rng, encoder = np.random.default_rng(0), WhisperMix(tiny.settings())
    states, turn = rng.normal(size=(1, 2 * VIEWS, 5, 8)), np.arange(2).repeat(VIEWS)[None]
    constants = {"constants": {"mean": rng.normal(size=(5, 8)), "scale": np.full((5, 8), 0.1)}}

    def encode(states):
        arguments, keys = (Rows(states, turn, turn), 2), {"params": jax.random.key(0)}
        return encoder.apply(constants, *arguments, train=False, rngs=keys, mutable="params")[0]

    assert_close(encode(states + rng.normal(size=(1, 2 * VIEWS, 5, 1))), encode(states), 1e-4)
