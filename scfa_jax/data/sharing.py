"""Pieces of the feature cache in a place that outlives the machine."""

import functools
import json
import logging
from collections.abc import Collection, Iterable
from pathlib import Path

from scfa_jax.data.pieces import NOTES
from scfa_jax.runtime.hosts import is_leader
from scfa_jax.storage.building import build_once
from scfa_jax.storage.permissions import restrict
from scfa_jax.storage.remote import MARKER, Remote

log = logging.getLogger(__name__)


class SharedPieces:
    def __init__(self, place: str, folder: Path) -> None:
        """Shares the cache's `folder`, which is named after its recipe."""
        self._folder, self.url = folder, f"{place.rstrip('/')}/{folder.name}"
        names = Remote(self.url).listing()
        self._whole = {name.partition("/")[0] for name in names if name.endswith(MARKER)}

    def fetch(self, wanted: Collection[str], closed: int) -> None:
        """Copies the pieces that hold a clip with one of these content keys."""

        def fill(remote: Remote, scratch: Path) -> None:
            log.info("Fetching features from %s", remote.url)
            restrict(scratch, closed)
            remote.pull(remote.listing(), scratch)

        missing = set(wanted)
        for name in sorted(self._whole):
            if missing and not (self._folder / name).exists():
                remote = Remote(f"{self.url}/{name}")
                held = {content for content, *_ in json.loads(remote.read(NOTES) or "[]")}
                if held & missing:
                    build_once(self._folder / name, functools.partial(fill, remote))
                    missing -= held

    def offer(self, pieces: Iterable[Path]) -> None:
        for piece in pieces:
            if is_leader() and piece.name not in self._whole:
                log.info("Keeping features in %s/%s", self.url, piece.name)
                Remote(f"{self.url}/{piece.name}").push(piece)
                self._whole.add(piece.name)
