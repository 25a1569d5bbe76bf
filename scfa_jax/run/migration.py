"""The files of earlier formats, as the current one has them."""

from typing import Any


def migrate_settings(values: dict[str, Any]) -> dict[str, Any]:
    """Fills in each setting that a run lacks with the value that does what its release did."""
    # Format 1 had this one, which acted only in training.
    model = {key: value for key, value in values["model"].items() if key != "modality_dropout"}
    # Until format 4, this one setting chose both encoders. `check_settings` still reads it so.
    pretrained = model.get("pretrained", False)
    # Until format 3, Whisper's states were mixed as they came.
    has_whisper = pretrained and values["audio"]["enabled"]
    # Until format 4, the conversation encoder had none of the additions to the paper.
    paper = {
        "positions": "absolute",
        "zero_branches": pretrained,
        "turn_classifier": False,
        "smoothing": False,
    }
    return values | {
        # Until format 4, a manifest was read as it stood, and split by its conversations' ids.
        "data": {"as_written": True, "split_by": "id"} | values["data"],
        "model": paper | model,
        "text": {"split_characters": False, "sort_vocabulary": False} | values["text"],
        "audio": {
            "normalise": not has_whisper,
            "standard_level": False,
            "scoring_precision": "float32",
        }
        | values["audio"],
        "train": {"stop_on": "loss", "crop_turns": 0, "conversation_rate": 1.0} | values["train"],
    }


def migrate_spec(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields of inputs.json, as those of a `ModelSpec`."""
    if "vocabulary" not in fields:
        return fields
    # Until format 4, the text encoders' values lay at the top, and `encoders` held only checksums.
    text = {"vocabulary": fields["vocabulary"]}
    if fields["bert"]:
        text = {"tokenizer": fields["tokenizer"], "sizes": fields["bert"]}
    return {
        "emotions": fields["emotions"],
        "encoders": {
            name: {"values": values, "checksum": fields["encoders"].get(name, "")}
            for name, values in {"text": text, "audio": {}}.items()
        },
        "code": {},
        "started_from": fields.get("started_from", ""),
        "trained_on": [],  # No run recorded the conversations that it was trained on.
        "left_out": [],
        # Format 1 kept a scoring step's size, which held every window that the run had scored.
        "window_turns": fields.get("window_turns") or fields["capacity"]["turns"],
        "fingerprints": fields["fingerprints"],
    }
