"""Where a run or an exported model lies. A remote one is worked on through a local copy."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from scfa_jax.errors import UserError
from scfa_jax.run.exported import PARTS, Exported
from scfa_jax.run.folder import EXPORT, HISTORY, METRICS, OUTPUTS, RESULTS, SCORED_SPLITS, SPEC, Run
from scfa_jax.run.lease import lease
from scfa_jax.storage.building import build_once
from scfa_jax.storage.cache import cache_folder, digest
from scfa_jax.storage.hub import SCHEME, HubError, hub_folder, is_hub_url
from scfa_jax.storage.remote import MARKER, Remote, is_remote

Place = str | os.PathLike[str]
# The parts of a remote run to download, by what is to be read.
MODEL = (*PARTS, HISTORY, "checkpoints/best/")
MODEL_AND_METRICS = (*MODEL, *(f"{split}/{METRICS}" for split in SCORED_SPLITS))
SCORES = ("config.json", HISTORY, SPEC, *RESULTS)


def open_run(place: Place, parts: tuple[str, ...] = MODEL) -> Run:
    """Opens a run or an exported model for reading."""
    if is_hub_url(place):
        return _open_published(str(place))
    run = _copy_of(Remote(str(place)), parts) if is_remote(place) else Run(Path(place))
    if not os.path.lexists(run.folder / EXPORT):
        return run
    (exported := Exported(run.folder, run.place)).refuse_links()
    return exported


def _open_published(url: str) -> Exported:
    """Opens a model on the hub. Only an exported one will do, since it may be a stranger's."""
    if not (found := re.fullmatch(rf"{SCHEME}([\w.-]+/[\w.-]+)(?:@(\w[\w./-]*))?/?", url)):
        raise UserError(f"{url} names no model. Write {SCHEME}OWNER/NAME, and @REVISION if any.")

    def download(*parts: str) -> Path:
        patterns = [f"{part}*" if part.endswith("/") else part for part in parts]
        try:
            return hub_folder(found[1], found[2], patterns)
        except HubError as error:
            raise UserError(
                f"Could not download {url} ({error}). Check its name and the network, and for a "
                "private model run `hf auth login`."
            ) from error

    # Another library's model has files of the same names, which may be gigabytes.
    if not (download(EXPORT) / EXPORT).exists():
        raise UserError(f"{url} has no {EXPORT}, so it is not a model that `scfa export` wrote.")
    return Exported(download(*PARTS), url)


def _copy_of(remote: Remote, parts: tuple[str, ...]) -> Run:
    """A local copy, which is downloaded again only once the run has changed."""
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

        own = ("config.json", EXPORT, *OUTPUTS)
        remote.pull((name for name in remote.listing() if name.split("/")[0] in own), folder)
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
