"""What a run fixes about its model before the first training step. A run saves it in inputs/."""

import dataclasses
from typing import Any


@dataclasses.dataclass
class EncoderState:
    """What an utterance encoder took from the corpus and from outside files."""

    values: dict[str, Any] = dataclasses.field(default_factory=dict)  # JSON, such as a vocabulary.
    # Arrays that training does not change. The module finds them in its `constants` collection.
    constants: dict[str, Any] = dataclasses.field(default_factory=dict)
    checksum: str = ""  # Of the pretrained model, if there is one.


@dataclasses.dataclass(frozen=True)
class ModelSpec:
    emotions: list[str]
    encoders: dict[str, EncoderState]  # By modality.
    code: dict[str, str]  # Checksums of the user's own definitions, by the setting that names each.
    started_from: str  # A checksum of the model that train.start_from gave, if any.
    trained_on: list[str]  # Checksums of the training conversations, and of those of that model.
    left_out: list[str]  # Ids of conversations that are not scored, as that model trained on them.
    window_turns: int  # The most turns to score together, if data.window_turns allows as many.
    fingerprints: dict[str, dict[str, str]]  # Checksums of the data, by split.

    @property
    def constants(self) -> dict[str, Any]:
        """The model's `constants` collection."""
        return {name: each.constants for name, each in self.encoders.items() if each.constants}
