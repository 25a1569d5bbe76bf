"""What reports read: a prediction as it stands on a line of predictions.jsonl."""

from collections.abc import Mapping, Sequence
from typing import Any

Record = Mapping[str, Any]


def emotions_of(records: Sequence[Record]) -> list[str]:
    """Every emotion that has a probability, in the model's order."""
    return list(dict.fromkeys(name for record in records for name in record["probabilities"]))
