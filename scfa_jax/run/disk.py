"""What a finished run no longer needs."""

import contextlib
import logging
import shlex
from pathlib import Path

from rich.filesize import decimal

from scfa_jax.errors import UserError
from scfa_jax.run.locations import Place, resolved
from scfa_jax.storage.remote import Remote, is_remote

log = logging.getLogger(__name__)

STATES = "checkpoints/latest"


def log_disk_advice(workdir: Place) -> None:
    """Says how much of the run serves only further training, and how to delete that."""
    place = resolved(workdir)
    with contextlib.suppress(UserError, OSError):  # Advice must not fail a run that has finished.
        sizes = _file_sizes(place)
        if spare := sum(size for name, size in sizes.items() if name.startswith(f"{STATES}/")):
            log.info(
                "The run takes %s, of which %s serve only to resume it. This deletes them:\n  %s\n"
                "This copies the model alone, which then needs nothing of the run:\n  %s",
                decimal(sum(sizes.values())),
                decimal(spare),
                _removal(f"{place}/{STATES}"),
                shlex.join(["scfa", "export", f"--workdir={place}", "--output=FOLDER"]),
            )


def _file_sizes(place: str) -> dict[str, int]:
    if is_remote(place):
        return {name: size for name, (size, _) in Remote(place).listing().items()}
    files = filter(Path.is_file, Path(place).rglob("*"))
    return {path.relative_to(place).as_posix(): path.stat().st_size for path in files}


def _removal(folder: str) -> str:
    if folder.startswith("gs://"):
        return shlex.join(["gcloud", "storage", "rm", "--recursive", folder])
    if is_remote(folder):
        return f"(with the store's own client) {folder}"
    return shlex.join(["rm", "-r", folder])
