"""The HTML report on the emotions in one conversation or many."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from scfa_jax.reports.axis import Axis, count_axis, time_axis
from scfa_jax.reports.colours import colours
from scfa_jax.reports.page import render
from scfa_jax.reports.records import Record, emotions_of
from scfa_jax.reports.wording import NOTES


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


def conversation_report(records: Sequence[Record]) -> str:
    """One self-contained page."""
    emotions = emotions_of(records)
    conversations = _grouped(records, "conversation")
    return render(
        "conversation.html",
        conversations={name: _timeline(turns, emotions) for name, turns in conversations.items()},
        turn_count=len(records),
        colours=colours(emotions),
        notes=NOTES,
    )


def _timeline(turns: list[Record], emotions: list[str]) -> _Timeline:
    numbered = {turn["turn"]: turn for turn in turns}
    timed = _share_a_clock(turns)
    if timed:
        axis = time_axis(min(turn["start"] for turn in turns), max(turn["end"] for turn in turns))
    else:
        axis = count_axis(min(numbered), max(numbered))
    # Among dozens of speakers, those who said the most are the ones that a reader looks for.
    by_talk = sorted(_grouped(turns, "speaker").items(), key=lambda item: -len(item[1]))
    speakers = {
        speaker: _grouped(sorted(own, key=lambda turn: emotions.index(turn["emotion"])), "emotion")
        for speaker, own in by_talk
    }
    return _Timeline(timed, axis, numbered, speakers)


def _share_a_clock(turns: list[Record]) -> bool:
    """Times that cut each turn from its own clip say nothing about when it was spoken."""
    if not all("start" in turn and "end" in turn for turn in turns):
        return False
    starts = [turn["start"] for turn in turns]
    advancing = starts == sorted(starts) and starts[0] < starts[-1]
    return advancing or len({turn["audio"] for turn in turns if "audio" in turn}) <= 1


def _grouped(records: Sequence[Record], key: str) -> dict[Any, list[Record]]:
    groups: dict[Any, list[Record]] = {}
    for record in records:
        groups.setdefault(record[key], []).append(record)
    return groups
