"""MELD (Poria et al. 2019): conversations from Friends, with seven emotions."""

import collections
from pathlib import Path

from scfa_jax.conversation import SPLITS, Conversation, Corpus, Turn
from scfa_jax.corpora.meld_files import LAYOUT, locate
from scfa_jax.corpora.splitting import complete_splits, count_turns, warn_if_partial
from scfa_jax.errors import UserError
from scfa_jax.transcripts.table import Row, read_table

EMOTIONS = ("neutral", "surprise", "fear", "sadness", "joy", "disgust", "anger")
_OFFICIAL = {"train turns": 9_989, "validation turns": 1_109, "test turns": 2_610}
_COLUMNS = ("Utterance", "Speaker", "Emotion", "Dialogue_ID", "Utterance_ID")
_RESTORE = "Restore MELD's own file, or read yours as a manifest (--config=manifest)."


def read_meld(root: Path | None, *, with_audio: bool, split_seed: int) -> Corpus:
    root, found = locate(root, with_audio=with_audio)
    given = {}
    for split, names in LAYOUT.items():
        if table := found.get(names.table):
            clips = found.get(names.clips, table.parent / names.clips) if with_audio else None
            given[split] = _read_split(split, table, clips)
    splits = complete_splits(given, root, split_seed)
    partial = warn_if_partial(
        root, {f"{s} turns": count_turns(splits, s) for s in SPLITS}, _OFFICIAL
    )
    return Corpus(EMOTIONS, splits, partial)


def _read_split(split: str, path: Path, clips: Path | None) -> list[Conversation]:
    table = read_table(path, _COLUMNS)
    if absent := [name for name in _COLUMNS if name not in table.columns]:
        raise UserError(f"{path} lacks the column(s) {', '.join(absent)}. {_RESTORE}")
    dialogues: dict[int, dict[int, Turn]] = collections.defaultdict(dict)
    for row in table.rows:
        dialogue, utterance = _number(row, "Dialogue_ID"), _number(row, "Utterance_ID")
        if twin := dialogues[dialogue].get(utterance):
            raise UserError(
                f"{row.origin}: utterance {utterance} of dialogue {dialogue} is also at "
                f"{twin.origin}. {_RESTORE}"
            )
        emotion = row.cells["Emotion"].lower()
        if emotion not in EMOTIONS:
            raise UserError(f"{row.origin}: {emotion!r} is not one of MELD's emotions. {_RESTORE}")
        dialogues[dialogue][utterance] = Turn(
            speaker=row.cells["Speaker"],
            text=row.cells["Utterance"],
            audio=_clip(clips, f"dia{dialogue}_utt{utterance}.mp4") if clips else None,
            emotion=emotion,
            id=f"{split}_dia{dialogue}_utt{utterance}",
            origin=row.origin,
        )
    return [  # Dialogue numbers start again in each split.
        Conversation(f"{split}_dia{dialogue}", tuple(turns[key] for key in sorted(turns)))
        for dialogue, turns in sorted(dialogues.items())
    ]


def _number(row: Row, column: str) -> int:
    try:
        return int(row.cells[column])
    except ValueError as error:
        raise UserError(
            f"{row.origin}: the {column} {row.cells[column]!r} is not a whole number. {_RESTORE}"
        ) from error


def _clip(folder: Path, name: str) -> Path:
    # 132 test clips are there twice, and only this copy matches the table.
    recut = folder / f"final_videos_test{name}"
    return recut if recut.exists() else folder / name
