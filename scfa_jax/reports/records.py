"""What reports read: a prediction as it stands on a line of predictions.jsonl."""

from collections.abc import Mapping, Sequence
from typing import Any

Record = Mapping[str, Any]


def emotions_of(records: Sequence[Record]) -> list[str]:
    """Every emotion that has a probability, in the model's order."""
    return list(dict.fromkeys(name for record in records for name in record["probabilities"]))


def grouped(records: Sequence[Record], key: str) -> dict[Any, list[Record]]:
    groups: dict[Any, list[Record]] = {}
    for record in records:
        groups.setdefault(record[key], []).append(record)
    return groups


def share_a_clock(turns: Sequence[Record]) -> bool:
    """Times that cut each turn from its own clip say nothing about when it was spoken."""
    if not all("start" in turn and "end" in turn for turn in turns):
        return False
    starts = [turn["start"] for turn in turns]
    advancing = starts == sorted(starts) and starts[0] < starts[-1]
    return advancing or len({turn["audio"] for turn in turns if "audio" in turn}) <= 1
