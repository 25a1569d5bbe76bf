"""Emotion smoothing: each turn's logits are corrected by those of the turns around it.

This is an addition to the paper. Its attention passes whole encodings between turns, which is
enough to recognise a training dialogue and recall its mood. Only one number for each emotion
passes here, so what is learned on a few dialogues holds for new ones.
"""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from scfa_jax.batch import Turns
from scfa_jax.model.conversation_encoder import turn_distances, visible_turns
from scfa_jax.settings import ModelSettings

REACHES = (2, 8, 32)  # Turns over which a neighbour's weight falls by a factor of e.
OWN_TURNS_GAIN = 0.3  # What the means of a speaker's own turns count for before training.
GAIN_RATE = 5.0  # Adam moves a weight by about its rate a step, which is too slow for a gain.
HIDDEN_UNITS = 64


def neighbour_means(
    logits: Float[Array, "turns emotions"],
    masks: Bool[Array, "masks turns turns"],
    distances: Float[Array, "turns turns"],
) -> Float[Array, "turns means emotions"]:
    """For each mask and reach, the neighbours' logits weighted by exp(-distance / reach).

    The divisor counts one more turn, so a mean of few or distant neighbours is close to zero.
    """
    weights = masks[:, None] * jnp.exp(-distances / jnp.array(REACHES)[:, None, None])
    weights = weights.reshape(-1, *distances.shape)
    return ((weights @ logits) / (weights.sum(-1, keepdims=True) + 1)).swapaxes(0, 1)


class EmotionSmoothing(nn.Module):
    """A weighted sum of a turn's logits and its neighbours' means, plus a small network of them."""

    settings: ModelSettings

    @nn.compact
    def __call__(
        self,
        logits: Float[Array, "turns emotions"],
        present: Bool[Array, " turns"],
        turns: Turns,
        *,
        train: bool,
    ) -> Float[Array, "turns emotions"]:
        logits -= logits.mean(-1, keepdims=True)
        distances = turn_distances(turns)
        others = visible_turns(turns, present, causal=self.settings.causal) & (distances > 0)
        same_speaker = turns.speaker[:, None] == turns.speaker
        if self.settings.speakers:
            masks, starts = [others & same_speaker, others & ~same_speaker], [OWN_TURNS_GAIN, 0]
        else:
            masks, starts = [others], [OWN_TURNS_GAIN]
        means = neighbour_means(logits, jnp.stack(masks), distances)
        evidence = jnp.concatenate([logits[:, None], means], 1)

        start = jnp.append(1, jnp.repeat(jnp.array(starts), len(REACHES)))
        gains = start + GAIN_RATE * self.param("gains", nn.initializers.zeros, start.shape)

        # Emotions lie on the last axis, where a warm start looks for them to match them by name.
        init = nn.initializers.lecun_normal(in_axis=(1, 2), out_axis=0)
        kernel = self.param("logits_kernel", init, (HIDDEN_UNITS, *evidence.shape[1:]))
        bias = self.param("bias", nn.initializers.zeros, (HIDDEN_UNITS,))
        hidden = nn.relu(jnp.einsum("tme,hme->th", evidence, kernel) + bias)
        hidden = nn.Dropout(self.settings.dropout)(hidden, not train)
        change = nn.Dense(logits.shape[1], kernel_init=nn.initializers.zeros, name="logits")(hidden)
        return gains @ evidence + change
