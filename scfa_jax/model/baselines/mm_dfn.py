"""MM-DFN (Hu et al. 2022): a gated graph network with a node for each turn in each modality."""

from collections.abc import Mapping
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from scfa_jax.batch import Turns
from scfa_jax.model.baselines.recurrence import GRU, each_way, lstm_update
from scfa_jax.model.conversation_encoder import visible_turns
from scfa_jax.model.utterances import Utterances
from scfa_jax.settings import ModelSettings

LAYERS = 16
FIRST_LAYER_SHARE = 0.2  # The paper's alpha.
KERNEL_DECAY = 0.5  # Its rho: the higher a layer, the nearer its kernel is to the identity.


class SpeakerGRU(nn.Module):
    """A BiGRU over each speaker's own turns."""

    causal: bool

    @nn.compact
    def __call__(
        self, x: Float[Array, "turns width"], own: Bool[Array, "turns turns"]
    ) -> Float[Array, "turns width"]:
        # Sorted by their speaker's first turn, each speaker's turns are like a conversation.
        first = jnp.where(own.any(1), own.argmax(1), jnp.arange(len(x)))
        order = jnp.argsort(first, stable=True)
        own = (own | own.T)[order][:, order] & own.diagonal()[order]
        return each_way(GRU, x[order], own, causal=self.causal)[jnp.argsort(order)]


class ContextGRU(nn.Module):
    causal: bool

    @nn.compact
    def __call__(
        self, x: Float[Array, "turns width"], visible: Bool[Array, "turns turns"]
    ) -> Float[Array, "turns width"]:
        return each_way(GRU, x, visible, causal=self.causal)


def propagation_matrix(
    x: Float[Array, "nodes width"], linked: Bool[Array, "nodes nodes"]
) -> Float[Array, "nodes nodes"]:
    """Edges weighted by angular similarity, with self-loops, and normalised by degree."""
    unit = x * jax.lax.rsqrt((x * x).sum(1, keepdims=True) + 1e-6)
    # The arc cosine has no gradient at 1, which a TPU's rounded product can reach and pass.
    cosines = 0.999 * jnp.clip(unit @ unit.T, -1, 1)
    edges = jnp.where(linked, 1 - jnp.arccos(cosines) / jnp.pi, 0) + jnp.eye(len(x))
    scale = jax.lax.rsqrt(edges.sum(1))
    return scale[:, None] * edges * scale


class DynamicFusion(nn.Module):
    """Graph convolutions, with an LSTM across the layers that gates what each passes on."""

    units: int

    @nn.compact
    def __call__(
        self, x: Float[Array, "nodes width"], propagation: Float[Array, "nodes nodes"]
    ) -> Float[Array, "nodes units"]:
        units, init = self.units, nn.initializers.lecun_normal
        kernels = self.param("kernels", init(batch_axis=0), (LAYERS, units, units))
        gate_kernels = self.param("gate_kernels", init(batch_axis=0), (2, units, 4 * units))
        gate_bias = self.param("gate_bias", nn.initializers.zeros, (4 * units,))
        first = nn.relu(nn.Dense(units, name="input")(x))

        def layer(states: tuple[Array, Array], given: tuple[Array, Array]) -> tuple[Any, None]:
            (h, gate), (kernel, beta) = states, given
            gate = lstm_update(h @ gate_kernels[0] + gate_bias, gate[0] @ gate_kernels[1], gate)
            h = (1 - FIRST_LAYER_SHARE) * propagation @ h + FIRST_LAYER_SHARE * first
            return (nn.relu((1 - beta) * h + beta * h @ kernel) + gate[0], gate), None

        betas = jnp.log(KERNEL_DECAY / jnp.arange(1, LAYERS + 1) + 1)
        return jax.lax.scan(layer, (first, jnp.zeros((2, *first.shape))), (kernels, betas))[0][0]


class MMDFN(nn.Module):
    settings: ModelSettings
    is_recurrent = True
    spans_modalities = True

    @nn.compact
    def __call__(
        self, utterances: Mapping[str, Utterances], turns: Turns, *, train: bool
    ) -> dict[str, Float[Array, "turns width"]]:
        width, causal, count = self.settings.width, self.settings.causal, len(utterances)
        dropout = nn.Dropout(self.settings.dropout, deterministic=not train)
        same_speaker, nodes, masks = turns.speaker[:, None] == turns.speaker, [], []
        for name, each in utterances.items():
            u = context = dropout(each.encoding)
            masks.append(visible := visible_turns(turns, each.present, causal=causal))
            if name == "text":
                context = ContextGRU(causal, name="context")(u, visible)
            speaker = SpeakerGRU(causal, name=f"{name}_speaker")(u, visible & same_speaker)
            nodes.append(context + speaker)
        # A node is linked to its modality's other turns, and to its turn's other modality.
        present = jnp.concatenate([each.present for each in utterances.values()])
        same_turn = jnp.tile(jnp.eye(len(same_speaker), dtype=bool), (count, count))
        linked = jax.scipy.linalg.block_diag(*masks).astype(bool) | (same_turn & present)
        x = jnp.concatenate(nodes)
        fusion = DynamicFusion(width // 3, name="fusion")
        h = nn.LayerNorm(name="norm")(fusion(dropout(x), propagation_matrix(x, linked)))
        mixed = nn.Dense(width, name="mix")(dropout(jnp.hstack([x, h])))
        return dict(zip(utterances, jnp.split(mixed, count), strict=True))
