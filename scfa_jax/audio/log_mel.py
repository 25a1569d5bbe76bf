"""The 3-D speech features of Chen et al. (2018): log-Mel, its delta and its delta-delta."""

import functools
from collections.abc import Callable

import librosa
import numpy as np
import scipy.fft
import scipy.sparse
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

from scfa_jax.audio.timeline import SAMPLE_RATE
from scfa_jax.storage.atomic import atomic_write
from scfa_jax.storage.cache import cache_folder, digest

WINDOW = SAMPLE_RATE * 25 // 1000  # Samples.
HOP = SAMPLE_RATE * 10 // 1000  # Samples.
FFT_SIZE = 512  # Samples.
MELS = 40
DELTA_FRAMES = 5
FLOOR = 1e-6  # Mel power, below a quiet room's: digital silence is no outlier.
FRAMES_PER_SECOND = SAMPLE_RATE // HOP
# Part of the feature cache's key. The last entry counts changes to decoding and to the code below.
RECIPE = (SAMPLE_RATE, WINDOW, HOP, FFT_SIZE, MELS, FLOOR, 4)


def _librosa_filters(mels: int, fft_size: int) -> tuple[np.ndarray, np.ndarray]:
    bank = librosa.filters.mel(sr=SAMPLE_RATE, n_fft=fft_size, n_mels=mels)
    # A delta is linear in the frames, so the deltas of unit impulses are its weights.
    delta = librosa.feature.delta(np.eye(DELTA_FRAMES), width=DELTA_FRAMES, mode="nearest")
    return bank, delta[:, DELTA_FRAMES // 2].astype(np.float32)


@functools.cache
def _filters(mels: int, fft_size: int) -> tuple[scipy.sparse.csr_array, np.ndarray]:
    """The mel bank and the delta's weights, cached on disk as librosa takes a second to load."""
    try:
        path = cache_folder("filters") / f"{digest(RECIPE, mels, fft_size)}.npz"
        if not path.exists():
            with atomic_write(path) as file:
                np.savez(file, *_librosa_filters(mels, fft_size))
        with np.load(path) as arrays:
            bank, delta = arrays.values()
    except OSError:  # A read-only home has no cache.
        bank, delta = _librosa_filters(mels, fft_size)
    return scipy.sparse.csr_array(bank), delta


def mel_power(
    padded: Float[np.ndarray, " samples"],
    mels: int,
    fft_size: int,
    window: Callable[[int], np.ndarray],
) -> Float[np.ndarray, "frames mels"]:
    """The mel spectrogram of samples that the caller has padded to centre the frames.

    librosa's own STFT works in float64, and takes much longer.
    """
    taper = np.pad(window(WINDOW + 1)[:-1], (fft_size - WINDOW) // 2).astype(np.float32)
    spectrum = scipy.fft.rfft(sliding_window_view(padded, fft_size)[::HOP] * taper)
    return (_filters(mels, fft_size)[0] @ (spectrum.real**2 + spectrum.imag**2).T).T.copy()


def log_mel(samples: Float[np.ndarray, " samples"]) -> Float[np.ndarray, "frames mels 3"]:
    """The 3-D features in float16, so that they are the same with and without the cache."""
    static = np.log(mel_power(np.pad(samples, FFT_SIZE // 2), MELS, FFT_SIZE, np.hamming) + FLOOR)
    delta = _delta(static)
    return np.stack([static, delta, _delta(delta)], -1, dtype=np.float16)


def _delta(x: Float[np.ndarray, "frames mels"]) -> Float[np.ndarray, "frames mels"]:
    """The slope over a few frames, with the edges repeated."""
    padded = np.pad(x, ((DELTA_FRAMES // 2,) * 2, (0, 0)), "edge")
    weights = _filters(MELS, FFT_SIZE)[1]
    return sum((w * padded[i : i + len(x)] for i, w in enumerate(weights)), np.zeros_like(x))
