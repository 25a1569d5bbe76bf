"""Signs in a run's scores that its training has failed."""

from collections.abc import Mapping
from typing import Any

from scfa_jax.reports.wording import percent


def failure_signs(validation: Mapping[str, Any]) -> list[str]:
    """A sentence for each sign. They prompt changes of settings, so they never use test scores."""
    f1, signs = validation["weighted_f1"], []
    low, high = validation["weighted_f1_interval"] or (f1, f1)
    start = f"The validation weighted F1 of {percent(f1, 1)} is"
    if low <= (majority := validation["majority_weighted_f1"]):
        signs.append(
            f"{start} not clearly above the {percent(majority, 1)} of always answering the "
            "commonest emotion. Check the labels, and try more data or more epochs."
        )
    if high < (alone := validation["without_context_weighted_f1"] or 0):
        signs.append(
            f"{start} clearly below the {percent(alone, 1)} that this model scores without "
            "context. Check the turns' order and speakers, or try the no_conversation variant."
        )
    return signs
