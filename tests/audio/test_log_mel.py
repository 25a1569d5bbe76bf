import librosa
import numpy as np
import pytest

from scfa_jax.audio.log_mel import FLOOR, log_mel


def test_features_are_librosas_log_mel_and_its_two_deltas():
    samples = np.random.default_rng(0).normal(0, 0.1, 8000).astype(np.float32)
    mel = librosa.feature.melspectrogram(
        y=samples, sr=16_000, n_fft=512, win_length=400, hop_length=160, window="hamming", n_mels=40
    )
    planes = [np.log(mel + FLOOR)]
    for _ in range(2):
        planes.append(librosa.feature.delta(planes[-1], width=5, mode="nearest"))
    np.testing.assert_allclose(log_mel(samples), np.stack(planes).T, rtol=1e-3, atol=1e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("samples", [1, 159, 160, 511])
def test_short_silence_gives_finite_frames(samples):
    frames = log_mel(np.zeros(samples, np.float32))
    assert frames.shape == (1 + samples // 160, 40, 3)
    assert np.isfinite(frames).all()
