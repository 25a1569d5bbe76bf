"""A local folder's copy in an object store, where files are atomic and folders are not."""

import contextlib
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from scfa_jax.errors import UserError
from scfa_jax.storage.cache import file_stamp
from scfa_jax.storage.hub import is_hub_url

# A folder that should have this file counts only once it does. Orbax writes it too.
MARKER = "commit_success.txt"
UPLOAD_BLOCK = 64 * 2**20  # Bytes in a request. A checkpoint can be gigabytes.


def is_remote(place: object) -> bool:
    return "://" in str(place)


class Remote:
    """Names are relative, with forward slashes."""

    def __init__(self, url: str) -> None:
        import fsspec  # Local runs never pay for the import.

        if is_hub_url(url):  # fsspec would publish each file there, transcripts among them.
            raise UserError(
                f"{url} is on the Hugging Face hub, where scfa writes nothing. Name a folder or a "
                "bucket. To train on from a model there, give it as --config.train.start_from."
            )
        # Or gcsfs, which reads this as it is imported, asks for each bucket's kind over gRPC. Some
        # proxies block that, and only zonal buckets need it.
        os.environ.setdefault("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")
        self.url = url.rstrip("/")
        self._known: dict[str, tuple[int, ...]] = {}  # The local stamps of what is there too.
        with self._reaching():
            options = {} if is_remote(url.removeprefix("file://")) else {"auto_mkdir": True}
            self._files, self._root = fsspec.url_to_fs(
                self.url, use_listings_cache=False, **options
            )

    def listing(self) -> dict[str, Any]:
        """Lists the files, each with a version that changes when the file does."""
        with self._reaching():
            found = self._files.find(self._root, detail=True)
        versions = {
            path.removeprefix(f"{self._root}/"): (info["size"], str(info.get("mtime")))
            for path, info in found.items()
        }
        # An object's name may be anything, but it must stay inside the folder that it is copied to.
        return {
            name: version
            for name, version in sorted(versions.items())
            if not {"", ".", ".."} & set(name.split("/"))
        }

    def read(self, name: str) -> bytes | None:
        with self._reaching(), contextlib.suppress(FileNotFoundError):
            return self._files.cat_file(f"{self._root}/{name}")
        return None

    def write(self, name: str, data: bytes) -> None:
        with self._reaching():
            self._files.pipe_file(f"{self._root}/{name}", data)

    def upload(self, path: Path, name: str) -> None:
        """Uploads a file as a stream. gcsfs's other way can lose a last byte of value 13."""
        with (
            path.open("rb") as file,
            self._reaching(),
            self._files.open(f"{self._root}/{name}", "wb", block_size=UPLOAD_BLOCK) as there,
        ):
            shutil.copyfileobj(file, there)

    def delete(self, name: str) -> None:
        with self._reaching(), contextlib.suppress(FileNotFoundError):
            self._files.rm_file(f"{self._root}/{name}")

    def pull(self, names: Iterable[str], folder: Path) -> None:
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with self._reaching():
                self._files.get_file(f"{self._root}/{name}", str(folder / name))
            self._known[name] = file_stamp(folder / name)

    def push(self, folder: Path) -> None:
        """Sends what changed since the last pull or push, and deletes what has gone since then.

        At every moment, a marker there vouches for whole files.
        """
        paths = (path for path in folder.rglob("[!.]*") if path.is_file())
        now = {path.relative_to(folder).as_posix(): file_stamp(path) for path in paths}
        changed = [name for name, stamp in now.items() if stamp != self._known.get(name)]
        gone = self._known.keys() - now
        # Files at the top say what the folder is. Markers follow all that they vouch for.
        outdated = {name for name in gone if "/" not in name}
        for name in [*outdated, *filter(_is_marker, self._known.keys() & changed)]:
            self.delete(name)
        for name in sorted(changed, key=lambda name: (_is_marker(name), "/" in name, name)):
            self.upload(folder / name, name)
        for name in sorted(gone - outdated, key=lambda name: not _is_marker(name)):
            self.delete(name)
        self._known = now

    @contextlib.contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except ImportError as error:
            advice = "pip install 'scfa_jax[gcs]'" if self.url.startswith("gs:") else error
            raise UserError(f"{self.url} needs another package: {advice}") from error
        except Exception as error:  # Each store's client has its own errors.
            raise UserError(
                f"Cannot use {self.url} ({type(error).__name__}: {error}). Check that the bucket "
                "exists, and that this machine's account may read and write it."
            ) from error


def _is_marker(name: str) -> bool:
    return PurePosixPath(name).name == MARKER
