"""The 3-D speech features of Chen et al. (2018): log-Mel, its delta and its delta-delta."""

import functools
from collections.abc import Callable

import numpy as np
import scipy.fft
import scipy.sparse
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

from scfa_jax.features.timeline import SAMPLE_RATE

WINDOW = SAMPLE_RATE * 25 // 1000  # Samples.
HOP = SAMPLE_RATE * 10 // 1000  # Samples.
FFT_SIZE = 512  # Samples.
MELS = 40
FLOOR = 1e-6  # Mel power, below a quiet room's: digital silence is no outlier.
FRAMES_PER_SECOND = SAMPLE_RATE // HOP
# Part of the feature cache's key. The last entry counts changes to decoding and to the code below.
RECIPE = (SAMPLE_RATE, WINDOW, HOP, FFT_SIZE, MELS, FLOOR, 4)


@functools.cache
def _bands(mels: int, fft_size: int) -> scipy.sparse.csr_array:
    """Slaney's triangles, as in librosa.filters, whose import takes each process over a second."""
    knee, growth = 15, 6.4 ** (1 / 27)  # The scale is linear up to 15 mels, which is 1 kHz.
    scale = np.linspace(0, knee + np.log(SAMPLE_RATE / 2000) / np.log(growth), mels + 2)
    edges = 1000 * np.where(scale < knee, scale / knee, growth ** (scale - knee))
    hertz = np.fft.rfftfreq(fft_size, 1 / SAMPLE_RATE)
    rows = [np.interp(hertz, e, [0, 2 / (e[2] - e[0]), 0]) for e in sliding_window_view(edges, 3)]
    return scipy.sparse.csr_array(np.array(rows, np.float32))


def mel_power(
    padded: Float[np.ndarray, " samples"],
    mels: int,
    fft_size: int,
    window: Callable[[int], np.ndarray],
) -> Float[np.ndarray, "frames mels"]:
    """The caller centres the frames. librosa's own STFT works in float64, and takes much longer."""
    taper = np.pad(window(WINDOW + 1)[:-1], (fft_size - WINDOW) // 2).astype(np.float32)
    spectrum = scipy.fft.rfft(sliding_window_view(padded, fft_size)[::HOP] * taper)
    return (_bands(mels, fft_size) @ (spectrum.real**2 + spectrum.imag**2).T).T.copy()


def log_mel(samples: Float[np.ndarray, " samples"]) -> Float[np.ndarray, "frames mels 3"]:
    """In float16, as stored, so that a model hears the same with and without the cache."""
    static = np.log(mel_power(np.pad(samples, FFT_SIZE // 2), MELS, FFT_SIZE, np.hamming) + FLOOR)
    delta = _delta(static)
    return np.stack([static, delta, _delta(delta)], -1, dtype=np.float16)


def _delta(x: Float[np.ndarray, "frames mels"]) -> Float[np.ndarray, "frames mels"]:
    """The slope over five frames, with the edges repeated."""
    x = np.concatenate([x[:1], x[:1], x, x[-1:], x[-1:]])
    return (x[3:-1] - x[1:-3] + 2 * (x[4:] - x[:-4])) / 10
