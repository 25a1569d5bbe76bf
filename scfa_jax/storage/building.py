"""Cache folders that are either whole or absent."""

import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from scfa_jax.errors import UserError


def build_once(folder: Path, fill: Callable[[Path], None]) -> Path:
    """Makes `folder` with `fill`, unless it exists. A second process waits for the first."""
    if folder.is_dir():
        return folder
    scratch = folder.with_name(f"{folder.name}.partial")
    try:
        with FileLock(f"{folder}.lock"):
            if not folder.is_dir():
                shutil.rmtree(scratch, ignore_errors=True)  # Left by a process that was killed.
                scratch.mkdir()
                try:
                    fill(scratch)
                    scratch.rename(folder)
                finally:
                    shutil.rmtree(scratch, ignore_errors=True)
    except OSError as error:
        raise UserError(
            f"Cannot make {folder}: {error}. Free some space, or set SCFA_CACHE to another folder."
        ) from error
    return folder
