"""Emotion recognition in spoken conversations with SCFA."""

import importlib
from typing import TYPE_CHECKING, Any

from scfa_jax.conversation import Turn
from scfa_jax.errors import UserError

if TYPE_CHECKING:
    from scfa_jax.inference.recognizer import Prediction, Recognizer

__all__ = ["Prediction", "Recognizer", "Turn", "UserError"]


def __getattr__(name: str) -> Any:
    """These need JAX, which the command's help and the audio workers should not wait for."""
    if name in __all__:
        return getattr(importlib.import_module("scfa_jax.inference.recognizer"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
