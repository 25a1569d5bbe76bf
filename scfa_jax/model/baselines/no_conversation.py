"""The floor: each turn by itself."""

import flax.linen as nn
from jaxtyping import Array, Float

from scfa_jax.batch import Turns
from scfa_jax.model.utterances import Utterances
from scfa_jax.settings import ModelSettings


class NoConversation(nn.Module):
    settings: ModelSettings

    @nn.compact
    def __call__(
        self, utterances: Utterances, turns: Turns, *, train: bool
    ) -> Float[Array, "turns width"]:
        return nn.Dropout(self.settings.dropout)(utterances.encoding, not train)
