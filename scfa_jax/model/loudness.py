"""How loud a turn is for its speaker. This is an addition to the paper.

The speech encoders hear every clip at one level. A raised voice is a real cue, though, so the
conversation encoder is given the part of the level that no recording's gain can change.
"""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from scfa_jax.batch import Turns
from scfa_jax.model.conversation_encoder import visible_turns
from scfa_jax.model.utterances import Utterances
from scfa_jax.settings import ModelSettings

USUAL_DIFFERENCE = 10.0  # Decibels. A turn that is almost silent counts for no more than this.


def relative_level(
    turns: Turns, present: Bool[Array, " turns"], *, causal: bool
) -> Float[Array, " turns"]:
    """Decibels above the mean of the speaker's turns, or of those so far if `causal`."""
    own = visible_turns(turns, present, causal=causal) & (turns.speaker[:, None] == turns.speaker)
    differences = jnp.where(own, turns.level[:, None] - turns.level, 0)
    return jnp.where(present, differences.sum(1) / jnp.maximum(own.sum(1), 1), 0)


class Loudness(nn.Module):
    """Adds a learned vector, scaled by the turn's relative level, to its encoding."""

    settings: ModelSettings

    @nn.compact
    def __call__(self, speech: Utterances, turns: Turns) -> Utterances:
        level = relative_level(turns, speech.present, causal=self.settings.causal)
        # It starts at zero, and stays there if training has only one turn for each speaker.
        direction = self.param("direction", nn.initializers.zeros, (self.settings.width,))
        change = jnp.tanh(level / USUAL_DIFFERENCE)[:, None] * direction
        return speech._replace(encoding=speech.encoding + change)
