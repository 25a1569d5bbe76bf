"""Sorts a trained vocabulary. Before version 0.4, its order spelled out the first conversation."""

from typing import Any

import numpy as np


def sort_vocabulary(words: list[str], params: dict[str, Any]) -> tuple[list[str], dict[str, Any]]:
    """Returns the words and the module's parameters, with each embedding still at its word."""
    order = [0, *sorted(range(1, len(words)), key=words.__getitem__)]  # The unknown word stays 0.
    return [words[i] for i in order], params | {"vectors": np.asarray(params["vectors"])[order]}
