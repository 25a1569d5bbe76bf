"""Finds MELD's tables and clips, downloading and unpacking them into the cache where needed."""

import functools
import logging
import os
import shutil
from pathlib import Path
from typing import NamedTuple

from scfa_jax.corpora.archives import fingerprint, unpack
from scfa_jax.errors import UserError
from scfa_jax.storage.building import build_once
from scfa_jax.storage.cache import cache_folder
from scfa_jax.storage.hub import HubError, hub_file

log = logging.getLogger(__name__)


class Names(NamedTuple):
    table: str
    clips: str
    archive: str


LAYOUT = {
    "train": Names("train_sent_emo.csv", "train_splits", "train.tar.gz"),
    "validation": Names("dev_sent_emo.csv", "dev_splits_complete", "dev.tar.gz"),
    "test": Names("test_sent_emo.csv", "output_repeated_splits_test", "test.tar.gz"),
}
ARCHIVE = "MELD.Raw.tar.gz"
HUB_DATASET, HUB_REVISION = "declare-lab/MELD", "9abc51ee7903424ffb971297608aa6d3d0de3bfa"
ARCHIVE_URL = f"http://web.eecs.umich.edu/~mihalcea/downloads/{ARCHIVE}"
_COMMIT = "2d2011b409d3ca2d7e94460cd007d434b1d0a102"
TABLES_URL = f"https://raw.githubusercontent.com/declare-lab/MELD/{_COMMIT}/data/MELD"
SHA256 = {
    ARCHIVE: "a56b4407d574195cbce470d86f9c9d72fcfea59b0e34502ecd4babee4a5c613e",
    "train_sent_emo.csv": "d2fa2d6529cf03cac2989efec05c9b27d8fd2f4c8fc5974c7ae88aa537fa02db",
    "dev_sent_emo.csv": "2e89c6f8aa182d6f62f8c6331aece905ac7273ca4999660bfb5213e1d0370c1c",
    "test_sent_emo.csv": "8d37103938f7067600839fe29d5a114a6cd1bcdafb75bec101e06464c5006888",
}
_DEPTH = 4  # Enough for PARENT/MELD.Raw/train/train_splits.


def locate(root: Path | None, *, with_audio: bool) -> tuple[Path, dict[str, Path]]:
    """The corpus's place, and the path of each name in LAYOUT that it has."""
    root = root or _download(with_audio)
    found = _search(root) if root.is_dir() else {ARCHIVE: root}
    # What the user has already unpacked is not unpacked again.
    for archive in (*(names.archive for names in LAYOUT.values()), ARCHIVE):
        lacking = any(
            names.table not in found or (with_audio and names.clips not in found)
            for names in LAYOUT.values()
            if archive in (names.archive, ARCHIVE)
        )
        if lacking and archive in found:
            found = _search(_unpacked(found[archive], with_audio)) | found
    if LAYOUT["train"].table not in found:
        raise UserError(
            f"{root} holds no {LAYOUT['train'].table}. Name {ARCHIVE}, its unpacked folder or a "
            "folder of MELD's CSVs, or leave --config.data.root unset to download the corpus."
        )
    return root, found


def _search(root: Path) -> dict[str, Path]:
    """The shallowest path with each known name, and the first in sorted order among equals."""
    known = {ARCHIVE}.union(*LAYOUT.values())
    found: dict[str, Path] = {}
    folders = [root]
    for _ in range(_DEPTH):
        readable = (folder for folder in folders if os.access(folder, os.R_OK | os.X_OK))
        paths = sorted(path for folder in readable for path in folder.iterdir())
        found = {path.name: path for path in reversed(paths) if path.name in known} | found
        folders = [path for path in paths if path.name not in known and path.is_dir()]
    return found


def _unpacked(archive: Path, with_audio: bool) -> Path:
    whole = cache_folder("meld") / fingerprint(archive)
    if with_audio or whole.is_dir():
        return build_once(whole, functools.partial(unpack, archive, suffixes=(".csv", ".mp4")))
    tables = whole.with_name(f"{whole.name}-tables")
    return build_once(tables, functools.partial(unpack, archive, suffixes=(".csv",)))


def _download(with_audio: bool) -> Path:
    whole = cache_folder("meld") / "downloaded"
    if with_audio or whole.is_dir():
        return build_once(whole, _download_archive)
    return build_once(whole.with_name("downloaded-tables"), _download_tables)


def _download_archive(folder: Path) -> None:
    # Outside `folder`, so that a full disk while unpacking does not cost the download.
    downloads = cache_folder("meld") / "archive"
    for partial in list(downloads.rglob("*.incomplete")):  # Left by a process that was killed.
        partial.unlink()
    try:  # The hub's client resumes after a lost connection.
        options = {"repo_type": "dataset", "revision": HUB_REVISION, "local_dir": downloads}
        hub_file(HUB_DATASET, ARCHIVE, **options)
    except HubError as error:
        log.warning("The hub did not give %s (%s); trying its authors' server", ARCHIVE, error)
    # This downloads only if no file with the right checksum is there.
    unpack(_fetch(ARCHIVE_URL, downloads), folder, suffixes=(".csv", ".mp4"))
    shutil.rmtree(downloads)


def _download_tables(folder: Path) -> None:
    for names in LAYOUT.values():
        _fetch(f"{TABLES_URL}/{names.table}", folder)


def _fetch(url: str, folder: Path) -> Path:
    import pooch  # Slow to import, and seldom needed.
    import requests

    name = url.rpartition("/")[2]
    advice = "Try again, or get MELD another way and name it with --config.data.root."
    try:
        return Path(pooch.retrieve(url, SHA256[name], name, folder, progressbar=True))
    except requests.RequestException as error:
        raise UserError(f"Cannot download {url}: {error}. {advice}") from error
    except ValueError as error:
        raise UserError(f"{url} did not have the expected SHA-256 checksum. {advice}") from error
