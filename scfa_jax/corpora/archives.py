"""Tar archives, nested ones included, to files."""

import gzip
import io
import tarfile
import zlib
from pathlib import Path
from typing import Any

from tqdm import tqdm

from scfa_jax.errors import UserError
from scfa_jax.storage.cache import digest

_CHUNK = 1 << 16  # Bytes.
_GZIP_MAGIC = b"\x1f\x8b"


def fingerprint(archive: Path) -> str:
    """Follows the contents, not the place, without reading them: gzip ends with their checksum."""
    try:
        with archive.open("rb") as file:
            head, size = file.read(_CHUNK), file.seek(0, io.SEEK_END)
            file.seek(max(0, size - _CHUNK))
            return digest(size, head, file.read())
    except OSError as error:
        raise UserError(f"Cannot read {archive}: {error.strerror}. Check the path.") from error


def unpack(archive: Path, folder: Path, *, suffixes: tuple[str, ...]) -> None:
    """Writes the files that have these suffixes. Inner archives are read in passing, not stored."""
    size, title = archive.stat().st_size, f"Unpacking {archive.name}"
    try:
        with (
            archive.open("rb") as file,
            tqdm.wrapattr(file, "read", size, desc=title, delay=1) as watched,
        ):
            _extract(watched, folder, suffixes)
    except tarfile.FilterError as error:
        raise UserError(f"{archive} is unsafe: {error}. Get it from its source.") from error
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise UserError(
            f"{archive} is not a whole tar archive ({error}). "
            "Download it again, or name the corpus's folder instead."
        ) from error


def _extract(stream: Any, folder: Path, suffixes: tuple[str, ...]) -> None:
    # tarfile's own decompression checks neither the checksum nor that the end was reached.
    if stream.peek(2).startswith(_GZIP_MAGIC):
        stream = gzip.GzipFile(fileobj=stream)
    with tarfile.open(fileobj=stream, mode="r|", bufsize=_CHUNK) as tar:
        for member in tar:
            if not member.isfile() or Path(member.name).name.startswith("._"):
                continue
            if member.name.endswith(".tar.gz"):
                _extract(tar.extractfile(member), folder, suffixes)
            elif member.name.endswith(suffixes):
                tar.extract(member, folder, filter="data")
    while stream.read(_CHUNK):
        pass
