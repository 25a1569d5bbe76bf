"""Where things that can be made again are kept: downloads, features and compiled code."""

import hashlib
import os
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs


def cache_folder(name: str) -> Path:
    root = os.environ.get("SCFA_CACHE") or platformdirs.user_cache_dir("scfa_jax")
    folder = Path(root).expanduser().absolute() / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def digest(*parts: object) -> str:
    """A short key for plain values, the same in every process."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:20]


def checksum(arrays: Mapping[Any, np.ndarray]) -> str:
    return digest(
        sorted((name, zlib.crc32(np.ascontiguousarray(x).data)) for name, x in arrays.items())
    )


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def file_stamp(path: Path) -> tuple[int, ...]:
    """Changes when the file does, at no cost of reading it. Empty if there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return ()
    # Copying tools keep the modification time, but none can keep the change time.
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
