"""A summary of each conversation: the report's opening table, and the same as CSV."""

import collections
import dataclasses
from collections.abc import Iterable, Iterator, Sequence

from scfa_jax.reports.records import Record, emotions_of, grouped, share_a_clock
from scfa_jax.reports.spreadsheet import csv_lines

ENDING_TURNS = 3  # The very last turn is seldom more than a goodbye.


@dataclasses.dataclass(frozen=True)
class Call:
    name: str
    seconds: float | None  # From the first turn's start to the last one's end.
    turns: int
    speakers: list[str]  # In order of appearance.
    shares: dict[str, float]  # Of the turns, for every emotion.
    ending: str  # The emotion with the highest mean probability over the last turns.
    ending_probability: float
    notes: list[str]  # Those that every turn has.


def summarise(name: str, turns: Sequence[Record], emotions: Sequence[str]) -> Call:
    turns = sorted(turns, key=lambda turn: turn["turn"])
    counts, last = collections.Counter(turn["emotion"] for turn in turns), turns[-ENDING_TURNS:]
    means = {e: sum(turn["probabilities"].get(e, 0) for turn in last) / len(last) for e in emotions}
    ending, seconds = max(means, key=means.__getitem__), None
    if share_a_clock(turns):
        seconds = round(max(t["end"] for t in turns) - min(t["start"] for t in turns), 3)
    return Call(
        name=name,
        seconds=seconds,
        turns=len(turns),
        speakers=list(grouped(turns, "speaker")),
        shares={emotion: counts[emotion] / len(turns) for emotion in emotions},
        ending=ending,
        ending_probability=means[ending],
        notes=[n for n in turns[0].get("notes", ()) if all(n in t.get("notes", ()) for t in turns)],
    )


def summary_spreadsheet(records: Iterable[Record]) -> Iterator[str]:
    """The lines of a CSV file with a row for each conversation."""
    emotions = emotions_of(records := list(records))
    calls = (summarise(*each, emotions) for each in grouped(records, "conversation").items())
    header = [
        *("conversation", "seconds", "turns", "speakers", "speaker_names"),
        *(f"share_{emotion}" for emotion in emotions),
        *("ending", "ending_probability", "notes"),
    ]
    return csv_lines(header, map(_cells, calls))


def _cells(call: Call) -> list[object]:
    return [
        *(call.name, call.seconds, call.turns, len(call.speakers), ", ".join(call.speakers)),
        *(round(share, 4) for share in call.shares.values()),
        *(call.ending, round(call.ending_probability, 4), " ".join(call.notes)),
    ]
