from pathlib import Path

import pytest

from scfa_jax.config import VARIANTS, default_workdir, flatten, load_settings
from scfa_jax.errors import UserError
from scfa_jax.settings import Settings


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
        load_settings(argument, {"text.encoder": "mine"})
    assert caplog.messages == ["text.encoder has no effect under --config=meld"]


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
