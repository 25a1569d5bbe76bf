"""Decides which heading of a table is which column."""

import dataclasses
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from scfa_jax.errors import UserError

# Each column's headings, as keys. The first wins if a table has several.
KNOWN = {
    "text": ("text", "utterance", "transcript", "transcription", "sentence"),
    "speaker": ("speaker", "speakerid", "speakername"),
    "conversation": (
        "conversation", "conversationid", "convid", "dialogue", "dialogueid", "dialog", "dialogid",
    ),
    "audio": (
        "audio", "audiopath", "audiofile", "audiofilepath", "wav", "wavpath", "path", "file",
    ),
    "start": ("start", "starttime", "starts", "startsec", "startseconds", "begin"),
    "end": ("end", "endtime", "ends", "endsec", "endseconds", "stop"),
    "clock": ("clock",),
    "channel": ("channel",),
    "emotion": ("emotion", "label", "emotionlabel"),
    "split": ("split", "set", "subset", "partition"),
}  # fmt: skip
# The headings of a transcript that we made from a recording.
SAVED_COLUMNS = ("speaker", "text", "start", "end", "channel", "language", "audio")
GUESS = {"emotion", "confidence"}
HOW_TO_NAME = "--columns (in training, --config.data.columns)"
# Hints are columns that name a row, as `id` does, or show how the rows are arranged. Unlike the
# known columns, they do not make a file a transcript or a row a turn.
TURN_NUMBER = re.compile(r"turn|(turn|utt|utterance)(id|idx|index|no|number)")
CONVERSATION_PART = re.compile(
    r"(call|chat|conv|conversation|dialog|dialogue|episode|interview|meeting|scene|season|session"
    r"|thread|video)(id|idx|index|name|no|num|number)?"
)


class Places(NamedTuple):
    """Positions in a header."""

    columns: dict[str, int]  # By the column's name, in the header's order.
    hints: dict[str, int]  # By heading.


@dataclasses.dataclass(frozen=True)
class Columns:
    known: Mapping[str, Sequence[str]]
    # The headings that the user gave. An empty one says that the column is not to be read.
    named: Mapping[str, str] = dataclasses.field(default_factory=dict)

    def among(self, cells: Iterable[str]) -> set[str]:
        """The columns that these cells would name, if they were a header."""
        keys = set(map(heading_key, cells)) - {""}
        known = {name for name, accepted in self.known.items() if keys.intersection(accepted)}
        return known | {name for name, given in self.named.items() if heading_key(given) in keys}

    def place(self, origin: str, header: Sequence[str]) -> Places:
        keys = list(map(heading_key, header))
        accepted = dict(self.known)
        if is_prediction(keys):  # Here `emotion` is the model's guess, and `label` the truth.
            accepted["emotion"] = KNOWN["emotion"][1:]
        for name, given in self.named.items():
            if not given:
                accepted.pop(name, None)
            elif heading_key(given) in keys:
                accepted[name] = (heading_key(given),)
        found = {}
        for name, (first, *others) in accepted.items():
            wanted = [first] if first in keys else others
            indices = [index for index, key in enumerate(keys) if key in wanted]
            if len(indices) > 1:
                rivals = " and ".join(repr(header[index]) for index in indices)
                raise UserError(
                    f"{origin}: {rivals} could each be the {name} column. "
                    f"Give the name {name!r} to exactly one."
                )
            if indices:
                found[name] = indices[0]
        hints = {
            header[index]: index
            for index, key in enumerate(keys)
            if key == "id" or TURN_NUMBER.fullmatch(key) or CONVERSATION_PART.fullmatch(key)
        }
        return Places(dict(sorted(found.items(), key=lambda item: item[1])), hints)


def manifest_columns(naming: str, group: str = "") -> Columns:
    """Reads a naming such as "text=Line,conversation=Season+Scene".

    Season becomes the column "conversation", and Scene the column "conversation+1". The heading
    `group` becomes the column "group", to fold by.
    """
    named: dict[str, str] = {}
    for item in filter(str.strip, naming.split(",")):
        name, equals, headings = (part.strip() for part in item.partition("="))
        name = name.lower()
        if not equals or name not in KNOWN or name in named:
            raise UserError(
                f"{item.strip()!r} does not name a column. Write COLUMN=HEADING, with commas "
                f"between, at most once for each of {', '.join(KNOWN)}. For example: "
                "text=Line,conversation=Season+Scene."
            )
        parts = headings.split("+") if name == "conversation" else [headings]
        named |= {f"{name}+{i}" if i else name: part.strip() for i, part in enumerate(parts)}
    if group in ("", "speaker"):  # Turns keep their speakers anyway.
        return Columns(KNOWN, named)
    key = heading_key(named.get(group) or group)
    others = next((accepted for accepted in KNOWN.values() if key in accepted), ())
    return Columns({**KNOWN, "group": (key, *others)}, named)


def heading_key(heading: str) -> str:
    """A heading in lower case, without spaces or punctuation."""
    return re.sub(r"[\W_]", "", heading.casefold())


def is_transcribed(keys: Collection[str]) -> bool:
    """Whether these are the headings of a transcript that we made, whose `audio` may be removed."""
    return set(SAVED_COLUMNS) - {"audio"} <= set(keys)


def is_prediction(keys: Collection[str]) -> bool:
    """Whether these are the headings of our own output. People note their confidence too."""
    return GUESS.issubset(keys) and not {"turn", "probabilities", "label"}.isdisjoint(keys)
