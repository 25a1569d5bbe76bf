"""Finds recordings, and gives turns the whole recording that their times cut."""

import collections
import dataclasses
import functools
import logging
import os
import re
import stat
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from scfa_jax.conversation import Turn
from scfa_jax.errors import UserError

_log = logging.getLogger(__name__)

_SOUND = frozenset({
    ".aac", ".ac3", ".aif", ".aiff", ".amr", ".au", ".caf", ".flac", ".m4a", ".m4b", ".mka",
    ".mp2", ".mp3", ".oga", ".ogg", ".opus", ".sph", ".wav", ".weba", ".wma",
})  # fmt: skip
_MEDIA = _SOUND | {
    ".3gp", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts",
    ".ogv", ".ts", ".webm", ".wmv",
}  # fmt: skip
# Zoom writes call.transcript.vtt and call.cc.vtt, and players look for call.en.srt.
_QUALIFIER = re.compile(r"\.(transcript|[a-z]{2}(-[\w-]+|_[a-z]{2})?)$", re.IGNORECASE)


class CannotTranscribeError(UserError):
    """The fault is not one recording's, so no other can be transcribed either."""


def is_recording(path: Path) -> bool:
    return path.suffix.lower() in _MEDIA


def check_recording(audio: Path) -> None:
    try:
        is_folder = stat.S_ISDIR(audio.stat().st_mode)
    except OSError as error:
        raise UserError(
            f"Cannot open the recording {audio}: {error.strerror}. Check the path."
        ) from error
    if is_folder:
        raise UserError(f"{audio} is a folder. Give --audio one recording.")


def with_recording(turns: Sequence[Turn], audio: Path) -> list[Turn]:
    check_recording(audio := audio.absolute())
    for named, turn in {str(turn.audio): turn for turn in turns[::-1] if turn.audio}.items():
        if os.path.realpath(named) != os.path.realpath(audio):
            raise UserError(
                f"{turn.origin}: this turn already names its audio, {named}. "
                "Leave out --audio, or remove the `audio` column."
            )
    if untimed := _first_untimed(turns):
        raise UserError(
            f"{untimed.origin}: this turn lacks the times to cut it from {audio.name}. "
            "Give every turn a `start` and an `end`, or leave out --audio."
        )
    return [dataclasses.replace(turn, audio=audio) for turn in turns]


def _first_untimed(turns: Sequence[Turn]) -> Turn | None:
    """Finds a turn that lacks a time. Only the first may lack its start, and the last its end."""
    for turn in turns:
        if (turn.start is None and turn is not turns[0]) or (
            turn.end is None and turn is not turns[-1]
        ):
            return turn
    return None


@dataclasses.dataclass(frozen=True)
class Recordings:
    """The recordings in a folder, which is listed once, and only if a transcript needs one."""

    folder: Path

    def pair(self, transcript: Path, turns: list[Turn]) -> list[Turn]:
        """`turns`, with the recording that has the transcript's name, if they can use it."""
        if any(turn.audio for turn in turns) or not (found := self.find(transcript)):
            return turns
        untimed = _first_untimed(turns)
        if untimed or (turns[0].start is None and turns[0].end is None):
            _log.warning(
                "%s: this turn lacks a start or an end, so %s is not used.",
                (untimed or turns[0]).origin,
                found[0].name,
            )
            return turns
        if len(found) > 1:
            raise UserError(
                f"{transcript}: {' and '.join(path.name for path in found)} could each be its "
                "recording. Keep one beside it, or read this file alone with --audio."
            )
        _log.info("%s: its recording is %s.", transcript, found[0].name)
        return with_recording(turns, found[0])

    def call_name(self, transcript: Path) -> str:
        """The name that all transcripts of one call share, as call.srt and call.en.srt do."""
        found = self.find(transcript)
        return found[0].stem if found else _QUALIFIER.sub("", transcript.stem)

    def others(self, transcripts: Iterable[Path], clips: Iterable[Path]) -> Iterator[list[Path]]:
        """Yields each call that none of these transcripts or clips stands for, in order of name.

        A call is a list of the recordings that could each be it.
        """
        taken = {_folded(path.stem) for each in transcripts for path in self.find(each)}
        named = set(map(os.path.realpath, clips))
        every = sorted({path for paths in self._by_name.values() for path in paths})
        taken |= {_folded(path.stem) for path in every if os.path.realpath(path) in named}
        for path in sorted(every, key=lambda path: path.stem):
            is_free = _folded(path.stem) not in taken and not path.name.startswith(".")
            if is_free and (found := self.find(path))[0] == path:
                yield found

    def find(self, transcript: Path) -> list[Path]:
        """The recordings that have this transcript's name."""
        for name in (transcript.stem, _QUALIFIER.sub("", transcript.stem)):
            if found := self._by_name.get(_folded(name)):
                found = [path for path in found if path.stem == name] or found
                # Sound beside a video was most likely taken from it, and decodes faster.
                return [path for path in found if path.suffix.lower() in _SOUND] or found
        return []

    @functools.cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        found = collections.defaultdict(list)
        # A folder that cannot be listed gives nothing, and its transcript may still be read.
        for name in sorted(next(os.walk(self.folder), ("", [], []))[2]):
            path = self.folder / name
            if is_recording(path):
                found[_folded(path.stem)].append(path)
                found[_folded(name)].append(path)  # whisper.cpp writes call.wav.srt.
        return found


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
