import re
from pathlib import Path

import pytest
from ml_collections import ConfigDict

import scfa_jax
from scfa_jax.config import VARIANTS, default_workdir, flatten, load_settings, sweep_commands
from scfa_jax.errors import UserError
from scfa_jax.experiments.from_config import warn_of_unused
from scfa_jax.settings import Settings
from tests.command import scfa


@pytest.mark.parametrize("name", ["iemocap", "meld", "manifest"])
def test_corpus_configs_are_the_papers_model_from_any_folder(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = load_settings(name, {})
    assert settings == load_settings(f"configs/{name}.py", {})
    assert (settings.data.corpus, settings.model.width, settings.train.epochs) == (name, 300, 100)


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_changes_values_and_no_keys(variant):
    full, varied = (flatten(load_settings(c, {}).model_dump()) for c in ("meld", f"meld:{variant}"))
    assert varied.keys() == full.keys()
    assert varied != full


def test_variants_combine_and_overrides_take_their_keys_type():
    overrides = {
        "seed": "3",
        "data.root": "007",
        "data.relabel": "true",
        "audio.channels": "1,2,3,4",
    }
    settings = load_settings("iemocap:no_cfa, no_speaker", overrides)
    assert (settings.model.fusion, settings.model.speakers) == (False, False)
    assert (settings.seed, settings.data.root, settings.data.relabel) == (3, "007", True)
    assert settings.audio.channels == (1, 2, 3, 4)
    assert default_workdir("configs/meld.py:text_only,no_cfa") == Path("runs/meld-no_cfa-text_only")


@pytest.mark.parametrize(
    ("argument", "overrides", "message"),
    [
        ("meld:text_only,audio_only", {}, "text_only and audio_only contradict"),
        ("meld:textonly", {}, "Did you mean text_only"),
        ("elsewhere/meld.py", {}, "no config 'elsewhere/meld.py'"),
        ("meld", {"train.epoch": "3"}, "Did you mean train.epochs"),
        ("meld", {"train.epochs": "many"}, "train.epochs='many'"),
        ("meld", {"train.learning_rate": "nan"}, "train.learning_rate"),
        ("meld", {"train.parallel": "mpi"}, "'auto', 'jit' or 'pmap'"),
        ("meld", {"audio.channels": "(1,"}, "audio.channels"),
        ("meld", {"model.heads": "7"}, "multiple of model.heads"),
        ("meld:text_only", {"text.enabled": "false"}, "keep one"),
    ],
)
def test_a_mistake_is_named(argument, overrides, message):
    with pytest.raises(UserError, match=message):
        load_settings(argument, overrides)


def test_an_encoder_without_the_pretrained_variant_is_pointed_out(caplog):
    for argument in ("meld:pretrained", "meld"):
        warn_of_unused(load_settings(argument, {}), ["text.encoder"], argument)
    assert caplog.messages == ["text.encoder has no effect under --config=meld"]


@pytest.mark.parametrize(
    ("variants", "overrides", "kinds"),
    [
        ("", {}, ("glove_gru", "mel_cnn")),
        ("", {"model.pretrained": "true"}, ("bert", "whisper")),
        ("pretrained", {"audio.kind": "mel_cnn"}, ("bert", "mel_cnn")),
        ("pretrained", {"audio.features": "a.npz"}, ("bert", "precomputed")),
        ("", {"text.features": "a.npz", "text.kind": "Mine"}, ("Mine", "mel_cnn")),
    ],
)
def test_each_modality_gets_its_own_kind(variants, overrides, kinds):
    settings = load_settings(f"manifest:{variants}", overrides)
    assert (settings.text.kind, settings.audio.kind) == kinds


def test_references_follow_overrides_and_a_plain_get_config_takes_variants(tmp_path):
    (path := tmp_path / "mine.py").write_text(
        "from scfa_jax.config import default_config\n"
        "def get_config():\n"
        "    config = default_config()\n"
        "    config.model.hidden = 4 * config.model.get_ref('width')\n"
        "    return config\n"
    )
    commands = sweep_commands(f"{path}:text_only", "full,clstm+model.width=12", {"seed": "3"})
    full, narrow = (load_settings(*command) for command in commands.values())
    assert (full.model.hidden, narrow.model.hidden) == (1200, 48)
    assert (narrow.model.conversation, narrow.audio.enabled, narrow.seed) == ("clstm", False, 3)


def test_a_config_may_list_only_its_changes_and_is_left_as_it_was():
    config = ConfigDict({"seed": 2, "data": {}})
    config.data.split_seed = config.get_ref("seed") + 1
    settings = load_settings(config, {"seed": "5", "model.layers": "2"})
    assert (settings.data.split_seed, settings.model.layers) == (6, 2)
    assert config.to_dict() == {"seed": 2, "data": {"split_seed": 3}}


def test_help_lists_every_setting_with_a_description_and_the_version_is_told():
    for command in (["--help"], ["train", "--help"], ["sweep", "--help"]):
        text = scfa(*command).out
        for key in flatten(Settings().model_dump()):
            assert re.search(rf"^  {key}=.*\n {{6}}\S", text, re.MULTILINE), key
    assert scfa("--version").out == f"scfa {scfa_jax.__version__}\n"


def test_a_users_own_config_file_is_read_and_its_mistakes_are_named(tmp_path):
    text = (
        "from scfa_jax.config import default_config\n"
        "def get_config():\n    c = default_config()\n    c.{} = 5\n    return c\n"
    )
    (path := tmp_path / "mine.py").write_text(text.format("seed"))
    assert load_settings(str(path), {}) == Settings(seed=5)
    path.write_text(text.format("sede"))
    with pytest.raises(UserError, match=r"mine\.py.*sede"):
        load_settings(str(path), {})
