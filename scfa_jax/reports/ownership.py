"""Which files are `scfa predict`'s own unedited output, and so may be replaced.

CSV and JSON Lines have no place for a mark, so each output's checksum is kept in the cache.
Where the cache cannot be used, no file counts as ours.
"""

import contextlib
from pathlib import Path

from scfa_jax.storage.cache import cache_folder, digest, file_checksum


def remember_output(path: Path) -> None:
    with contextlib.suppress(OSError):
        _receipt(path).write_text(file_checksum(path))


def is_own_output(path: Path) -> bool:
    try:
        return _receipt(path).read_text() == file_checksum(path)
    except OSError:
        return False


def _receipt(path: Path) -> Path:
    return cache_folder("outputs") / digest(str(path.resolve()))
