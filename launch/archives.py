"""What leaves the laptop: the project's source, and the files that the user named."""

import hashlib
import tarfile
from collections.abc import Iterator
from pathlib import Path

from launch.errors import LaunchError
from launch.job import Job, is_remote

PROJECT = Path(__file__).resolve().parent.parent
# A list of what goes, since no list of what stays could foresee every corpus and key in a clone.
SOURCE = (
    "LICENSE",
    "README.md",
    "pyproject.toml",
    "setup.cfg",
    "configs/*.py",
    "launch/*.sh",
    "launch/constraints.txt",
    "scfa_jax/**/*.py",
    "scfa_jax/reports/templates/*",
)


def pack_project(archive: Path) -> None:
    with tarfile.open(archive, "w:gz", compresslevel=1, dereference=True) as tar:
        for path in sorted(path for pattern in SOURCE for path in PROJECT.glob(pattern)):
            name = path.relative_to(PROJECT)
            if not any(part.startswith(".") for part in name.parts):
                tar.add(path, name, recursive=False)


def pack_copies(job: Job, archive: Path) -> None:
    # Not compressed: most of a corpus is sound, which would take long and shrink little.
    with tarfile.open(archive, "w", dereference=True) as tar:
        for path, name in _local_files(job):
            tar.add(path, name)


def copies_stamp(job: Job) -> str:
    """Changes when the copies may have. We cannot see into a bucket, so each start reads it."""
    parts: list[object] = [(source, job.started) for source in job.copies if is_remote(source)]
    for path, name in _local_files(job):
        status = path.stat()
        parts.append((str(name), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:20]


def _local_files(job: Job) -> Iterator[tuple[Path, Path]]:
    for source in job.copies:
        if not is_remote(source):
            top = Path(source)
            yield from ((path, path.relative_to(top.parent)) for path in _walk(top, ()))


def _walk(path: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    """Follows links, which would dangle on the TPU. Skips hidden files, such as .env and .git."""
    if path.is_file():
        yield path
    elif path.is_dir():
        if path.resolve() in above:
            raise LaunchError(f"--copy: {path} links to a folder that holds it.")
        for child in sorted(path.iterdir()):
            if not child.name.startswith("."):
                yield from _walk(child, (*above, path.resolve()))
    elif not above:
        raise LaunchError(f"--copy: {path} does not exist.")
