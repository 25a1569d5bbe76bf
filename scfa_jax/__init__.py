"""Emotion recognition in spoken conversations with SCFA."""

import importlib
from typing import TYPE_CHECKING, Any

from scfa_jax.conversation import Turn
from scfa_jax.errors import UserError

if TYPE_CHECKING:
    from scfa_jax.experiments.from_config import train
    from scfa_jax.inference.recognizer import Embeddings, Prediction, Recognizer

__version__ = "0.4.0"
__all__ = ["Embeddings", "Prediction", "Recognizer", "Turn", "UserError", "train"]


def __getattr__(name: str) -> Any:
    """Imports the names that need JAX on first use, so that help and audio workers start fast."""
    if name in __all__:
        module = "experiments.from_config" if name == "train" else "inference.recognizer"
        return getattr(importlib.import_module(f"scfa_jax.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
