"""Which turns lose their sound or part of it, and when so many do that the path must be wrong."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from scfa_jax.audio.clips import SILENT, Clip, ClipFeatures, clip_of
from scfa_jax.conversation import Turn
from scfa_jax.errors import UserError
from scfa_jax.storage.permissions import is_missing

log = logging.getLogger(__name__)

MAX_SHARE, MIN_COUNT = 0.02, 20
CLOCKS_DIFFER = 0.2  # Seconds of gaps, below which either clock cuts much the same sound.
_CLOCK_USED = {
    "player": "Times were read as a player shows them. If Whisper wrote them, set the clock to "
    "`samples`, with --clock or a `clock` column.",
    "samples": "Times were read as Whisper counts them, without the gaps. If they follow a "
    "player, set the clock to `player`, with --clock or a `clock` column.",
}


def refuse_missing(turns: Sequence[Turn]) -> None:
    """Refuses a corpus with too many missing files. It decodes nothing, so it is quick."""
    clips = _distinct(turns)
    _refuse_too_many(missing_files(clips.values()), len(clips))


def missing_files(turns: Iterable[Turn]) -> list[str]:
    return [
        fault_line(turn, "missing")
        for turn in turns
        if isinstance(turn.audio, Path) and is_missing(turn.audio)
    ]


def report_faults(
    turns: Sequence[Turn], found: Mapping[Clip, ClipFeatures], max_seconds: float
) -> None:
    """Warns of each clip of a corpus that is unreadable or cut, and refuses too many unreadable."""
    clips = _distinct(turns)
    notes = {clip: found[clip] for clip in clips}
    unheard = {clip: fault_line(clips[clip], n.problem) for clip, n in notes.items() if n.problem}
    # Silent turns are no sign of a wrong path, unless there is nothing else.
    nothing_heard = len(unheard) == len(clips)
    faults = (clip for clip in unheard if nothing_heard or notes[clip].problem != SILENT)
    _refuse_too_many([unheard[clip] for clip in faults], len(clips))
    for line in unheard.values():
        log.warning("%s; the turn is judged without sound", line)
    report_clocks((clip, note.gap_seconds) for clip, note in notes.items())
    for clip, note in notes.items():
        if note.seconds > max_seconds:
            cut = f"{note.seconds:.1f} s long; the first {max_seconds:g} s are heard"
            log.warning("%s (audio.max_seconds)", fault_line(clips[clip], cut))


def report_clocks(gaps: Iterable[tuple[Clip, float]]) -> None:
    """Says which clock cut each recording whose two clocks differ, by so many seconds."""
    differing = {(clip.source, clip.clock): gap for clip, gap in gaps if gap > CLOCKS_DIFFER}
    for (source, clock), gap in differing.items():
        name = source if isinstance(source, Path) else "The recording"
        log.warning("%s has %.1f s of gaps in its sound. %s", name, gap, _CLOCK_USED[clock])


def _distinct(turns: Sequence[Turn]) -> dict[Clip, Turn]:
    clips: dict[Clip, Turn] = {}
    for turn in turns:
        if clip := clip_of(turn):
            clips.setdefault(clip, turn)
    return clips


def fault_line(turn: Turn, fault: str) -> str:
    source = turn.audio if isinstance(turn.audio, Path) else "its audio"
    return f"{turn.origin}: {source}: {fault}"


def _refuse_too_many(faults: Sequence[str], clips: int) -> None:
    if faults and (len(faults) == clips or len(faults) >= max(MIN_COUNT, MAX_SHARE * clips + 1e-9)):
        examples = "\n  ".join(faults[:5])
        raise UserError(
            f"{len(faults):,} of {clips:,} clips cannot be read, so the path is probably wrong:\n"
            f"  {examples}\nMend the paths, or train without sound with the text_only variant."
        )
