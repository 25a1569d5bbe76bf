"""Intra-modal conversation encoding, eq. 5-11."""

import functools

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from scfa_jax.batch import Turns
from scfa_jax.model.attention import Attention
from scfa_jax.model.utterances import Utterances
from scfa_jax.settings import ModelSettings

# About the size of an encoding's entries. At full size the positions drown them.
POSITION_SCALE = 0.1


def visible_turns(
    turns: Turns, present: Bool[Array, " turns"], *, causal: bool
) -> Bool[Array, "turns turns"]:
    """Which turns (columns) a turn (row) may attend to."""
    visible = (turns.conversation[:, None] == turns.conversation) & present
    return visible & (turns.position[:, None] >= turns.position) if causal else visible


def turn_distances(turns: Turns) -> Float[Array, "turns turns"]:
    """How many turns lie from one to the other. Between conversations it means nothing."""
    return jnp.abs(turns.position[:, None] - turns.position).astype(jnp.float32)


def attention_distances(
    turns: Turns, settings: ModelSettings
) -> Float[Array, "turns turns"] | None:
    """The distances for attention to be biased by, or None if positions are absolute."""
    return turn_distances(turns) if settings.positions == "relative" else None


def positions_of(turns: Turns, settings: ModelSettings) -> Float[Array, "turns width"]:
    """The sinusoids to add to each turn's encoding, or zeros if positions are relative."""
    if settings.positions == "relative":
        return jnp.zeros((len(turns.position), settings.width))
    angles = turns.position[:, None] / 10_000 ** (jnp.arange(0, settings.width, 2) / settings.width)
    return POSITION_SCALE * jnp.concatenate([jnp.sin(angles), jnp.cos(angles)], -1)


def branch_init(settings: ModelSettings) -> nn.initializers.Initializer:
    """A residual branch that starts at zero cannot bury the utterance encodings in noise."""
    return nn.initializers.zeros if settings.zero_branches else nn.linear.default_kernel_init


class IntraModalLayer(nn.Module):
    settings: ModelSettings

    @nn.compact
    def __call__(
        self,
        h: Float[Array, "turns width"],
        original: Float[Array, "turns width"] | None,
        visible: Bool[Array, "turns turns"],
        same_speaker: Bool[Array, "turns turns"],
        distances: Float[Array, "turns turns"] | None,
        *,
        train: bool,
    ) -> Float[Array, "turns width"]:
        settings = self.settings
        dropout = nn.Dropout(settings.dropout, deterministic=not train)
        masks = [visible] if settings.context else []  # Eq. 6
        if settings.speakers:
            masks += [visible & same_speaker, visible & ~same_speaker]  # Eq. 7, 8
        outputs = []
        if masks:
            outputs.append(Attention(settings.heads, name="attention")(h, h, masks, distances))
        if original is not None:
            attention = Attention(settings.heads, name="original_attention")
            outputs.append(attention(original, original, [visible], distances))
        branch_end = functools.partial(nn.Dense, settings.width, kernel_init=branch_init(settings))
        if outputs:
            h += dropout(branch_end(name="mix")(jnp.concatenate(outputs, -1)))
        z = nn.LayerNorm(name="attention_norm")(h)  # Eq. 9
        hidden = nn.relu(nn.Dense(settings.hidden, name="expand")(z))
        o = branch_end(name="contract")(hidden)  # Eq. 10
        return nn.LayerNorm(name="output_norm")(dropout(o) + z)  # Eq. 11


class ConversationEncoder(nn.Module):
    settings: ModelSettings

    @nn.compact
    def __call__(
        self, utterances: Utterances, turns: Turns, *, train: bool
    ) -> Float[Array, "turns width"]:
        settings = self.settings
        dropout = nn.Dropout(settings.dropout, deterministic=not train)
        positions = positions_of(turns, settings)
        h, original = dropout(utterances.encoding) + positions, None
        if settings.context:
            original = nn.Dense(settings.width, name="original")(utterances.original)
            original = dropout(original) + positions
        visible = visible_turns(turns, utterances.present, causal=settings.causal)
        same_speaker = turns.speaker[:, None] == turns.speaker
        distances = attention_distances(turns, settings)
        for layer in range(settings.layers):
            block = IntraModalLayer(settings, name=f"layer_{layer}")
            h = block(h, original, visible, same_speaker, distances, train=train)
        return h
