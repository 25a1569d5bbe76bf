"""IEMOCAP (Busso et al. 2008): acted dialogues of two speakers, in five sessions."""

import collections
import logging
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from scfa_jax.conversation import Conversation, Corpus, Turn
from scfa_jax.corpora.splitting import complete_splits, count_turns, warn_if_partial
from scfa_jax.errors import UserError
from scfa_jax.transcripts.text import read_lines

_log = logging.getLogger(__name__)

_FOLDER = "IEMOCAP_full_release"
DEFAULT_PLACE = Path("data", _FOLDER)
_FOUR_WAY = {"hap": "happy", "sad": "sad", "neu": "neutral", "ang": "angry"}
_TASKS = {
    6: _FOUR_WAY | {"exc": "excited", "fru": "frustrated"},
    4: _FOUR_WAY | {"exc": "happy"},
}
_CODES = {*_TASKS[6], "sur", "fea", "dis", "oth", "xxx"}
_OFFICIAL_TURNS = {6: 7_380, 4: 5_531}

# The paper does not name its validation dialogues. These are COSMIC's.
VALIDATION = frozenset({
    "Ses01M_impro01", "Ses01M_script03_1", "Ses02F_impro02", "Ses02F_impro07",
    "Ses02M_script01_2", "Ses03F_impro01", "Ses03M_impro02", "Ses03M_impro08a",
    "Ses03M_script02_2", "Ses03M_script03_2", "Ses04F_impro07", "Ses04F_script02_1",
})  # fmt: skip

# Turns with no majority label that the field's shared feature file, and so the paper, calls happy.
RELABELLED = frozenset(
    f"{dialogue}_{turn}"
    for dialogue, turns in {
        "Ses01F_impro03": "F007 F011 F014 M012",
        "Ses01F_impro06": "M017",
        "Ses01F_impro07": "F007",
        "Ses01M_impro03": "F000",
        "Ses01M_impro07": "F002",
        "Ses02F_impro03": "F002 F005 F006 F007 F020",
        "Ses02M_impro03": "F010 F026 F027",
        "Ses03F_impro02": "M003",
        "Ses03F_impro03": "F000 F003 F010 M003 M008 M013 M016 M019",
        "Ses03F_impro04": "M020",
        "Ses03F_impro07": "F000 F002 F006 M016 M020 M031",
        "Ses03M_impro02": "F001",
        "Ses03M_impro03": "F000 F019 M005 M006 M008 M009 M010 M024 M025 M026 M027 M034 M036 M037",
        "Ses03M_impro05a": "F017",
        "Ses03M_impro07": "F020 M001 M012 M021",
        "Ses05F_impro07": "M010",
    }.items()
    for turn in turns.split()
)

_TURN_ID = r"Ses\w+_[FM]\d{3}"
_LABEL_LINE = re.compile(rf"\[[^\]]*\]\s*({_TURN_ID})\s+(\w+)")
_TRANSCRIPT_LINE = re.compile(rf"({_TURN_ID})\s*\[[^\]]*\]\s*:(.*)")
_RESTORE = "Restore the file from the corpus's archive."


def read_iemocap(
    root: Path | None, *, with_audio: bool, split_seed: int, classes: int, relabel: bool
) -> Corpus:
    if classes not in _TASKS:
        raise UserError(f"IEMOCAP has no {classes}-way task. Set --config.data.classes to 6 or 4.")
    root = root or DEFAULT_PLACE.absolute()
    given = collections.defaultdict(list)
    for session, dialogue in _dialogues(root):
        if turns := tuple(_turns(session, dialogue, _TASKS[classes], relabel, with_audio)):
            split = "validation" if dialogue in VALIDATION else "train"
            given["test" if session.name == "Session5" else split].append(
                Conversation(dialogue, turns, frozenset([session.name]))
            )
    splits = complete_splits(given, root, split_seed)
    turn_count = _OFFICIAL_TURNS[classes] + relabel * len(RELABELLED)
    partial = warn_if_partial(
        root,
        found={"dialogues": sum(map(len, splits.values())), "turns": count_turns(splits, *splits)},
        official={"dialogues": 151, "turns": turn_count},
    )
    return Corpus(tuple(dict.fromkeys(_TASKS[classes].values())), splits, partial)


def _dialogues(root: Path) -> list[tuple[Path, str]]:
    """The session folder and the name of each dialogue that has a label file."""
    for folder in (root, root / _FOLDER):
        # The pattern leaves out macOS's `._` files and the per-rater subfolders.
        if files := sorted(folder.glob("Session[1-5]/dialog/EmoEvaluation/Ses*.txt")):
            return [(file.parents[2], file.stem) for file in files]
    raise UserError(
        f"IEMOCAP is not in {root}: there are no label files in Session*/dialog/EmoEvaluation. "
        "Its licence forbids redistribution, so request it at https://sail.usc.edu/iemocap/. "
        f"Unpack it as {DEFAULT_PLACE} in the working directory, or name its folder with "
        "--config.data.root (or --data, with `scfa eval`)."
    )


def _turns(
    session: Path, dialogue: str, emotions: Mapping[str, str], relabel: bool, with_audio: bool
) -> Iterator[Turn]:
    """The task's turns in transcript order, which is the benchmark's; start times give another."""
    codes = _read_codes(session / "dialog" / "EmoEvaluation" / f"{dialogue}.txt", relabel)
    waiting = {id_: emotions[code] for id_, code in codes.items() if code in emotions}
    transcript = session / "dialog" / "transcriptions" / f"{dialogue}.txt"
    clips = session / "sentences" / "wav" / dialogue
    for number, line in enumerate(read_lines(transcript), start=1):
        match = _TRANSCRIPT_LINE.match(line.strip())
        if match and (id_ := match[1]) in waiting:
            yield Turn(
                # The letter after the session's number tells who wore the markers, not who speaks.
                speaker=id_[:5] + id_[-4],
                text=match[2].strip(),
                audio=clips / f"{id_}.wav" if with_audio else None,
                emotion=waiting.pop(id_),
                id=id_,
                origin=f"{transcript}:{number}",
            )
    if waiting:
        _log.warning(
            "%s has no line for the labelled turn(s) %s, which are left out. %s",
            transcript,
            ", ".join(waiting),
            _RESTORE,
        )


def _read_codes(path: Path, relabel: bool) -> dict[str, str]:
    codes = {}
    for number, line in enumerate(map(str.strip, read_lines(path)), start=1):
        if not line.startswith("["):
            continue
        match = _LABEL_LINE.match(line)
        if not match or match[2] not in _CODES:
            raise UserError(
                f"{path}:{number}: expected `[START - END] TURN EMOTION`, with one of "
                f"{', '.join(sorted(_CODES))} as the emotion. {_RESTORE}"
            )
        id_, code = match.groups()
        codes[id_] = "hap" if relabel and code == "xxx" and id_ in RELABELLED else code
    return codes
