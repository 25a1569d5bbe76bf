"""`scfa export`, and exported models in a folder, in a bucket and on the hub.

`stored/exports/` has an export of `stored/format_4` for each format of export. Never edit one.
"""

import functools
import json
import logging
import os
import shlex
import shutil
import stat
import subprocess
import typing
from pathlib import Path

import huggingface_hub.constants
import jax
import numpy as np
import pytest
import safetensors.numpy

from scfa_jax import Recognizer, UserError
from scfa_jax.config import flatten, load_settings
from scfa_jax.experiments.from_config import complete_settings
from scfa_jax.experiments.prepare import prepare
from scfa_jax.inference.loading import load_model
from scfa_jax.parts import Parts
from scfa_jax.reports.model_card import CORPORA
from scfa_jax.run.disk import log_disk_advice
from scfa_jax.run.exported import EXPORT_VERSION, Exported
from scfa_jax.run.locations import open_run
from scfa_jax.run.resume import PLACES
from scfa_jax.settings import DataSettings
from scfa_jax.user_code import definition_checksum
from tests import calls, tiny
from tests.command import read_json, scfa
from tests.hub import local_hub

STORED = Path(__file__).parent / "stored"
RUNS = sorted(path.parent.name for path in STORED.glob("*/run"))
SOURCE = STORED / "format_4"
CALLS = SOURCE / "calls.csv"


def export(run, output, *flags):
    outcome = scfa("export", f"--workdir={run}", f"--output={output}", *flags)
    assert outcome.status == 0, outcome.err
    return output


def assert_predicts_as_stored(place):
    expected = read_json(SOURCE / "expected.json")["probabilities"]
    found = [p.probabilities for p in Recognizer.load(place).predict_file(CALLS)]
    assert found == [pytest.approx(each, abs=1e-3) for each in expected]


def assert_same_model(place, other):
    trees = [(run.read_model(), run.read_constants()) for run in map(open_run, (place, other))]
    jax.tree.map(np.testing.assert_array_equal, *trees)


def edit(path, **changes):
    """Changes a JSON file. Two underscores lead into a section."""
    values = read_json(path)
    for key, value in changes.items():
        *sections, field = key.split("__")
        functools.reduce(dict.__getitem__, sections, values)[field] = value
    path.write_text(json.dumps(values))


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(SOURCE / "run", tmp_path / "run")


@pytest.fixture
def model(tmp_path):
    return shutil.copytree(STORED / f"exports/format_{EXPORT_VERSION}", tmp_path / "model")


@pytest.fixture
def hub(tmp_path):
    with local_hub(tmp_path / "hub_cache") as hub:
        yield hub


def all_that_predicts(place):
    """What a scorer is made from, but for paths, and with learned embeddings by their words."""
    run = open_run(place)
    settings, spec, best = (
        flatten(run.read_settings().model_dump()),
        run.read_spec(),
        run.read_model(),
    )
    text = best.weights["params"]["text"]
    if "vectors" in text:
        words = spec.encoders["text"].values.pop("vocabulary")
        text["vectors"] = dict(zip(words, text["vectors"], strict=True)), words[0]
    states = {name: vars(state) for name, state in spec.encoders.items()}
    return (
        {key: settings[key] for key in settings.keys() - PLACES},
        vars(spec) | {"encoders": states},
        best,
    )


@pytest.mark.parametrize("name", RUNS)
def test_every_stored_run_exports_all_that_it_predicts_with(name, tmp_path):
    source = STORED / name
    output = export(source / "run", tmp_path / "model")
    jax.tree.map(np.testing.assert_array_equal, *map(all_that_predicts, (output, source / "run")))
    if source == SOURCE:  # Each other model would take seconds to compile.
        assert_predicts_as_stored(output)
    elif (source / "whisper").exists():  # Loading compares Whisper's weights with their checksum.
        load_model(open_run(output), "")
    files = contents(output)
    assert {name for name in files if "whisper" not in name} == {
        *("README.md", "config.json", "scfa_export.json", "model.safetensors", "inputs/inputs.json")
    }
    collections = {key.split("/")[0] for key in safetensors.numpy.load(files["model.safetensors"])}
    assert collections <= {"params", "batch_stats", "constants"}
    # The older runs' vocabularies spell out their first turn.
    words = open_run(output).read_spec().encoders["text"].values.get("vocabulary", [])
    assert "the kettle" not in " ".join(words)


@pytest.mark.parametrize("version", range(1, EXPORT_VERSION + 1))
def test_a_stored_export_predicts_what_it_did(version):
    assert_predicts_as_stored(STORED / f"exports/format_{version}")


def test_no_path_and_no_conversations_name_is_exported(tmp_path, hub):
    run = shutil.copytree(STORED / "format_3_pretrained/run", tmp_path / "run")
    places = ("code", "data__root", "data__prepared", "train__start_from", "text__vectors")
    edit(run / "config.json", **dict.fromkeys(places, "/home/secret/file"))
    edit(run / "config.json", text__encoder="secret/bert", audio__encoder="public/whisper")
    edit(run / "inputs/whisper/config.json", _name_or_path="/home/secret/whisper")
    (run / "inputs/code.py").write_text("ROOT = '/home/secret'")
    (run / "inputs/notes.txt").write_text("secret")
    hub.publish("public/whisper", STORED / "format_3_pretrained/whisper")
    huggingface_hub.hf_hub_download("public/whisper", "config.json")
    files = contents(export(run, tmp_path / "model"))
    assert [name for name, data in files.items() if b"secret" in data] == []
    assert b"| public/whisper |" in files["README.md"]


def test_eval_needs_the_corpus_named_and_leaves_out_what_the_run_did(run, model, tmp_path):
    edit(model / "config.json", data__root=str(CALLS))
    assert "Give that with --data" in scfa("eval", f"--workdir={model}", "--split=test").err
    # The test split gets one more conversation, which the run says that it left out.
    shutil.copy(SOURCE / "tones.wav", tmp_path)
    (calls := tmp_path / "calls.csv").write_text(
        CALLS.read_text() + "secret,A,never,tones.wav,0.2,0.6,glad,test\n"
    )
    edit(run / "inputs/inputs.json", left_out=["secret"])
    output = export(export(run, tmp_path / "first"), tmp_path / "second")
    assert b"secret" not in b"".join(contents(output).values())
    scores = scfa("eval", f"--workdir={output}", "--split=test", f"--data={calls}").result
    assert scores["loss"] == pytest.approx(read_json(run / "test/metrics.json")["loss"], abs=1e-3)


def test_the_card_gives_the_models_own_scores_and_keeps_labels_as_text(run, tmp_path):
    edit(run / "inputs/inputs.json", emotions=["<img src=x>", "[a](b)|\n# c"])
    edit(run / "test/metrics.json", weighted_f1=0.625, weighted_f1_interval=[0.5, 0.75])
    card = (export(run, tmp_path / "scored") / "README.md").read_text()
    assert r"| Emotions | \<img src=x\>, \[a\](b)\| # c |" in card
    assert "| test | 2 | 62.5% | 50.0% to 75.0% |" in card
    edit(run / "validation/metrics.json", utterances="<b>")
    assert "are damaged" in scfa("export", f"--workdir={run}", f"--output={tmp_path / 'no'}").err
    with (run / "history.jsonl").open("a") as history:  # Its best model has been lost.
        history.write('{"epoch": 2, "validation_weighted_f1": 1}\n')
    assert "62.5%" not in (export(run, tmp_path / "earlier") / "README.md").read_text()


def test_a_fold_with_learned_words_exports_what_it_predicts_with(tmp_path, one_device):
    talks = tiny.conversations(tmp_path, [2] * 8)
    own_words = [tiny.changed(each, 0, text=f"{each.id} {each.id}") for each in talks]
    manifest, run = tiny.write_manifest(tmp_path / "calls.csv", own_words), tmp_path / "run"
    fold = "--config.data.folds=2", "--config.train.epochs=1", "--config.model.conversation=none"
    assert calls.train(manifest, run, *fold).result
    ours, theirs = (
        [each.probabilities for each in Recognizer.load(place).predict_file(manifest)]
        for place in (export(run, tmp_path / "model"), run)
    )
    tiny.assert_close(ours, theirs)


def test_the_card_can_describe_every_corpus():
    assert set(CORPORA) == set(typing.get_args(DataSettings.model_fields["corpus"].annotation))


def test_nothing_is_overwritten_and_a_failure_leaves_nothing(run, model, tmp_path, monkeypatch):
    before = contents(tmp_path)
    for output in (model, run, run / "config.json"):
        assert "not an empty folder" in scfa("export", f"--workdir={run}", f"--output={output}").err
    assert "local folder" in scfa("export", f"--workdir={run}", "--output=gs://bucket/a").err
    training = "--config=manifest", f"--config.data.root={CALLS}"
    assert "is an exported model" in scfa(*training, f"--workdir={model}").err
    assert "scfa writes nothing" in scfa(*training, "--workdir=hf://owner/name").err

    def fill_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(safetensors.numpy, "save", fill_disk)
    assert "No space" in scfa("export", f"--workdir={run}", f"--output={tmp_path / 'new'}").err
    assert contents(tmp_path) == before
    monkeypatch.undo()
    export(run, tmp_path / "new")


def test_an_export_is_as_private_as_its_run(run, tmp_path):
    (run / "inputs/inputs.json").chmod(0o600)
    output = export(run, tmp_path / "model")
    assert not any(stat.S_IMODE(p.stat().st_mode) & 0o077 for p in (output, *output.rglob("*")))


def test_training_starts_from_an_export_as_from_its_run(run, model, hub):
    def prepared(source):
        overrides = {"data.root": str(CALLS), "train.start_from": str(source)}
        settings = complete_settings(load_settings("manifest:text_only", overrides), overrides)
        return settings.model, prepare(Parts(settings))

    hub.publish("owner/name", model)
    (shape, ours), (its_shape, theirs) = prepared("hf://owner/name"), prepared(run)
    assert shape == its_shape
    assert ours.spec.trained_on == theirs.spec.trained_on
    assert ours.spec.encoders["text"] == theirs.spec.encoders["text"]
    assert ours.weights["params"]["text"]
    jax.tree.map(np.testing.assert_array_equal, ours.weights, theirs.weights)


def test_a_model_comes_from_the_hub_by_revision_and_then_opens_offline(model, hub, monkeypatch):
    (model / "modeling.py").write_text("raise SystemExit")
    first = hub.publish("owner/name", model)
    assert_predicts_as_stored("hf://owner/name")
    assert "modeling.py" not in dict(hub.sent)
    edit(model / "scfa_export.json", temperature=2.5)
    hub.publish("owner/name", model)
    assert open_run(f"hf://owner/name@{first}").read_model().temperature != 2.5
    assert open_run("hf://owner/name").read_model().temperature == 2.5
    hub.commits.clear()
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    assert_same_model("hf://owner/name", model)
    assert_same_model(open_run("hf://owner/name").folder, model)  # The cache is made of links.


def test_what_is_not_an_exported_model_on_the_hub_is_named_and_not_downloaded(run, hub):
    hub.publish("owner/run", run)
    for url, message in {
        "hf://owner/run": "not a model that `scfa export` wrote",
        "hf://owner/absent": "Could not download hf://owner/absent",
        "hf://owner": "names no model",
        "hf://owner/run/inputs": "names no model",
    }.items():
        with pytest.raises(UserError, match=message):
            open_run(url)
    assert hub.sent == []


def test_an_export_opens_from_an_object_store_and_is_not_trained_into(model):
    before = contents(model)
    assert_same_model(f"file://{model}", model)
    flags = "--config=manifest", f"--config.data.root={CALLS}", f"--workdir=file://{model}"
    assert "is an exported model" in scfa(*flags).err
    assert contents(model) == before


@pytest.mark.parametrize(
    "name", ["model.safetensors", "scfa_export.json", "inputs", "inputs/inputs.json"]
)
def test_a_link_out_of_the_folder_is_refused(model, tmp_path, name):
    (model / name).symlink_to((model / name).rename(tmp_path / "outside"))
    with pytest.raises(UserError, match=f"{name} is a link"):
        Recognizer.load(model)


def test_a_pipe_is_refused(model):
    os.mkfifo(model / "inputs/pipe")
    with pytest.raises(UserError, match="special file"):
        Recognizer.load(model)


def test_paths_in_a_strangers_settings_are_never_used(model):
    places = ("code", "data__root", "data__prepared", "text__vectors", "text__features")
    edit(model / "config.json", **dict.fromkeys(places, "/outside"))
    edit(model / "config.json", audio__enabled=False, audio__encoder="outside/whisper")
    assert "outside" not in open_run(model).read_settings().model_dump_json()


def test_own_code_is_not_exported_and_runs_only_when_named(run, tmp_path):
    ran, code = tmp_path / "ran", run / "inputs/code.py"
    code.write_text(
        "from scfa_jax.encoders.mel_cnn.encoder import MelCnnEncoder\n"
        f"open({str(ran)!r}, 'w').close()\n"
        "class Mine(MelCnnEncoder): pass\n"
    )
    edit(run / "config.json", audio__kind="Mine")
    checksums = {"audio.kind": definition_checksum(code.read_bytes(), "Mine")}
    edit(run / "inputs/inputs.json", code=checksums)
    output = export(run, tmp_path / "model", f"--code={code}")
    assert not list(output.rglob("*.py"))
    assert "--code=FILE" in (output / "README.md").read_text()
    ran.unlink()
    planted = shutil.copy(code, output / "inputs")
    edit(output / "config.json", code=planted)
    with pytest.raises(UserError, match="--code=FILE"):
        Recognizer.load(output)
    assert not ran.exists()
    assert type(Recognizer.load(output, code=planted).encoders["audio"]).__name__ == "Mine"


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("model.safetensors", lambda data: data[:-1] + bytes([data[-1] ^ 1]), "have changed"),
        ("model.safetensors", lambda data: data[:100], "model.safetensors is damaged"),
        ("scfa_export.json", lambda data: b'{"format_version": 99}', "Upgrade scfa_jax"),
        ("scfa_export.json", lambda data: b"[]", "scfa_export.json is damaged"),
    ],
)
def test_a_damaged_or_newer_export_is_named(model, name, change, message):
    (model / name).write_bytes(change((model / name).read_bytes()))
    with pytest.raises(UserError, match=message):
        Recognizer.load(model)


def test_a_transposed_array_keeps_its_values(model, tmp_path):
    source, copy = open_run(model), Exported(tmp_path / "copy")
    weights = {"params": {"kernel": np.arange(6.0).reshape(2, 3).T, "scalar": np.float32(1)}}
    copy.write_model(source.read_spec(), source.read_model()._replace(weights=weights), {})
    check = functools.partial(np.testing.assert_array_equal, strict=True)
    jax.tree.map(check, copy.read_model().weights, weights)


def test_the_advice_on_disk_frees_what_it_says_and_spares_the_model(run, caplog):
    run = run.rename(run.with_name("it's a $(run)"))
    before = sum(map(len, contents(run).values()))
    with caplog.at_level(logging.INFO, "scfa_jax"):
        log_disk_advice(run)
        first, removal, _, exporting = caplog.messages[0].splitlines()
        assert shlex.split(removal)[2:] == [str(run / "checkpoints/latest")]
        subprocess.run(removal, shell=True, check=True)
        log_disk_advice(run)
    freed = before - sum(map(len, contents(run).values()))
    assert f"takes {before / 1000:.1f} kB, of which {freed / 1000:.1f} kB" in first
    assert shlex.split(exporting)[:3] == ["scfa", "export", f"--workdir={run}"]
    assert len(caplog.messages) == 1
    assert_same_model(run, SOURCE / "run")
