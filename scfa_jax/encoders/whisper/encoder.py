"""Whisper's pretrained weights, and each clip's pooled states."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from scfa_jax.audio.clips import Clip, ClipFeatures, extract_clips
from scfa_jax.conversation import Corpus
from scfa_jax.data.features import RowFormat
from scfa_jax.encoders.clip_encoder import ClipEncoder
from scfa_jax.encoders.model_files import ModelFiles, write_model
from scfa_jax.encoders.whisper.log_mel import ALTERATIONS, whisper_views
from scfa_jax.encoders.whisper.module import VIEWS, WhisperMix
from scfa_jax.encoders.whisper.network import Whisper, convert_whisper, read_whisper
from scfa_jax.encoders.whisper.pooling import mean_states
from scfa_jax.errors import UserError
from scfa_jax.runtime.precision import compute_dtype
from scfa_jax.spec import EncoderState
from scfa_jax.storage.cache import checksum

CLIPS_AT_A_TIME = 256
FOLDER = "whisper"  # Within a run's inputs/.


class WhisperEncoder(ClipEncoder):
    """A clip's "frames" are its views, each of which holds every layer's mean."""

    module = WhisperMix
    source_setting = "encoder"
    cores_as_devices = "no"  # Extraction shares one copy of the weights between threads.

    @property
    def row_format(self) -> RowFormat:
        return RowFormat(
            (self._sizes.layers + 1, self._sizes.width),
            np.float16,
            block=VIEWS,
            single_row_multiple=8 * VIEWS,
            spare_room=(1.2, 1.05),
            cpu_call=(32 * VIEWS, 1),
            accelerator_call=(32 * VIEWS, 16),
        )

    def extract(self, clips: Sequence[Clip], *, training: bool) -> Iterator[ClipFeatures]:
        views = VIEWS if training else 1
        mels = functools.partial(whisper_views, mels=self._sizes.mels, views=views)
        stream = extract_clips(clips, self.settings.audio, mels)
        while group := list(itertools.islice(stream, CLIPS_AT_A_TIME)):
            inputs = [view for each in group for view in each.frames]
            pooled = iter(mean_states(self._network(training), self._variables, inputs))
            for each in group:
                yield each._replace(frames=[next(pooled) for _ in each.frames])

    def recipe(self, *, training: bool) -> Any:
        views, dtype = ALTERATIONS if training else (), self._network(training).dtype
        return super().recipe(training=training), self.state.checksum, dtype, views

    def fit(self, corpus: Corpus) -> None:
        self.state.checksum = self._read(self.settings.audio.encoder)

    def save(self, folder: Path) -> None:
        config, tensors = read_whisper(self._files)
        # Only the sizes are needed, and other values may hold a path of the machine that saved it.
        sizes = {key: value for key, value in config.items() if isinstance(value, int)}
        write_model(folder / FOLDER, {"model_type": config["model_type"], **sizes}, tensors)

    def load(self, state: EncoderState, folder: Path) -> None:
        super().load(state, folder)
        damaged = UserError(f"The Whisper encoder in {folder} is damaged. Copy the run again.")
        try:
            found = self._read(str(folder / FOLDER))
        except UserError as error:  # Its advice is to change a setting, which would not help.
            raise damaged from error
        if found != state.checksum:
            raise damaged

    def release(self) -> None:
        self._variables = None

    def _read(self, source: str) -> str:
        """Loads the weights from a hub name or a folder, and returns their checksum."""
        self._files = ModelFiles(source, "audio.encoder")
        config, tensors = read_whisper(self._files)
        try:
            self._sizes, variables = convert_whisper(config, tensors)
        except KeyError as error:
            raise self._files.error(f"lacks {error}") from error
        self._variables = jax.device_put(variables)
        return checksum(tensors)

    def _network(self, training: bool) -> Whisper:
        """Clips that will be scored are encoded in float32, so that all machines agree.

        Folds share one set of features, so their training clips are scored too.
        """
        is_exact = not training or self.settings.data.is_folded
        precision = "float32" if is_exact else self.settings.train.precision
        return Whisper(self._sizes, compute_dtype(precision))
