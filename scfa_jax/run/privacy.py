"""What an exported model must not say about the machine and the corpus that made it."""

from collections.abc import Callable

from scfa_jax.config import check_settings, flatten
from scfa_jax.run.resume import PLACES
from scfa_jax.settings import Settings
from scfa_jax.storage.cache import digest
from scfa_jax.storage.hub import is_hub_url

WITHHELD = "(not recorded)"  # Stands for a file of an encoder's, or for a run to start from.
HIDDEN = "checksum:"


def without_places(settings: Settings, is_public: Callable[[str], bool]) -> Settings:
    """The settings with no path or bucket in them. `is_public` judges an encoder's name."""
    values, defaults = settings.model_dump(), flatten(Settings().model_dump())
    for key, place in flatten(settings.model_dump()).items():
        if key not in (*PLACES, "data.prepared") or place == defaults[key]:
            continue
        section, _, field = key.rpartition(".")
        part = values[section] if section else values
        # A warm start may enable a modality, and would then open the files that it names.
        if not (section in settings.modalities or field == "start_from"):
            part[field] = defaults[key]
        elif field == "encoder":
            part[field] = place if is_public(place) else WITHHELD
        elif not (is_hub_url(place) or (field == "vectors" and place.lower() == "none")):
            part[field] = WITHHELD
    return check_settings(values)


def hidden_id(conversation: str) -> str:
    """A checksum in place of a conversation's id, which may be a path or a person's name."""
    return conversation if conversation.startswith(HIDDEN) else HIDDEN + digest(conversation)
