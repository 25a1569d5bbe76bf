"""The files of earlier formats, as the current one has them."""

from typing import Any


def migrate_settings(values: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had a setting that acted only in training. Newer ones default to what it did."""
    model = {key: value for key, value in values["model"].items() if key != "modality_dropout"}
    return values | {"model": model}


def migrate_inputs(fields: dict[str, Any]) -> dict[str, Any]:
    """Format 1 kept a scoring step's size, which held every window that the run had scored."""
    if "capacity" not in fields:
        return fields
    current = {key: value for key, value in fields.items() if key != "capacity"}
    return current | {"window_turns": fields["capacity"]["turns"], "started_from": ""}
