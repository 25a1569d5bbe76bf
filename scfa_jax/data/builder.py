"""The TFDS builder that writes clips' features to ArrayRecord files."""

import contextlib
import functools
import io
import itertools
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from tqdm import tqdm

from scfa_jax.audio.clips import ClipFeatures, frame_sums

# TFDS holds a whole shard in memory while it writes it.
CLIPS_PER_SHARD = 512


class LocalInfo(tfds.core.DatasetInfo):
    def initialize_from_bucket(self) -> None:
        """Does nothing. TFDS would look every new dataset up on Google's servers."""


class ClipBuilder(tfds.core.dataset_builder.ShardBasedBuilder):
    """Writes a record for each clip, and apart from them the lengths that planning needs."""

    VERSION = tfds.core.Version("1.0.0")

    def __init__(
        self,
        folder: Path,
        extract: Callable[[], Iterator[ClipFeatures]],
        count: int,
        shape: tuple[int, ...],
    ) -> None:
        self._extract, self._count, self._shape = extract, count, shape
        super().__init__(data_dir=folder, file_format="array_record")

    def prepare(self) -> None:
        tfds.disable_progress_bar()
        offline = tfds.download.DownloadConfig(try_download_gcs=False)
        # TFDS reports on standard output, which is for results.
        with contextlib.redirect_stdout(io.StringIO()):
            self.download_and_prepare(download_config=offline)

    def read_notes(self) -> tuple[list[dict[str, Any]], np.ndarray]:
        """Each clip's length and faults; and the sums of all frames and of their squares."""
        folder = Path(self.data_dir)
        notes = json.loads((folder / "notes.json").read_bytes())
        return notes, np.load(folder / "sums.npy")

    def _info(self) -> tfds.core.DatasetInfo:
        frames = tfds.features.Tensor(
            shape=(None, *self._shape), dtype=np.float16, encoding="bytes"
        )
        return LocalInfo(builder=self, features=tfds.features.FeaturesDict({"frames": frames}))

    def _shard_iterators_per_split(self, dl_manager: Any) -> dict[str, list[Callable[[], Any]]]:
        examples = self._examples()
        full_shards, _ = divmod(self._count - 1, CLIPS_PER_SHARD)
        shard = functools.partial(itertools.islice, examples, CLIPS_PER_SHARD)
        return {"clips": [*[shard] * full_shards, lambda: examples]}

    def _examples(self) -> Iterator[tuple[int, dict[str, np.ndarray]]]:
        folder, notes, sums = Path(self.data_dir), [], np.zeros((2, *self._shape))
        bar = tqdm(
            self._extract(), "Extracting", self._count, unit=" clips", disable=None, leave=False
        )
        for i, clip in enumerate(bar):
            frames = np.asarray(clip.frames, np.float16).reshape(-1, *self._shape)
            sums += frame_sums(frames)
            notes.append(clip._asdict() | {"frames": len(frames)})
            yield i, {"frames": frames}
        (folder / "notes.json").write_text(json.dumps(notes))
        np.save(folder / "sums.npy", sums)
