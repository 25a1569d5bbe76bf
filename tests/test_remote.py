"""gs:// places, through the real client and a local stand-in for the store."""

import itertools
import shutil
import socket
import subprocess
import sys
import uuid

import fsspec
import pytest
from gcp_storage_emulator.server import create_server

from scfa_jax import Recognizer, UserError
from scfa_jax.audio.clips import clip_of
from scfa_jax.encoders.mel_cnn.encoder import MelCnnEncoder
from scfa_jax.run import lease as lease_module
from scfa_jax.run.lease import lease
from scfa_jax.storage.remote import MARKER, Remote
from tests import calls, tiny
from tests.command import scfa
from tests.data.test_store import mel_store


@pytest.fixture(scope="module", autouse=True)
def store():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = create_server("127.0.0.1", port, in_memory=True, default_bucket="bucket")
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STORAGE_EMULATOR_HOST", f"http://127.0.0.1:{port}")
        # Or the client would ask Google for credentials, and for the bucket's kind.
        patch.setenv("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")
        for protocol in ("gs", "gcs"):
            patch.setitem(fsspec.config.conf, protocol, {"token": "anon"})
        patch.setattr(lease_module, "BEAT", 0.2)
        yield
    server.stop()


@pytest.fixture
def url():
    return f"gs://bucket/{uuid.uuid4().hex}"


def test_a_remote_run_resumes_on_a_new_machine_and_equals_a_local_one(url, tmp_path, monkeypatch):
    manifest, local = calls.write_manifest(tmp_path / "calls.csv"), tmp_path / "local"
    assert calls.train(manifest, local, "--config.train.epochs=3").result
    remote = Remote(url)
    remote.write("notes.txt", b"mine")
    assert calls.train(manifest, url, "--config.train.epochs=1").result
    # What a preempted machine leaves: its lease, and half a checkpoint.
    remote.write(lease_module.NAME, b"gone")
    remote.write("checkpoints/latest/2/notes/metadata", b"{")
    monkeypatch.setenv("SCFA_CACHE", str(tmp_path / "new machine"))
    outcome = calls.train(manifest, url, "--config.train.epochs=3")
    assert "Resuming after epoch 1" in outcome.err
    assert "Warning" not in outcome.err
    remote.pull(remote.listing(), copy := tmp_path / "copy")
    calls.assert_same_run(copy, local)
    assert sorted(path.name for path in copy.glob("checkpoints/latest/*")) == ["2", "3"]
    assert (copy / "notes.txt").read_text() == "mine"
    assert Recognizer.load(url).predict_file(manifest) == Recognizer.load(local).predict_file(
        manifest
    )
    assert f"{url} cannot be resumed" in calls.train(manifest, url, "--config.seed=1").err


def test_a_file_arrives_whole_whatever_its_last_bytes(url, tmp_path):
    contents = {str(i): b"x" * i + end for i, end in enumerate([b"", b"\r", b"\n", b"\r\n", b"--"])}
    for name, data in contents.items():
        (tmp_path / name).write_bytes(data)
    (remote := Remote(url)).push(tmp_path)
    assert {name: remote.read(name) for name in contents} == contents


def test_a_large_file_goes_up_in_few_requests(url, tmp_path, monkeypatch):
    (tmp_path / "large").write_bytes(data := bytes(range(256)) * 44_000)
    remote, requests = Remote(url), []
    call = remote._files.call
    monkeypatch.setattr(remote._files, "call", lambda *a, **k: requests.append(a) or call(*a, **k))
    remote.push(tmp_path)
    assert len(requests) == 1
    assert remote.read("large") == data


def test_the_client_is_the_one_that_needs_no_grpc(url, monkeypatch):
    monkeypatch.delenv("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT")
    monkeypatch.setenv("FSSPEC_GS", '{"token": "anon"}')
    script = f"from scfa_jax.storage.remote import Remote; print(type(Remote({url!r})._files))"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "gcsfs.core.GCSFileSystem" in done.stdout, done.stderr


def test_a_live_lease_refuses_a_second_writer_and_a_lost_one_stops_the_first(url):
    with lease(Remote(url)) as check:
        with pytest.raises(UserError, match="Another process"), lease(Remote(url)):
            pass
        check()
    with lease(Remote(url)) as check:
        Remote(url).write(lease_module.NAME, b"usurper")
        with pytest.raises(UserError, match="Another process"):
            check()


def test_a_marker_vouches_for_whole_files_wherever_an_upload_is_cut(tmp_path):
    def fill(folder, names, text):
        shutil.rmtree(folder, ignore_errors=True)
        for name, file in itertools.product(names, ("a/1", "z", MARKER)):
            (folder / name / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / name / file).write_text(text)

    local, there = tmp_path / "local", tmp_path / "there"
    fill(local, ["1", "2"], "old")
    (remote := Remote(str(there))).push(local)
    fill(local, ["2", "3"], "newer")
    seen = []

    def watched(call):
        def then_look(*arguments):
            call(*arguments)
            marked = [path.parent for path in there.glob(f"*/{MARKER}")]
            seen.append([{(f / name).read_text() for name in ("a/1", "z", MARKER)} for f in marked])

        return then_look

    with pytest.MonkeyPatch.context() as patch:
        for name in ("upload", "delete"):
            patch.setattr(remote, name, watched(getattr(remote, name)))
        remote.push(local)
    assert len(seen) == 10
    assert all(moment and all(len(texts) == 1 for texts in moment) for moment in seen)
    assert {name.split("/")[0] for name in remote.listing()} == {"2", "3"}


def test_prepared_features_serve_another_machine_until_a_clip_changes(url, tmp_path, monkeypatch):
    def features(machine, seed):
        (folder := tmp_path / machine).mkdir()
        monkeypatch.setenv("SCFA_CACHE", str(folder))
        clips = list(map(clip_of, tiny.conversations(folder, [3], seed)[0].turns))
        return list(map(mel_store(clips, url).read, clips))

    first = features("first", 0)
    monkeypatch.setattr(MelCnnEncoder, "extract", lambda *_, **__: 1 / 0)
    tiny.assert_close(features("second", 0), first, 0)
    with pytest.raises(ZeroDivisionError):
        features("third", 1)


def test_a_place_that_holds_no_run_is_named(url):
    assert f"{url} has no config.json" in scfa("eval", "--workdir", url, "--split=test").err
