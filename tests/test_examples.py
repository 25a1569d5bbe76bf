"""Each example runs as its docstring says, and with them a user's own code in every command."""

import runpy
import shutil
import sys
from pathlib import Path

import pytest

from scfa_jax import Recognizer, UserError
from tests import tiny
from tests.command import read_json, read_lines, scfa

EXAMPLES = Path(__file__).parent.parent / "examples"
QUICK = [*tiny.FLAGS, "--config.train.epochs=1", "--config.train.parallel=jit"]


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    return tiny.write_manifest(folder / "calls.csv", tiny.conversations(folder, [4, 3, 5] * 2))


@pytest.fixture(scope="module")
def sweep(manifest):
    config = f"--config={EXAMPLES / 'conversation_encoder.py'}:text_only"
    variants = "--variants=full,model.conversation=SpeakerMean", "--seeds=1"
    places = f"--config.data.root={manifest}", f"--workdir={manifest.parent / 'sweep'}"
    assert scfa("sweep", config, *variants, "--test=all", "--workers=1", *places, *QUICK).result
    return manifest.parent / "sweep"


@pytest.fixture
def script(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_a_new_conversation_encoder_is_compared_with_scfa(sweep, manifest):
    variants = read_json(sweep / "summary.json")["variants"]
    assert variants["model.conversation=SpeakerMean"]["against_first"]
    run = sweep / "model.conversation=SpeakerMean/seed0"
    code = f"--code={EXAMPLES / 'conversation_encoder.py'}"
    scores = scfa("eval", f"--workdir={run}", "--split=test", code).result
    assert scores == read_json(run / "test/metrics.json")
    labelled = scfa("predict", f"--workdir={run}", f"--input={manifest}", code)
    assert labelled.out.count("\n") == 24
    assert set(
        Recognizer.load(run, code=run / "inputs/code.py").variables["params"]["text_conversation"]
    ) == {"Dense_0"}


def test_a_run_never_runs_code_by_itself_and_says_what_to_pass(sweep, tmp_path):
    run = shutil.copytree(sweep / "model.conversation=SpeakerMean/seed0", tmp_path / "run")
    code = run / "inputs/code.py"
    code.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\n" + code.read_text())
    config = (run / "config.json").read_text()
    (run / "config.json").write_text(
        config.replace(str(EXAMPLES / "conversation_encoder.py"), str(code))
    )
    assert "--code=FILE" in scfa("eval", f"--workdir={run}", "--split=test").err
    start = f"--config.train.start_from={run}", f"--workdir={tmp_path / 'next'}"
    assert "--config.code=FILE" in scfa("--config=manifest", *start).err
    assert not (tmp_path / "ran").exists()


def test_a_new_text_encoder_and_loss_train_and_must_stay_as_they_were(manifest, tmp_path):
    code = Path(shutil.copy(EXAMPLES / "utterance_encoder_and_loss.py", tmp_path))
    run, original = tmp_path / "run", code.read_text()
    command = f"--config={code}:text_only", f"--config.data.root={manifest}", f"--workdir={run}"
    assert scfa(*command, *QUICK).result
    plain = tmp_path / "plain"
    assert scfa(*command, *QUICK, "--config.train.loss=cross_entropy", f"--workdir={plain}").result
    focal, full = (read_lines(each / "history.jsonl")[0]["train_loss"] for each in (run, plain))
    assert focal < 0.9 * full
    code.write_text(original.replace("** 2", "** 3") + "\n\nclass Unrelated:\n    pass\n")
    assert "the code of train.loss has changed" in scfa(*command, *QUICK).err
    assert len(Recognizer.load(run, code=code).predict_file(manifest)) == 24
    code.write_text(original.replace("nn.relu", "nn.gelu"))
    with pytest.raises(UserError, match=r"code for text\.kind .* is not what"):
        Recognizer.load(run, code=code)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--config.model.conversation=clstn"], "Did you mean clstm?"),
        (["--config.text.kind=whisper"], "text.kind='whisper' is not built in"),
        (["--config.text.kind=ByteModule", "CODE"], "nor a subclass of Encoder"),
        (["--config.train.loss=absent", "CODE"], "nor a function"),
    ],
)
def test_a_name_that_stands_for_nothing_is_refused(manifest, tmp_path, flags, message):
    code = f"--config.code={EXAMPLES / 'utterance_encoder_and_loss.py'}"
    flags = [code if flag == "CODE" else flag for flag in flags]
    places = f"--config.data.root={manifest}", f"--workdir={tmp_path}"
    assert message in scfa("--config=manifest", *places, *flags).err


def test_features_from_another_model(script, manifest, tmp_path):
    output = script("precomputed_features.py", manifest, tmp_path / "run")
    assert output.split()[-1] in tiny.EMOTIONS


def test_a_tsne_plot(script, sweep, manifest, tmp_path):
    script("tsne.py", sweep / "full/seed0", manifest, tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_restoring_a_checkpoint(script, sweep, manifest):
    output = script("restore_checkpoint.py", run := sweep / "full/seed0", manifest)
    first = [each.emotion for each in Recognizer.load(run).predict_file(manifest)[:4]]
    assert output.split()[-4:] == first
