"""faster-whisper itself, on a call spliced from real clips.

SCFA_TEST_WHISPER may name a folder with whisper-base, converted, in place of the download.
"""

import os

import numpy as np
import pytest

from benchmarks.transcription import clips, plain_words, right_share, splice, write_calls
from scfa_jax.audio.timeline import SAMPLE_RATE
from tests.asr.conftest import read
from tests.corpora.reading import SHARED, needs_shared
from tests.trees import write_wav

pytestmark = pytest.mark.real_weights
WHISPER = os.environ.get("SCFA_TEST_WHISPER", "base")


@pytest.fixture(autouse=True)
def extras(monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    pytest.importorskip("faster_whisper")


@needs_shared
def test_the_words_and_speakers_of_a_real_dialogue(tmp_path):
    jiwer = pytest.importorskip("jiwer")
    call, truth = splice(clips(SHARED / "meld_clips"))
    write_calls(tmp_path, call, truth)
    found = read(tmp_path, whisper=WHISPER)
    assert len(found) == 4
    for name, turns in found.items():
        assert jiwer.wer(plain_words(truth), plain_words(turns)) < 0.25, name
        assert (right_share(turns, truth) > 0.95) == (name != "mono"), name


def test_noise_and_chords_give_no_turns(tmp_path):
    times = np.arange(10 * SAMPLE_RATE) / SAMPLE_RATE
    pitches = np.outer([262, 330, 392], 1 + times // 0.5 % 4 / 8)
    chords = 0.1 * np.sin(2 * np.pi * pitches * times).sum(axis=0) * np.exp(-4 * (times % 0.5))
    noise = np.random.default_rng(0).normal(0, 0.02, len(times))
    assert read(write_wav(tmp_path / "hold.wav", np.stack([chords, noise])), whisper=WHISPER) == {}
