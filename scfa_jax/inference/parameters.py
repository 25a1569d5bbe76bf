"""Whether a checkpoint's parameters are those of the model that its settings describe."""

import functools
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from flax import traverse_util

from scfa_jax.batch import Turns
from scfa_jax.conversation import MODALITIES
from scfa_jax.errors import UserError
from scfa_jax.model.scfa import SCFA
from scfa_jax.model.utterances import Utterances


def check_parameters(model: SCFA, params: Mapping[str, Any], place: str) -> None:
    """Raises if they differ. Flax would ignore unused parameters, and predict without them."""
    settings = model.settings
    modalities = settings.modalities
    turn: Any = np.zeros((1, settings.model.width), np.float32)
    utterances = dict.fromkeys(modalities, Utterances(turn, turn, turn[:, 0] == 0))
    initialize = functools.partial(model.init, method=SCFA.classify)
    shapes = jax.eval_shape(
        initialize, jax.random.key(0), utterances, Turns(*np.zeros((len(Turns._fields), 1), int))
    )
    # An utterance encoder is only looked for by name, because tracing one takes seconds.
    expected = {*traverse_util.flatten_dict(shapes["params"]), *((name,) for name in modalities)}
    stored = {
        path[:1] if path[0] in MODALITIES else path for path in traverse_util.flatten_dict(params)
    }
    if differing := sorted(expected ^ stored):
        fault = "lacks" if differing[0] in expected else "has the unused parameter"
        raise UserError(
            f"The checkpoint in {place} does not fit its config.json: it {fault} "
            f"{'/'.join(differing[0])}. Restore the config.json that training wrote."
        )
