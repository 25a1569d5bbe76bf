"""Where a run lies. One in an object store is worked on through a local copy."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from scfa_jax.errors import UserError
from scfa_jax.run.folder import HISTORY, OUTPUTS, RESULTS, SPEC, Run
from scfa_jax.run.lease import lease
from scfa_jax.storage.building import build_once
from scfa_jax.storage.cache import cache_folder, digest
from scfa_jax.storage.remote import MARKER, Remote, is_remote

Place = str | os.PathLike[str]
# The parts of a remote run to download, by what is to be read.
MODEL = ("config.json", HISTORY, "inputs/", "checkpoints/best/")
SCORES = ("config.json", HISTORY, SPEC, *RESULTS)


def open_run(place: Place, parts: tuple[str, ...] = MODEL) -> Run:
    """Opens a run for reading. A remote one is downloaded again only once it has changed."""
    if not is_remote(place):
        return Run(Path(place))
    remote = Remote(str(place))
    files = {name: version for name, version in remote.listing().items() if name.startswith(parts)}
    key = digest(remote.url, parts)

    def fill(folder: Path) -> None:
        remote.pull(files, folder)
        _drop_unfinished(folder / "checkpoints/best")
        for outdated in folder.parent.glob(f"{key}-*/"):
            if outdated != folder:
                shutil.rmtree(outdated, ignore_errors=True)

    copy = cache_folder("runs") / f"{key}-{digest(files)}"
    return Run(build_once(copy, fill), remote.url)


@contextlib.contextmanager
def claim_run(place: Place) -> Iterator[Run]:
    """Opens a run for writing, and keeps other writers out."""
    if not is_remote(place):
        with (run := Run(Path(place))).claim():
            yield run
        return
    remote = Remote(str(place))
    with lease(remote) as check:
        folder = cache_folder("runs") / digest(remote.url)
        shutil.rmtree(folder, ignore_errors=True)  # Left by a process that was killed.

        def publish() -> None:
            check()
            remote.push(folder)

        own = (name for name in remote.listing() if name.split("/")[0] in ("config.json", *OUTPUTS))
        remote.pull(own, folder)
        with (run := Run(folder, remote.url, publish)).claim():
            _drop_unfinished(folder / "checkpoints/latest")  # No model counts without its state.
            try:
                yield run
                publish()
            except UserError as error:
                raise UserError(str(error).replace(str(folder), remote.url)) from error
        shutil.rmtree(folder)


def read_file(place: str, name: str) -> bytes | None:
    if is_remote(place):
        return Remote(place).read(name)
    path = Path(place, name).expanduser()
    return path.read_bytes() if path.is_file() else None


def write_file(place: str, name: str, text: str) -> None:
    if is_remote(place):
        Remote(place).write(name, text.encode())
    else:
        Run(Path(place)).write_text(name, text)


def resolved(place: Place) -> str:
    return str(place).rstrip("/") if is_remote(place) else str(Path(place).expanduser().resolve())


def _drop_unfinished(folder: Path) -> None:
    """Deletes the checkpoints whose upload was cut short."""
    for path in folder.glob("[0-9]*/"):
        if not (path / MARKER).exists():
            shutil.rmtree(path)
