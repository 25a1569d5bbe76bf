"""A clip as the frozen Whisper encoder hears it: each layer's mean over time."""

import collections
import functools
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from scfa_jax.batch import VIEWS
from scfa_jax.cache import checksum
from scfa_jax.devices import products_in, side_by_side
from scfa_jax.features.clips import Clip, FrameFormat, Heard, hear
from scfa_jax.features.log_mel import RECIPE
from scfa_jax.features.whisper_mel import ALTERATIONS, whisper_views
from scfa_jax.pretrained.files import ModelFiles, write_model
from scfa_jax.pretrained.whisper import Whisper, convert_whisper, read_whisper
from scfa_jax.settings import AudioSettings

CLIPS_AT_A_TIME = 256
FRAMES_PER_CALL = 2048
# Pieces are padded to one of a few lengths, since each length is compiled. The padding is masked.
LENGTHS = (128, 192, 256, 320, 384, 448, 512, 640, 768, 1024, 1536, 2048)


class WhisperEars:
    """A stored "frame" is one view of the whole clip."""

    def __init__(self, files: ModelFiles, audio: AudioSettings, training_dtype: Any) -> None:
        """Clips to score are always encoded in float32, so that every machine gives the same."""
        # The weights are read again when they are needed, so that training does not hold them.
        config, tensors = read_whisper(files)
        try:
            self._sizes, _ = convert_whisper(config, tensors)
        except KeyError as error:
            raise files.error(f"lacks {error}") from error
        self._files, self._audio, self._variables = files, audio, None
        self._training_dtype, self.checksum = training_dtype, checksum(tensors)
        shape = (self._sizes.layers + 1, self._sizes.width)
        self.format = FrameFormat(shape, block=VIEWS, gap=0, multiple=8 * VIEWS)

    def hold(self) -> None:
        """Keeps the weights in memory, for a caller that will hear again and again."""
        self._variables = self._load()

    def _load(self) -> Any:
        return jax.device_put(convert_whisper(*read_whisper(self._files))[1])

    def save(self, folder: Path) -> None:
        write_model(folder, *read_whisper(self._files))

    def recipe(self, *, training: bool) -> Any:
        views, dtype = ALTERATIONS if training else (), self._model(training).dtype
        cut = self._audio.max_seconds, self._audio.standard_level
        return RECIPE, *cut, self.checksum, dtype, views, self.format.shape

    def _model(self, training: bool) -> Whisper:
        return Whisper(self._sizes, self._training_dtype if training else jnp.float32)

    def hear(self, clips: Sequence[Clip], *, training: bool) -> Iterator[Heard]:
        views = VIEWS if training else 1
        mels = functools.partial(whisper_views, mels=self._sizes.mels, views=views)
        variables = self._variables or self._load()
        stream = hear(clips, self._audio, mels)
        while group := list(itertools.islice(stream, CLIPS_AT_A_TIME)):
            inputs = [view for each in group for view in each.frames]
            pooled = iter(self._pool(self._model(training), variables, inputs))
            for each in group:
                yield each._replace(frames=[next(pooled) for _ in each.frames])

    def _pool(
        self, model: Whisper, variables: Any, inputs: Sequence[np.ndarray]
    ) -> Float[np.ndarray, "n ..."]:
        limit = 2 * self._sizes.positions
        by_length = collections.defaultdict(list)
        for i, log_mel in enumerate(inputs):
            for piece in np.array_split(log_mel, -(-len(log_mel) // limit)):
                length = min(limit, *(n for n in (*LENGTHS, limit) if n >= len(piece)))
                by_length[length].append((i, piece))
        calls = []
        for length, pieces in by_length.items():
            rows = max(FRAMES_PER_CALL // length, 1) if len(pieces) > 1 else 1
            calls += [(rows, length, pieces[i : i + rows]) for i in range(0, len(pieces), rows)]

        def encode(call: tuple[int, int, list[tuple[int, np.ndarray]]]) -> Array:
            rows, length, part = call
            log_mel = np.zeros((rows, length, self._sizes.mels), np.float32)
            frames = np.zeros(rows, np.int32)
            for row, (_, piece) in enumerate(part):
                log_mel[row, : len(piece)], frames[row] = piece, len(piece)
            return _sum_states(model, variables, log_mel, frames)

        sums, counts = np.zeros((len(inputs), *self.format.shape)), np.zeros((len(inputs), 1, 1))
        for (*_, part), totals in zip(calls, side_by_side(encode, calls), strict=True):
            for total, (i, piece) in zip(totals, part, strict=False):
                sums[i] += total
                counts[i] += len(piece[::2])
        return sums / counts


@functools.partial(jax.jit, static_argnums=0)
def _sum_states(
    model: Whisper, variables: Any, log_mel: Array, frames: Array
) -> Float[Array, "clips layers+1 width"]:
    with products_in(model.dtype):
        states: Any = model.apply(variables, log_mel, frames)
    real = 2 * jnp.arange(states.shape[2]) < frames[:, None]
    return jnp.where(real[..., None], states, 0).sum(2).swapaxes(0, 1)
