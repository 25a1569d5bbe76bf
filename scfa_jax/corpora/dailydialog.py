"""DailyDialog (Li et al. 2017): written dialogues between two speakers, with seven emotions."""

import logging
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from scfa_jax.conversation import SPLITS, Conversation, Corpus, Turn
from scfa_jax.corpora.splitting import complete_splits, count_turns, warn_if_partial
from scfa_jax.errors import UserError
from scfa_jax.storage.permissions import is_missing
from scfa_jax.transcripts.text import repaired

log = logging.getLogger(__name__)

DEFAULT_PLACE = Path("data/dailydialog")
EMOTIONS = ("neutral", "anger", "disgust", "fear", "happiness", "sadness", "surprise")
_BY_DIGIT = {str(number): emotion for number, emotion in enumerate(EMOTIONS)}
# Papers give 87,170 training turns, which is the count of the labels.
_OFFICIAL = {"train turns": 87_171, "validation turns": 8_069, "test turns": 7_740}
_RESTORE = "Restore DailyDialog's own file, or read yours as a manifest (--config=manifest)."


def read_dailydialog(root: Path | None, *, split_seed: int) -> Corpus:
    """Keeps the official splits, though 93 of the test dialogues also occur in train."""
    root = root or DEFAULT_PLACE
    places = {
        split: place
        for split in SPLITS
        for place in (root / f"{split}.zip", root / split)
        if not is_missing(place)
    }
    if "train" not in places:
        raise UserError(
            f"{root} has neither DailyDialog's train.zip nor its train folder. Put the corpus's "
            "three zip files there, or name their folder with --config.data.root."
        )
    given = {split: list(_dialogues(split, place)) for split, place in places.items()}
    splits = complete_splits(given, root, split_seed)
    partial = warn_if_partial(
        root, {f"{s} turns": count_turns(splits, s) for s in SPLITS}, _OFFICIAL
    )
    return Corpus(EMOTIONS, splits, partial)


def _dialogues(split: str, place: Path) -> Iterator[Conversation]:
    name = f"dialogues_{split}.txt"
    lines, labels = (
        _lines(place, split, each) for each in (name, f"dialogues_emotion_{split}.txt")
    )
    if len(lines) != len(labels):
        raise UserError(
            f"{place} has {len(lines)} dialogues, but labels for {len(labels)}. {_RESTORE}"
        )
    for number, (line, digits) in enumerate(zip(lines, labels, strict=True), 1):
        origin, id_ = f"{place}/{name}:{number}", f"{split}_{number}"
        # The corpus writes a typographic apostrophe as a word of its own.
        texts = [text.strip().replace(" \u2019 ", "'") for text in line.split("__eou__")[:-1]]
        emotions = list(map(_BY_DIGIT.get, digits.split()))
        if not (texts and all(emotions)):
            raise UserError(f"{origin}: this dialogue or its labels cannot be read. {_RESTORE}")
        if len(emotions) != len(texts):
            log.warning(
                "%s has %d turns but %d labels, so none is used", origin, len(texts), len(emotions)
            )
            emotions = [None] * len(texts)
        turns = (
            Turn(speaker="AB"[i % 2], text=text, emotion=emotion, id=f"{id_}_{i}", origin=origin)
            for i, (text, emotion) in enumerate(zip(texts, emotions, strict=True))
        )
        yield Conversation(id_, tuple(turns))


def _lines(place: Path, split: str, name: str) -> list[str]:
    try:
        folder = place if place.is_dir() else zipfile.Path(place, f"{split}/")
        return repaired((folder / name).read_text(encoding="utf-8")).strip().split("\n")
    except (OSError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"Cannot read {name} in {place} ({error}). {_RESTORE}") from error
