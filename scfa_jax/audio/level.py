"""A clip's level, and the clip without it. How loud a recording is says nothing of an emotion."""

from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Float

STANDARD_RMS = 0.05  # -26 dB below full scale, the usual level of speech in telephony.


def level_of(samples: Float[np.ndarray, " samples"]) -> float:
    """The level of varying samples in decibels below full scale, leaving out their offset."""
    return float(20 * np.log10(samples.std(dtype=np.float64)))


def at_standard_level(
    extract: Callable[[np.ndarray], Any], samples: Float[np.ndarray, " samples"]
) -> Any:
    """Calls `extract` on the samples with their offset removed and their level made standard."""
    centred = samples - samples.mean(dtype=np.float64)
    return extract((centred * (STANDARD_RMS / centred.std())).astype(np.float32))
