"""The HTML report on the emotions in one conversation or many."""

import dataclasses
import os
import urllib.parse
from collections.abc import Sequence
from pathlib import Path

from scfa_jax.reports.axis import Axis, count_axis, time_axis
from scfa_jax.reports.calls import ENDING_TURNS, summarise
from scfa_jax.reports.colours import colours
from scfa_jax.reports.page import render, script
from scfa_jax.reports.records import Record, emotions_of, grouped, share_a_clock
from scfa_jax.reports.wording import NOTES

UNFOLDED_TURNS = 1000  # A page with more shows one conversation at a time, to stay quick.


@dataclasses.dataclass(frozen=True)
class _Timeline:
    """A row for each emotion that a speaker shows: place tells emotions apart, not only colour."""

    timed: bool
    axis: Axis
    turns: dict[int, Record]
    speakers: dict[str, dict[str, list[Record]]]

    def extent(self, turn: Record) -> tuple[float, float]:
        """The left edge and the width of a turn's mark, in percent."""
        number = turn["turn"]
        span = (turn["start"], turn["end"]) if self.timed else (number - 0.44, number + 0.44)
        left, right = map(self.axis.at, span)
        # A browser draws nothing for a width of zero, not even the outline.
        return left, max(round(right - left, 3), 0.01)


def conversation_report(records: Sequence[Record], folder: Path = Path()) -> str:
    """One page, to be saved in `folder`. It needs only the recordings that it plays."""
    emotions = emotions_of(records)
    conversations = grouped(records, "conversation")
    recordings = {record["audio"] for record in records if "audio" in record}
    return render(
        "conversation.html",
        conversations={name: _timeline(turns, emotions) for name, turns in conversations.items()},
        calls=[summarise(name, turns, emotions) for name, turns in conversations.items()],
        ending_turns=ENDING_TURNS,
        links={audio: link for audio in recordings if (link := _link(audio, folder))},
        folded=len(conversations) > 1 and len(records) > UNFOLDED_TURNS,
        script=script("conversation.js"),
        turn_count=len(records),
        colours=colours(emotions),
        notes=NOTES,
    )


def _timeline(turns: list[Record], emotions: list[str]) -> _Timeline:
    numbered = {turn["turn"]: turn for turn in turns}
    timed = share_a_clock(turns)
    if timed:
        axis = time_axis(min(turn["start"] for turn in turns), max(turn["end"] for turn in turns))
    else:
        axis = count_axis(min(numbered), max(numbered))
    # Among dozens of speakers, those who said the most are the ones that a reader looks for.
    by_talk = sorted(grouped(turns, "speaker").items(), key=lambda item: -len(item[1]))
    speakers = {
        speaker: grouped(sorted(own, key=lambda turn: emotions.index(turn["emotion"])), "emotion")
        for speaker, own in by_talk
    }
    return _Timeline(timed, axis, numbered, speakers)


def _link(audio: str, folder: Path) -> str | None:
    """The address of a recording that is at hand, as a page in `folder` would write it."""
    path = Path(audio)
    if not path.is_file():
        return None
    # It is relative, so it holds when the page and the recordings are moved or served together.
    relative = os.path.relpath(path.parent.resolve() / path.name, folder.resolve())
    return urllib.parse.quote(os.fsencode(Path(relative).as_posix()))
