"""Extracted features in a place that outlives the machine, found there by the clips' contents."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from scfa_jax.audio.clips import Clip
from scfa_jax.runtime.hosts import is_leader
from scfa_jax.storage.building import build_once
from scfa_jax.storage.cache import digest, file_checksum
from scfa_jax.storage.remote import MARKER, Remote

log = logging.getLogger(__name__)


class SharedCopy:
    def __init__(self, place: str, recipe: Any, clips: Sequence[Clip]) -> None:
        files = {clip.source for clip in clips if isinstance(clip.source, Path)}
        checksums: dict[Any, str] = {path: file_checksum(path) for path in files if path.is_file()}
        key = digest(recipe, [(checksums.get(clip.source), *clip[1:]) for clip in clips])
        self._remote = Remote(f"{place.rstrip('/')}/{key}")
        self.url = self._remote.url

    def fetch(self, folder: Path) -> None:
        if not folder.exists() and MARKER in (names := self._remote.listing()):
            log.info("Fetching features from %s", self._remote.url)
            build_once(folder, lambda scratch: self._remote.pull(names, scratch))

    def offer(self, folder: Path) -> None:
        (folder / MARKER).touch()
        if is_leader() and MARKER not in self._remote.listing():
            log.info("Keeping the features in %s", self._remote.url)
            self._remote.push(folder)
