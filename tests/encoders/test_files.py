import json

import pytest
import safetensors.numpy

from scfa_jax.errors import UserError
from scfa_jax.parts import Parts
from tests import tiny
from tests.tiny_encoders import write_bert, write_whisper


def start(source, modality="text", **overrides):
    overrides = {"text__window_tokens": 64, f"{modality}__encoder": source} | overrides
    encoder = Parts(tiny.settings("pretrained", **overrides)).encoders[modality]
    encoder.fit(None)
    return encoder


@pytest.fixture
def bert(tmp_path):
    return write_bert(tmp_path / "bert")


def test_the_upper_layers_are_tuned_and_the_rest_is_constant(bert):
    half, whole = start(bert, text__frozen=0.5), start(bert, text__frozen=0)
    assert set(half.state.constants["bert"]) == {"tokens", "positions", "norm", "layer_0"}
    assert set(half.initial_params["bert"]) == {"layer_1"}
    assert set(whole.initial_params["bert"]) == {"layer_0", "layer_1"}


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.json"])
def test_a_damaged_or_missing_file_is_named(bert, name):
    (bert / name).write_bytes(b"\x80 not this")
    with pytest.raises(UserError, match=f"has a .*{name}"):
        start(bert)
    (bert / name).unlink()
    with pytest.raises(UserError, match=f"has no {name}"):
        start(bert)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "gpt2"}, "'gpt2'; the supported types are bert"),
        ({"position_embedding_type": "relative_key"}, "only 'absolute'"),
        ({"num_hidden_layers": 3}, "lacks 'encoder.layer.2"),
    ],
)
def test_an_unsupported_model_is_refused(bert, change, message):
    config = json.loads((bert / "config.json").read_text())
    (bert / "config.json").write_text(json.dumps(config | change))
    with pytest.raises(UserError, match=message):
        start(bert)


def test_older_names_for_a_layer_norms_weights_are_read(bert):
    expected = start(bert).state.checksum
    tensors = safetensors.numpy.load((bert / "model.safetensors").read_bytes())
    old = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): value
        for name, value in tensors.items()
    }
    safetensors.numpy.save_file(old, bert / "model.safetensors")
    assert start(bert).state.checksum == expected


def test_an_unreachable_model_a_wrong_kind_and_too_long_a_window_are_named(bert, tmp_path):
    with pytest.raises(UserError, match=r"did not download.*--config\.text\.encoder"):
        start("nobody/nothing")
    with pytest.raises(UserError, match="neither a folder nor a name"):
        start(tmp_path / "absent")
    with pytest.raises(UserError, match="'whisper'; the supported"):
        start(write_whisper(tmp_path / "whisper"))
    with pytest.raises(UserError, match=r"'roberta'.*--config\.audio\.encoder"):
        start(bert, "audio")
    with pytest.raises(UserError, match="at most 64 tokens"):
        start(bert, text__window_tokens=65)
