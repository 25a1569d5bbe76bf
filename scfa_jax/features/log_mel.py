"""The 3-D speech features of Chen et al. (2018): log-Mel, its delta and its delta-delta."""

import functools

import librosa
import numpy as np
import scipy.fft
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

from scfa_jax.features.decoding import SAMPLE_RATE

WINDOW = SAMPLE_RATE * 25 // 1000  # Samples.
HOP = SAMPLE_RATE * 10 // 1000  # Samples.
FFT_SIZE = 512  # Samples.
MELS = 40
FLOOR = 1e-6  # Mel power, below a quiet room's: digital silence is no outlier.
FRAMES_PER_SECOND = SAMPLE_RATE // HOP
# Part of the feature cache's key. The last entry counts changes to decoding and to the code below.
RECIPE = (SAMPLE_RATE, WINDOW, HOP, FFT_SIZE, MELS, FLOOR, 2)


@functools.cache
def _filters(mels: int, fft_size: int, window: str) -> tuple[np.ndarray, np.ndarray]:
    taper = np.pad(librosa.filters.get_window(window, WINDOW), (fft_size - WINDOW) // 2)
    bands = librosa.filters.mel(sr=SAMPLE_RATE, n_fft=fft_size, n_mels=mels)
    return taper.astype(np.float32), np.ascontiguousarray(bands.T)


def mel_power(
    padded: Float[np.ndarray, " samples"], mels: int, fft_size: int, window: str
) -> Float[np.ndarray, "frames mels"]:
    """The caller centres the frames. librosa's own STFT works in float64, and takes much longer."""
    taper, bands = _filters(mels, fft_size, window)
    spectrum = scipy.fft.rfft(sliding_window_view(padded, fft_size)[::HOP] * taper)
    # Not BLAS, whose idle threads would spin on the cores that the model needs.
    return np.einsum("fb,bm->fm", spectrum.real**2 + spectrum.imag**2, bands)


def log_mel(samples: Float[np.ndarray, " samples"]) -> Float[np.ndarray, "frames mels 3"]:
    """In float16, as stored, so that a model hears the same with and without the cache."""
    static = np.log(mel_power(np.pad(samples, FFT_SIZE // 2), MELS, FFT_SIZE, "hamming") + FLOOR)
    delta = _delta(static)
    return np.stack([static, delta, _delta(delta)], -1, dtype=np.float16)


def _delta(x: Float[np.ndarray, "frames mels"]) -> Float[np.ndarray, "frames mels"]:
    """The slope over five frames, with the edges repeated."""
    x = np.concatenate([x[:1], x[:1], x, x[-1:], x[-1:]])
    return (x[3:-1] - x[1:-3] + 2 * (x[4:] - x[:-4])) / 10
