"""The 3-D speech features of Chen et al. (2018): log-Mel, its delta and its delta-delta."""

import functools

import librosa
import numpy as np
from jaxtyping import Float

from scfa_jax.features.decoding import SAMPLE_RATE

WINDOW = SAMPLE_RATE * 25 // 1000  # Samples.
HOP = SAMPLE_RATE * 10 // 1000  # Samples.
FFT_SIZE = 512  # Samples.
MELS = 40
FLOOR = 1e-6  # Mel power, below a quiet room's: digital silence is no outlier.
FRAMES_PER_SECOND = SAMPLE_RATE // HOP
# Part of the feature cache's key. The last entry counts changes to decoding and to the code below.
RECIPE = (SAMPLE_RATE, WINDOW, HOP, FFT_SIZE, MELS, FLOOR, 1)


@functools.cache
def _filters(mels: int, fft_size: int) -> Float[np.ndarray, "mels bins"]:
    return librosa.filters.mel(sr=SAMPLE_RATE, n_fft=fft_size, n_mels=mels)


def mel_power(
    padded: Float[np.ndarray, " samples"], mels: int, fft_size: int, window: str
) -> Float[np.ndarray, "frames mels"]:
    """The caller centres the frames, since librosa would warn of clips shorter than the FFT."""
    spectrum = librosa.stft(
        padded, n_fft=fft_size, hop_length=HOP, win_length=WINDOW, window=window, center=False
    )
    return (_filters(mels, fft_size) @ (spectrum.real**2 + spectrum.imag**2)).T


def log_mel(samples: Float[np.ndarray, " samples"]) -> Float[np.ndarray, "frames mels 3"]:
    """In float16, as stored, so that a model hears the same with and without the cache."""
    static = np.log(mel_power(np.pad(samples, FFT_SIZE // 2), MELS, FFT_SIZE, "hamming") + FLOOR)
    delta = librosa.feature.delta(static, width=5, axis=0, mode="nearest")
    second = librosa.feature.delta(delta, width=5, axis=0, mode="nearest")
    return np.stack([static, delta, second], -1).astype(np.float16)
