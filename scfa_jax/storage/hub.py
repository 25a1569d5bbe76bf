"""Files from the Hugging Face hub, through its own cache."""

from pathlib import Path


class HubError(Exception):
    """The message is a short reason."""


def hub_file(repository: str, name: str) -> Path:
    import huggingface_hub  # Slow to import, and a finished run never needs it.

    try:
        return Path(huggingface_hub.hf_hub_download(repository, name))
    except Exception as error:  # The hub's client raises its HTTP library's errors too.
        raise HubError(str(error).strip().partition("\n")[0]) from error
