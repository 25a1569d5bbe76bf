"""The whole model: utterance and conversation encoders, fusion (eq. 12-15), classifier (16-17)."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float

from scfa_jax.batch import Batch, Rows, Turns
from scfa_jax.conversation import MODALITIES
from scfa_jax.model.attention import Attention
from scfa_jax.model.baselines.bieru import BiERU
from scfa_jax.model.baselines.clstm import ContextLSTM
from scfa_jax.model.baselines.dialogue_rnn import DialogueRNN
from scfa_jax.model.baselines.iein import IEIN
from scfa_jax.model.baselines.mm_dfn import MMDFN
from scfa_jax.model.baselines.no_conversation import NoConversation
from scfa_jax.model.baselines.trmsm import TRMSM
from scfa_jax.model.conversation_encoder import (
    ConversationEncoder,
    attention_distances,
    branch_init,
    visible_turns,
)
from scfa_jax.model.loudness import Loudness
from scfa_jax.model.smoothing import EmotionSmoothing
from scfa_jax.model.utterances import UtteranceModule, Utterances
from scfa_jax.runtime.precision import matmul_precision
from scfa_jax.settings import ModelSettings, Settings

CORRECTION = 0.1  # Scales the joint classifier, so that it starts with little say.
CONTEXT_SCALE = 0.3  # Scales eq. 17's logits where they are added to the turn classifiers'.
CONVERSATION_ENCODERS = {
    "scfa": ConversationEncoder,
    "clstm": ContextLSTM,
    "dialogue_rnn": DialogueRNN,
    "iein": IEIN,
    "bieru": BiERU,
    "trmsm": TRMSM,
    "mm_dfn": MMDFN,
    "none": NoConversation,
}


class CrossModalAttention(nn.Module):
    settings: ModelSettings

    @nn.compact
    def __call__(
        self,
        z: Float[Array, "turns width"],
        other: Float[Array, "turns width"],
        visible: Bool[Array, "turns turns"],
        distances: Float[Array, "turns turns"] | None,
        *,
        train: bool,
    ) -> Float[Array, "turns width"]:
        attention = Attention(self.settings.heads, branch_init(self.settings), name="attention")
        change = attention(z, other, [visible], distances)  # Eq. 12, 13
        change = nn.Dropout(self.settings.dropout)(change, not train)
        return nn.LayerNorm(name="norm")(z + change)  # Eq. 14, 15


class Classifier(nn.Module):
    settings: ModelSettings
    emotions: int

    @nn.compact
    def __call__(
        self, x: Float[Array, "turns features"], *, train: bool
    ) -> Float[Array, "turns emotions"]:
        f = jnp.tanh(nn.Dense(self.settings.width, name="hidden")(x))  # Eq. 16
        f = nn.Dropout(self.settings.dropout)(f, not train)
        return nn.Dense(self.emotions, name="logits")(f)  # Eq. 17, before its softmax


class TurnClassifier(nn.Module):
    """Classifies each turn from its utterance encoding alone. An absent turn's logits are zero."""

    settings: ModelSettings
    emotions: int

    @nn.compact
    def __call__(self, utterances: Utterances, *, train: bool) -> Float[Array, "turns emotions"]:
        x = nn.Dropout(self.settings.dropout)(utterances.encoding, not train)
        return jnp.where(utterances.present[:, None], nn.Dense(self.emotions, name="logits")(x), 0)


class SCFA(nn.Module):
    """Gives each turn's logits, and sows the classifier's input into the `embeddings` collection.

    Under `axis_name`, each device encodes its own rows and all return the same logits.
    """

    settings: Settings
    emotions: int
    encoders: tuple[tuple[str, type[UtteranceModule], Any], ...]  # Modality, module and its sizes.
    conversation: type[Any] = ConversationEncoder
    dtype: DTypeLike = jnp.float32
    axis_name: str | None = None

    def __call__(self, batch: Batch, *, train: bool = False) -> Float[Array, "turns emotions"]:
        return self.classify(self.encode_all(batch, train=train), batch.turns, train=train)

    def encode_all(self, batch: Batch, *, train: bool = False) -> dict[str, Utterances]:
        turns = len(batch.turns.position)
        return {
            name: self.encode(name, rows, turns, train=train) for name, rows in batch.rows.items()
        }

    @nn.compact
    def encode(self, modality: str, rows: Rows, turns: int, *, train: bool = False) -> Utterances:
        """Eq. 1-4, or another utterance encoder. Absent turns get zeros."""
        with matmul_precision(self.dtype):
            *vectors, present = self.utterance_module(modality)(rows, turns, train=train)
        encoding, original = (jnp.where(present[:, None], x, 0) for x in vectors)
        return Utterances(encoding, original, present)

    @nn.nowrap
    def utterance_module(self, modality: str) -> UtteranceModule:
        module, sizes = next(rest for name, *rest in self.encoders if name == modality)
        return module(self.settings, sizes, self.dtype, self.axis_name, name=modality)

    @nn.nowrap
    def rate_factor(self, path: tuple[Any, ...]) -> float:
        """The learning rate of the parameter at `path`, as a multiple of `train.learning_rate`."""
        if path[0] in self.settings.modalities:
            return self.utterance_module(path[0]).rate_factor(path[1:])
        # The small layers that we add to the paper's model keep the full rate.
        is_addition = path[0].endswith(("_turn", "_smoothing", "_loudness"))
        return 1.0 if is_addition else self.settings.train.conversation_rate

    @nn.compact
    def classify(
        self, utterances: Mapping[str, Utterances], turns: Turns, *, train: bool = False
    ) -> Float[Array, "turns emotions"]:
        """Eq. 5-17: everything above the utterance encoders."""
        model = self.settings.model
        with matmul_precision(self.dtype):
            intra = self.intra_modal(utterances, turns, train=train)
            features = list(intra.values())
            if model.fusion and len(intra) == 2:
                features += self.cross_modal(intra, utterances, turns, train=train)
            classifier = Classifier(model, self.emotions, name="classifier")
            self.sow("embeddings", "turns", embeddings := jnp.concatenate(features, -1))
            joint = classifier(embeddings, train=train)
            direct = {
                name: self.turn_logits(name, utterances[name], turns, train=train)
                for name in (intra if model.turn_classifier else ())
            }
            if not (model.own_heads and len(intra) == 2):
                return _add_logits(joint, list(direct.values()))
            return self.with_own_heads(joint, direct, intra, utterances, train=train)

    @nn.nowrap
    def intra_modal(
        self, utterances: Mapping[str, Utterances], turns: Turns, *, train: bool
    ) -> dict[str, Float[Array, "turns width"]]:
        """Eq. 5-11 for each modality, or a baseline's conversation encoder."""
        model = self.settings.model
        given = {name: utterances[name] for name in MODALITIES if name in utterances}
        if "audio" in given and self.settings.audio.standard_level and model.conversation != "none":
            given["audio"] = Loudness(model, name="audio_loudness")(given["audio"], turns)
        fields = [field.name for field in dataclasses.fields(self.conversation)]
        sizes = {"emotions": self.emotions} if "emotions" in fields else {}
        if getattr(self.conversation, "spans_modalities", False):
            return self.conversation(model, **sizes, name="conversation")(given, turns, train=train)
        return {
            name: self.conversation(model, **sizes, name=f"{name}_conversation")(
                each, turns, train=train
            )
            for name, each in given.items()
        }

    @nn.nowrap
    def cross_modal(
        self,
        intra: Mapping[str, Array],
        utterances: Mapping[str, Utterances],
        turns: Turns,
        *,
        train: bool,
    ) -> list[Float[Array, "turns width"]]:
        """Eq. 12-15, once in each direction."""
        model, fused = self.settings.model, []
        distances = attention_distances(turns, model)
        for target, source in itertools.permutations(MODALITIES):
            fuse = CrossModalAttention(model, name=f"{source}_to_{target}")
            visible = visible_turns(turns, utterances[source].present, causal=model.causal)
            fused.append(fuse(intra[target], intra[source], visible, distances, train=train))
        return fused

    @nn.nowrap
    def turn_logits(
        self, name: str, utterances: Utterances, turns: Turns, *, train: bool
    ) -> Float[Array, "turns emotions"]:
        """One modality's turn classifier, smoothed over the conversation if the model does so."""
        model = self.settings.model
        logits = TurnClassifier(model, self.emotions, name=f"{name}_turn")(utterances, train=train)
        self.sow("heads", "turn", (logits, utterances.present))
        if not model.smooths:
            return logits
        smoothing = EmotionSmoothing(model, name=f"{name}_smoothing")
        return smoothing(logits, utterances.present, turns, train=train)

    @nn.nowrap
    def with_own_heads(
        self,
        joint: Float[Array, "turns emotions"],
        direct: Mapping[str, Array],
        intra: Mapping[str, Array],
        utterances: Mapping[str, Utterances],
        *,
        train: bool,
    ) -> Float[Array, "turns emotions"]:
        """Each modality gives its own logits, and the joint classifier only corrects their sum."""
        own = {}
        for name, z in intra.items():
            classifier = Classifier(self.settings.model, self.emotions, name=f"{name}_classifier")
            own[name] = _add_logits(classifier(z, train=train), [direct[name]] if direct else [])
            self.sow("heads", "modality", (own[name], utterances[name].present))
        logits = CORRECTION * joint + own["text"] + own["audio"]
        logits = jnp.where(utterances["text"].present[:, None], logits, own["audio"])
        return jnp.where(utterances["audio"].present[:, None], logits, own["text"])


def _add_logits(classified: Array, direct: Sequence[Array]) -> Float[Array, "turns emotions"]:
    """Eq. 17's logits as a correction to the turn classifiers', or alone if there are none."""
    return sum(direct, CONTEXT_SCALE * classified) if direct else classified
