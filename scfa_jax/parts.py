"""The encoders and the loss that a run's settings name, and the model that they make."""

import flax.linen as nn

from scfa_jax.encoders.base import Encoder
from scfa_jax.encoders.registry import ENCODERS
from scfa_jax.model.losses import LOSSES, LossFunction
from scfa_jax.model.scfa import CONVERSATION_ENCODERS, SCFA
from scfa_jax.settings import Settings
from scfa_jax.user_code import UserCode


class Parts:
    """The encoders are new. Each must be fitted to a corpus or loaded from a run before use."""

    def __init__(self, settings: Settings) -> None:
        self.settings, self.code = settings, UserCode(settings.code)
        self.encoders: dict[str, Encoder] = {}
        for name, each in settings.modalities.items():
            kind = self.code.find(key := f"{name}.kind", each.kind, ENCODERS[name], Encoder)
            self.encoders[name] = kind(name, settings)
            self.encoders[name].definition = self.code.checksums.get(key, "")
        self.conversation = self.code.find(
            "model.conversation", settings.model.conversation, CONVERSATION_ENCODERS, nn.Module
        )

    def loss(self) -> LossFunction:
        """Finds the loss. Only training asks, so prediction does not need a user's own."""
        return self.code.find("train.loss", self.settings.train.loss, LOSSES)

    def model(self, emotions: int) -> SCFA:
        """The models of all seeds and folds are equal, so JAX traces and compiles only one."""
        modules = tuple((name, each.module, each.sizes) for name, each in self.encoders.items())
        settings = self.settings
        if not settings.code:  # A user's code may read the seed or the fold.
            settings = settings.model_copy(update={"seed": 0}).updated("data", fold=0)
        return SCFA(settings, emotions, modules, self.conversation)
