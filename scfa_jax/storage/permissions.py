"""What is made from a private file is no more readable than that file."""

import contextlib
import functools
import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

GROUP, OTHERS = stat.S_IRWXG, stat.S_IRWXO


def closed_bits(paths: Iterable[Path]) -> int:
    """The mode bits of the group, and of others, if they cannot read all that lies at these paths.

    A folder stands for everything in it. A file is also closed by a folder above it.
    """

    @functools.cache
    def closed_above(folder: Path) -> int:
        above = closed_above(folder.parent) if folder != folder.parent else 0
        return above | _closed(folder, stat.S_IXGRP, stat.S_IXOTH)

    bits = 0
    for given in paths:
        for path in (given, *given.rglob("*")) if given.is_dir() else (given,):
            bits |= _closed(path, stat.S_IRGRP, stat.S_IROTH)
            bits |= closed_above(Path(os.path.realpath(path)).parent)
    return bits


def is_missing(path: Path) -> bool:
    """Unlike `not path.exists()`, this is false within a folder that may not be entered."""
    try:
        path.stat()
    except (OSError, ValueError) as error:
        return not isinstance(error, PermissionError)
    return False


def restrict(path: Path, bits: int) -> None:
    """Takes these bits out of the path's mode."""
    if (mode := stat.S_IMODE(path.stat().st_mode)) & bits:
        path.chmod(mode & ~bits)


@contextlib.contextmanager
def as_private_as(paths: Iterable[Path]) -> Iterator[None]:
    """Tightens the umask of the whole process, so it is for the command and not for a library."""
    bits = closed_bits(paths)
    before = os.umask(GROUP | OTHERS)
    os.umask(before | bits)
    try:
        yield
    finally:
        os.umask(before)


def _closed(path: Path, group_bit: int, others_bit: int) -> int:
    try:
        status = path.stat()
    except OSError:  # Reading the file names the fault.
        return 0
    if status.st_mode & others_bit:
        return 0
    # A new file gets the process's group, which may be a wider one than this file's.
    is_shared = status.st_mode & group_bit and status.st_gid == os.getegid()
    return OTHERS if is_shared else GROUP | OTHERS
