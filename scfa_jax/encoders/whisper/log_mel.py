"""Whisper's own log-Mel input, for a clip and for the augmented copies that training also uses."""

import librosa
import numpy as np
from jaxtyping import Float

from scfa_jax.audio.log_mel import mel_power
from scfa_jax.audio.timeline import SAMPLE_RATE

FFT_SIZE = 400  # Samples.
# Each further view's speed and sample rate. The encoder is frozen, so variety has to be there
# before it runs: other voices, and a telephone line.
ALTERATIONS = ((0.92, 8000), (1.08, SAMPLE_RATE))


def whisper_mel(
    samples: Float[np.ndarray, " samples"], mels: int
) -> Float[np.ndarray, "frames mels"]:
    padded = np.pad(np.pad(samples, (0, max(FFT_SIZE - len(samples), 0))), FFT_SIZE // 2, "reflect")
    power = mel_power(padded, mels, FFT_SIZE, np.hanning)[:-1]
    levels = np.log10(np.maximum(power, 1e-10))
    return (np.maximum(levels, levels.max() - 8) + 4) / 4


def whisper_views(samples: np.ndarray, mels: int, views: int) -> list[np.ndarray]:
    def altered(speed: float, rate: int) -> np.ndarray:
        sent = librosa.resample(samples, orig_sr=SAMPLE_RATE * speed, target_sr=rate)
        return librosa.resample(sent, orig_sr=rate, target_sr=SAMPLE_RATE)

    versions = [samples, *(altered(*view) for view in ALTERATIONS[: views - 1])]
    return [whisper_mel(version, mels) for version in versions]
