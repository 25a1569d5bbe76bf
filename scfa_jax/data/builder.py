"""The TFDS builder that writes one piece of the feature cache as an ArrayRecord file."""

import contextlib
import io
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds


class LocalInfo(tfds.core.DatasetInfo):
    def initialize_from_bucket(self) -> None:
        """Does nothing. TFDS would look every new dataset up on Google's servers."""


class ClipBuilder(tfds.core.dataset_builder.ShardBasedBuilder):
    """A record for each clip's frames."""

    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, folder: Path, shape: tuple[int, ...]) -> None:
        self._shape = shape
        super().__init__(data_dir=folder, file_format="array_record")

    def write(self, clips: Iterable[np.ndarray]) -> None:
        self._examples = enumerate({"frames": frames} for frames in clips)
        tfds.disable_progress_bar()
        offline = tfds.download.DownloadConfig(try_download_gcs=False)
        # TFDS reports on standard output, which is for results.
        with contextlib.redirect_stdout(io.StringIO()):
            self.download_and_prepare(download_config=offline)

    def _info(self) -> tfds.core.DatasetInfo:
        frames = tfds.features.Tensor(
            shape=(None, *self._shape), dtype=np.float16, encoding="bytes"
        )
        return LocalInfo(builder=self, features=tfds.features.FeaturesDict({"frames": frames}))

    def _shard_iterators_per_split(self, dl_manager: Any) -> dict[str, list[Callable[[], Any]]]:
        return {"clips": [lambda: self._examples]}
