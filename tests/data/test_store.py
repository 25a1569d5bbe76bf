import functools
import operator
import os
import socket

import jax
import numpy as np
import pytest

from scfa_jax.audio import clips as clips_module
from scfa_jax.audio.clips import Clip
from scfa_jax.audio.decoding import decode, read_recording
from scfa_jax.audio.level import at_standard_level
from scfa_jax.audio.log_mel import log_mel
from scfa_jax.conversation import Turn
from scfa_jax.data import pieces
from scfa_jax.data import store as store_module
from scfa_jax.data.store import Store
from scfa_jax.encoders.mel_cnn.encoder import MelCnnEncoder
from scfa_jax.errors import UserError
from tests import tiny
from tests.trees import tone, write_wav


def clip(path, start=None, end=None, channel=None):
    return Clip(path, channel, start, end)


def mel_store(clips, shared="", **settings):
    encoder = MelCnnEncoder("audio", tiny.settings(**settings))
    extract = functools.partial(encoder.extract, training=False)
    return Store(clips, extract, encoder.recipe(training=False), encoder.frame_shape, shared)


def corpus_features(turns):
    MelCnnEncoder("audio", tiny.settings()).corpus_features({"train": turns}, training=True)


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SCFA_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def clips(tmp_path):
    sounds = [tone(0.1 * i, 16_000, 100 * i) for i in range(1, 8)]
    return [clip(write_wav(tmp_path / f"{i}.wav", sound)) for i, sound in enumerate(sounds)]


def test_the_store_returns_each_clips_features_across_pieces_and_processes(clips, monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_BYTES", 100 * 240)
    monkeypatch.setattr(clips_module, "CLIPS_PER_PROCESS", 2)
    store = mel_store(clips * 2)
    expected = [at_standard_level(log_mel, decode(each.source)) for each in clips]
    for actual, wanted in zip(map(store.read, clips[::-1]), expected[::-1], strict=True):
        # A worker's BLAS has fewer threads, which can move a value by one step of float16.
        np.testing.assert_allclose(actual, wanted, rtol=2**-10, atol=1e-5)
    for count in (len(clips), 2):
        frames = np.concatenate(expected[:count]).astype(float)
        wanted = frames.mean(0), np.maximum(frames.std(0), 0.1)
        tiny.assert_close(store.statistics(clips[:count]), wanted, 1e-3)


@pytest.mark.parametrize(("platform", "kept"), [("cpu", 0), ("gpu", 2)])
def test_clips_stay_in_memory_beside_an_accelerator_up_to_a_bound(
    clips, monkeypatch, platform, kept
):
    monkeypatch.setattr(jax, "default_backend", lambda: platform)
    monkeypatch.setattr(store_module, "KEPT_BYTES", 40 * 240)  # Clips have 11, 21, 31... frames.
    store = mel_store(clips)
    first, again = (list(map(store.read, clips)) for _ in range(2))
    tiny.assert_close(again, first, 0)
    assert sum(map(operator.is_, first, again)) == kept


def test_making_a_store_uses_no_network_and_prints_nothing(clips, monkeypatch, capsys):
    asked = []

    def refuse(*address, **_):
        asked.append(address)
        raise OSError

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    assert len(mel_store(clips).features[clips[0]].frames) == 11
    assert not asked
    assert not capsys.readouterr().out


@pytest.fixture
def decoded(monkeypatch):
    """The files that were decoded."""
    paths = []
    monkeypatch.setattr(
        clips_module, "read_recording", lambda *a: paths.append(a[0]) or read_recording(*a)
    )
    return paths


def test_only_clips_that_are_new_or_have_other_contents_are_extracted(clips, decoded):
    def extracted(chosen, **settings):
        decoded.clear()
        mel_store(chosen, **settings)
        return [int(path.stem) for path in decoded]

    assert [extracted(clips[:5]), extracted(clips), extracted(clips[2:])] == [
        [*range(5)],
        [5, 6],
        [],
    ]
    assert extracted(clips[:2], audio__max_seconds=0.3) == [0, 1]
    before = clips[0].source.stat()
    write_wav(clips[0].source, tone(0.1, 16_000, 900))
    os.utime(clips[0].source, ns=(before.st_atime_ns, before.st_mtime_ns))
    clips[1].source.chmod(0o600)
    clips[2] = clip(clips[2].source.rename(clips[2].source.with_name("20.wav")))
    assert extracted(clips) == [0]


def test_a_file_with_new_permissions_is_read_once_to_recognise_it(clips, monkeypatch):
    mel_store(clips)
    clips[0].source.chmod(0o640)
    read, checksum = [], pieces.file_checksum
    monkeypatch.setattr(pieces, "file_checksum", lambda path: read.append(path) or checksum(path))
    mel_store(clips)
    mel_store(clips)
    assert read == [clips[0].source]


def test_an_extraction_that_was_cut_short_resumes_on_another_machine(
    clips, decoded, monkeypatch, tmp_path
):
    monkeypatch.setattr(pieces, "PIECE_SECONDS", 0)
    encoder, shared = MelCnnEncoder("audio", tiny.settings()), str(tmp_path / "shared")

    def interrupted(missing):
        yield from encoder.extract(missing[:3], training=False)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Store(clips, interrupted, encoder.recipe(training=False), encoder.frame_shape, shared)
    monkeypatch.setenv("SCFA_CACHE", str(tmp_path / "other"))
    store = mel_store(clips[:4], shared)
    assert [int(path.stem) for path in decoded] == [0, 1, 2, 3]
    assert [len(store.read(each)) for each in clips[:4]] == [11, 21, 31, 41]


def test_turns_are_cut_from_a_recording_that_is_decoded_once(tmp_path, decoded):
    sides = np.stack([tone(2, 16_000, 200), tone(2, 16_000, 900)])
    path = write_wav(tmp_path / "call.wav", sides)
    cuts = [
        clip(path, 0, 1, 0),
        clip(path, 0.5, 1.5, 1),
        clip(path, 1, None, 0),
        clip(path, 3, 4, 0),
    ]
    store = mel_store(cuts)
    assert decoded == [path, path], "once for each channel"
    expected = at_standard_level(log_mel, decode(path, 1)[8000:24_000])
    np.testing.assert_array_equal(store.read(cuts[1]), expected)
    assert [len(store.features[cut].frames) for cut in cuts] == [101, 101, 101, 0]
    assert "past the recording's end" in store.features[cuts[3]].problem


def turns_with(tmp_path, good, bad):
    path = write_wav(tmp_path / "good.wav", tone(0.05, 16_000))
    found = [Turn(audio=path, end=0.05 + i * 1e-6) for i in range(good)]
    return found + [Turn(audio=tmp_path / f"{i}.wav", origin=f"m.csv:{i}") for i in range(bad)]


@pytest.mark.parametrize(("good", "bad"), [(0, 1), (979, 20), (5, 20)])
def test_too_many_missing_clips_stop_the_run(tmp_path, good, bad):
    with pytest.raises(UserError, match=f"(?s){bad} of {good + bad} clips.*m.csv:0"):
        corpus_features(turns_with(tmp_path, good, bad))


@pytest.mark.parametrize(("good", "bad"), [(1, 19), (980, 20)])
def test_a_few_missing_clips_are_each_named_once(tmp_path, caplog, monkeypatch, good, bad):
    monkeypatch.setattr(clips_module, "CLIPS_PER_PROCESS", 10_000)
    turns = turns_with(tmp_path, good, bad) * 2
    corpus_features(turns)
    assert sum("missing" in message for message in caplog.messages) == bad


def test_clips_that_are_all_corrupt_stop_the_run(tmp_path):
    (tmp_path / "a.wav").write_bytes(b"not sound")
    with pytest.raises(UserError, match="corrupt"):
        corpus_features([Turn(audio=tmp_path / "a.wav")])
