"""All that a user's own encoder or loss needs, under names that stay. See docs/extending.md."""

from scfa_jax.batch import PAD, Rows, Turns
from scfa_jax.data.features import RowFormat, Segment
from scfa_jax.encoders.base import Encoder
from scfa_jax.encoders.clip_encoder import ClipEncoder
from scfa_jax.model.conversation_encoder import turn_distances, visible_turns
from scfa_jax.model.losses import cross_entropy
from scfa_jax.model.outputs import Outputs
from scfa_jax.model.utterances import UtteranceModule, Utterances
from scfa_jax.settings import ModelSettings, Settings

__all__ = [
    "PAD",
    "ClipEncoder",
    "Encoder",
    "ModelSettings",
    "Outputs",
    "RowFormat",
    "Rows",
    "Segment",
    "Settings",
    "Turns",
    "UtteranceModule",
    "Utterances",
    "cross_entropy",
    "turn_distances",
    "visible_turns",
]
