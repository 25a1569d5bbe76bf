"""Files from the Hugging Face hub, through its own cache.

Its client is imported in each function, because that is slow and a finished run never needs it.
"""

import contextlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

SCHEME = "hf://"


class HubError(Exception):
    """The message is a short reason."""


def is_hub_url(place: object) -> bool:
    return str(place).startswith(SCHEME)


def is_hub_name(name: str) -> bool:
    """Whether it has the form of a repository's name. A relative path may have that too."""
    return re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name) is not None


def was_downloaded(repository: str, name: str) -> bool:
    """Whether this machine has that file of the hub. It asks no server."""
    import huggingface_hub

    with contextlib.suppress(ValueError):  # No repository can have that name.
        return isinstance(huggingface_hub.try_to_load_from_cache(repository, name), str)
    return False


def hub_cache() -> Path:
    import huggingface_hub.constants

    return Path(huggingface_hub.constants.HF_HUB_CACHE).resolve()


def hub_file(repository: str, name: str, **options: Any) -> Path:
    """Downloads a file. The options are those of `hf_hub_download`."""
    import huggingface_hub

    with _short_errors():
        return Path(huggingface_hub.hf_hub_download(repository, name, **options))


def hub_folder(repository: str, revision: str | None, patterns: Sequence[str]) -> Path:
    """Downloads the files that match, all from one commit. Offline, it gives the last copy."""
    import huggingface_hub

    with _short_errors():
        options: dict[str, Any] = {"revision": revision, "allow_patterns": list(patterns)}
        return Path(huggingface_hub.snapshot_download(repository, **options))


@contextlib.contextmanager
def _short_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The hub's client raises its HTTP library's errors too.
        raise HubError(str(error).strip().partition("\n")[0]) from error
