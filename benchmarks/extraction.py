"""One side of `benchmarks.compare features` or `whisper`: prints the clips that it does a second.

Each side first does a few clips, so that imports and compilation are not counted.
"""

import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import librosa
import numpy as np

from scfa_jax.audio.clips import Clip
from scfa_jax.conversation import Corpus
from scfa_jax.settings import Settings

WHISPER = "openai/whisper-small"

Extract = Callable[[Sequence[Path]], object]


def ours_features() -> Extract:
    from scfa_jax.encoders.mel_cnn.encoder import MelCnnEncoder

    encoder = MelCnnEncoder("audio", Settings())
    return lambda paths: list(encoder.extract(_clips(paths), training=False))


def librosa_features() -> Extract:
    def extract(path: Path) -> np.ndarray:
        samples, rate = librosa.load(path, sr=16_000)
        sizes = {"n_fft": 512, "win_length": 400, "hop_length": 160, "n_mels": 40}
        mel = librosa.feature.melspectrogram(y=samples, sr=rate, window="hamming", **sizes)
        parts = [np.log(mel + 1e-6)]
        for _ in range(2):
            parts.append(librosa.feature.delta(parts[-1], width=5, mode="nearest"))
        return np.stack(parts, -1)

    return lambda paths: list(map(extract, paths))


def ours_whisper() -> Extract:
    from scfa_jax.encoders.whisper.encoder import WhisperEncoder
    from scfa_jax.runtime.devices import tune_process

    tune_process()
    encoder = WhisperEncoder("audio", Settings().updated("audio", encoder=WHISPER))
    encoder.fit(Corpus((), {}))
    return lambda paths: list(encoder.extract(_clips(paths), training=False))


def transformers_whisper() -> Extract:
    import torch
    import transformers

    device = "cuda" if torch.cuda.is_available() else "cpu"
    prepare = transformers.WhisperFeatureExtractor.from_pretrained(WHISPER)
    encoder = transformers.WhisperModel.from_pretrained(WHISPER).encoder.to(device, torch.bfloat16)

    @torch.inference_mode()
    def extract(paths: Sequence[Path]) -> object:
        samples = [librosa.load(path, sr=16_000)[0] for path in paths]
        mels = prepare(samples, sampling_rate=16_000, return_tensors="pt").input_features
        states = encoder(mels.to(device, torch.bfloat16), output_hidden_states=True).hidden_states
        return torch.stack([each.mean(1) for each in states]).cpu()

    return lambda paths: [extract(paths[i : i + 4]) for i in range(0, len(paths), 4)]


def _clips(paths: Sequence[Path]) -> list[Clip]:
    return [Clip(path, None, None, None) for path in paths]


# With the clips to warm up on, and to time. Ours starts its workers, and meets every padded length.
SIDES = {
    "ours_features": (ours_features, 256, None),
    "librosa_features": (librosa_features, 8, None),
    "ours_whisper": (ours_whisper, 64, 64),
    "transformers_whisper": (transformers_whisper, 4, 8),
}

if __name__ == "__main__":
    make, warm_up, count = SIDES[sys.argv[1]]
    extract, paths = make(), sorted(Path(sys.argv[2]).iterdir())[:count]
    extract(paths[:warm_up])
    start = time.perf_counter()
    extract(paths)
    print(len(paths) / (time.perf_counter() - start))
