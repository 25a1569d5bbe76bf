"""Recordings through the command, `Recognizer` and the HTTP example, with a stored tiny run."""

import base64
import csv
import io
import json
import os
import runpy
import threading
from pathlib import Path

import pytest
import requests

from scfa_jax import Recognizer, Turn, UserError
from tests.asr.conftest import CALL
from tests.command import read_lines, scfa
from tests.trees import write_wav

ROOT = Path(__file__).parents[2]
RUN = ROOT / "tests/stored/format_4/run"
CUTS = [{"start": 0.5, "end": 2.0, "channel": 0}, {"start": 3.0, "end": 3.7, "channel": 1}]


@pytest.fixture(scope="module")
def recognizer():
    return Recognizer.load(RUN)


@pytest.fixture
def call(tmp_path):
    (tmp_path / "calls").mkdir()
    return write_wav(tmp_path / "calls/call.wav", CALL)


@pytest.fixture
def predict(recognizer, monkeypatch, library):
    monkeypatch.setattr(Recognizer, "load", lambda *_, **__: recognizer)
    return lambda *flags: scfa("predict", f"--workdir={RUN}", *flags)


def test_the_command_and_python_label_a_folder_alike(predict, recognizer, call, tmp_path, library):
    silent = write_wav(call.with_stem("silent"), 0 * CALL)
    flags = [f"--input={call.parent}", f"--transcripts={tmp_path}", "--language=de"]
    outcome = predict(*flags, f"--output={tmp_path}/all.jsonl", f"--summary={tmp_path}/all.csv")
    assert outcome.status == 0, outcome.err
    assert {language for _, language in library.heard} == {"de"}
    records = read_lines(tmp_path / "all.jsonl")
    assert [each["channel"] for each in records] == [0, 1, 0]
    assert [each.record() for each in recognizer.predict_file(call)] == records
    with (tmp_path / "all.csv").open(encoding="utf-8-sig") as file:
        (row,) = csv.DictReader(file)
    assert (row["conversation"], row["seconds"], row["speakers"]) == ("call", "6.4", "2")
    assert recognizer.predict_file(silent) == []
    assert predict(f"--input={silent}")[:2] == (0, "")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--transcripts=.", "--output=call.csv", "--overwrite"], "part of the input"),
        (["--summary=calls/summary.csv"], "part of the input"),
        (["--summary=notes.csv"], "--overwrite"),
        (["--summary=a.csv", "--output=a.csv"], "the same file"),
        (["--summary=a.html"], "end its name in .csv"),
    ],
)
def test_no_output_replaces_a_transcript_or_a_users_file(
    predict, call, tmp_path, monkeypatch, library, flags, message
):
    monkeypatch.chdir(tmp_path)
    Path("notes.csv").write_text("mine")
    assert message in predict("--input=calls", *flags).err
    assert not library.heard


def test_bytes_and_file_objects_are_heard_as_their_file_is(recognizer, tmp_path):
    def heard(audio):
        predictions = recognizer.predict([Turn(text="the", audio=audio, **cut) for cut in CUTS])
        return [(each.probabilities, each.channel, each.notes) for each in predictions]

    # At a low rate, the file fits into a pipe's buffer.
    data = (path := write_wav(tmp_path / "call.wav", CALL[:, :64_000:16], 1000)).read_bytes()
    (written := io.BytesIO()).write(data)
    reader, writer = os.pipe()
    os.write(writer, data)
    os.close(writer)
    expected = heard(path)
    assert heard(None) != expected
    with path.open("rb") as file, os.fdopen(reader, "rb") as pipe:
        for audio in (data, bytearray(data), written, file, pipe):
            assert heard(audio) == expected
        assert file.tell() == 0


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"audio": b""}, "no bytes"),
        ({"audio": b"not a sound"}, "Turn 0: its audio: corrupt"),
        ({"audio": bytes(3200), "sample_rate": 16_000}, "frombuffer"),
        ({"audio": io.StringIO("text")}, "'rb'"),
    ],
)
def test_bytes_that_are_no_sound_file_are_refused(recognizer, fields, message):
    with pytest.raises(UserError, match=message):
        recognizer.predict([Turn(text="the", **fields)])


def test_a_playlist_in_bytes_opens_no_file(recognizer, call, monkeypatch):
    monkeypatch.chdir(call.parent)
    playlist = b"ffconcat version 1.0\nfile call.wav\n"
    with pytest.raises(UserError, match="corrupt"):
        recognizer.predict([Turn(text="the", audio=playlist)])


def test_the_http_example(recognizer, call):
    server = runpy.run_path(str(ROOT / "examples/serve.py"))["make_server"](recognizer, 0)
    host, port = server.server_address
    assert host == "127.0.0.1"

    def post(body):
        (thread := threading.Thread(target=server.handle_request)).start()
        with requests.Session() as session:
            session.trust_env = False  # No proxy may take the request off this machine.
            reply = session.post(f"http://{host}:{port}/predict", data=body, timeout=60)
        thread.join()
        return reply.status_code, reply.json()

    sound = call.read_bytes()
    (expected,) = recognizer.predict([Turn(speaker="Ana", text="the", audio=sound)])
    turn = {"speaker": "Ana", "text": "the", "audio": base64.b64encode(sound).decode()}
    with server:
        assert post(json.dumps([turn])) == (200, [expected.record()])
        assert post(json.dumps([turn | {"audio": "AAAA"}]))[0] == 422
        for body in ("{", '"text"', '[{"path": 1}]', json.dumps([turn | {"audio": str(call)}])):
            assert post(body)[0] == 400
