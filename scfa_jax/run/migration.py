"""The files of earlier formats, as the current one has them."""

from typing import Any


def migrate_settings(values: dict[str, Any]) -> dict[str, Any]:
    """Settings that are not named here default to what earlier formats did."""
    # Format 1 had this one, which acted only in training.
    model = {key: value for key, value in values["model"].items() if key != "modality_dropout"}
    # Until format 3, Whisper's states were mixed as they came.
    has_whisper = model["pretrained"] and values["audio"]["enabled"]
    # Until format 4, the conversation encoder had none of the additions to the paper.
    paper = {
        "positions": "absolute",
        "zero_branches": model["pretrained"],
        "turn_classifier": False,
        "smoothing": False,
    }
    return values | {
        # Until format 4, a manifest was read as it stood, and split by its conversations' ids.
        "data": {"as_written": True, "split_by": "id"} | values["data"],
        "model": paper | model,
        "text": {"split_characters": False, "sort_vocabulary": False} | values["text"],
        "audio": {"normalise": not has_whisper, "standard_level": False} | values["audio"],
        "train": {"stop_on": "loss", "crop_turns": 0} | values["train"],
    }


def migrate_inputs(fields: dict[str, Any]) -> dict[str, Any]:
    """Until format 4, no run recorded the conversations that it was trained on."""
    fields = {"trained_on": [], "left_out": []} | fields
    # Format 1 kept a scoring step's size, which held every window that the run had scored.
    if "capacity" not in fields:
        return fields
    current = {key: value for key, value in fields.items() if key != "capacity"}
    return current | {"window_turns": fields["capacity"]["turns"], "started_from": ""}
