import numpy as np
import pytest

from scfa_jax.audio.clips import Clip
from scfa_jax.audio.decoding import decode
from scfa_jax.encoders.model_files import ModelFiles
from scfa_jax.encoders.whisper.encoder import WhisperEncoder
from scfa_jax.encoders.whisper.log_mel import whisper_mel, whisper_views
from scfa_jax.encoders.whisper.network import Whisper, convert_whisper, read_whisper
from tests import tiny
from tests.tiny import assert_close
from tests.tiny_encoders import write_whisper
from tests.trees import write_wav


def noise(samples):
    return np.random.default_rng(samples).normal(0, 0.1, samples).astype(np.float32)


@pytest.fixture
def files(tmp_path):
    return ModelFiles(str(write_whisper(tmp_path / "whisper")), "audio.encoder")


def test_a_clip_is_pooled_over_all_its_pieces_whatever_its_neighbours(files, tmp_path):
    lengths = (5000, 0, 40_000, 2)  # 2.5 s is three pieces.
    clips = [Clip(write_wav(tmp_path / f"{n}.wav", noise(n)), None, None, None) for n in lengths]
    chosen = {"audio__standard_level": False, "train__precision": "float32"}
    encoder = WhisperEncoder("audio", tiny.settings(audio__encoder=files.source, **chosen))
    encoder.fit(None)
    heard = list(encoder.extract(clips, training=True))
    assert [len(each.frames) for each in heard] == [3, 0, 3, 3]
    assert np.isfinite(heard[3].frames).all()
    (alone,) = encoder.extract(clips[:1], training=False)
    assert_close(alone.frames, heard[0].frames[:1], 1e-3)

    sizes, variables = convert_whisper(*read_whisper(files))
    pieces = np.array_split(whisper_mel(decode(clips[2].source), sizes.mels), 3)
    states = [Whisper(sizes).apply(variables, x[None], np.array([len(x)]))[:, 0] for x in pieces]
    states = np.concatenate(states, 1)
    assert_close(heard[2].frames[0], states.mean(1), 1e-3)


def test_training_also_hears_a_slower_telephone_and_a_faster_voice():
    plain, telephone, faster = whisper_views(noise(16_000), 80, 3)
    assert (len(plain), len(telephone), len(faster)) == (100, 108, 92)
    assert telephone[:, -10:].mean() < plain[:, -10:].mean() - 1
    assert telephone[:, :50].mean() == pytest.approx(plain[:, :50].mean(), abs=0.05)
