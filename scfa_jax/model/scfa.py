"""The whole model: utterance and conversation encoders, fusion (eq. 12-15), classifier (16-17)."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Bool, Float

from scfa_jax.batch import Batch, Turns
from scfa_jax.devices import products_in
from scfa_jax.model.attention import Attention
from scfa_jax.model.conversation import ConversationEncoder, branch_init, visible_turns
from scfa_jax.model.pretrained_encoders import BertEncoder, WhisperEncoder
from scfa_jax.model.speech import SpeechEncoder
from scfa_jax.model.text import TextEncoder
from scfa_jax.model.utterances import Utterances
from scfa_jax.pretrained.bert import BertSizes
from scfa_jax.settings import ModelSettings, Settings


class CrossModalAttention(nn.Module):
    settings: ModelSettings

    @nn.compact
    def __call__(
        self,
        z: Float[Array, "turns width"],
        other: Float[Array, "turns width"],
        visible: Bool[Array, "turns turns"],
        *,
        train: bool,
    ) -> Float[Array, "turns width"]:
        attention = Attention(self.settings.heads, branch_init(self.settings), name="attention")
        change = attention(z, other, [visible])  # Eq. 12, 13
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


class SCFA(nn.Module):
    """Under `axis_name`, each device encodes its own rows and all return the same logits."""

    settings: Settings
    emotions: int
    vocabulary_size: int
    bert: BertSizes | None = None
    dtype: DTypeLike = jnp.float32
    axis_name: str | None = None

    @nn.compact
    def __call__(self, batch: Batch, *, train: bool = False) -> Float[Array, "turns emotions"]:
        with products_in(self.dtype):
            utterances = self.encode_utterances(batch, train=train)
            return self.classify(utterances, batch.turns, train=train)

    @nn.nowrap
    def classify(self, utterances: dict[str, Utterances], turns: Turns, *, train: bool) -> Array:
        model, intra = self.settings.model, {}
        for name, encoded in utterances.items():
            encoder = ConversationEncoder(model, name=f"{name}_conversation")
            intra[name] = encoder(encoded, turns, train=train)
        features = list(intra.values())
        if model.fusion and len(intra) == 2:
            for target, source in (("text", "audio"), ("audio", "text")):
                fuse = CrossModalAttention(model, name=f"{source}_to_{target}")
                visible = visible_turns(turns, utterances[source].present)
                features.append(fuse(intra[target], intra[source], visible, train=train))
        classifier = Classifier(model, self.emotions, name="classifier")
        return classifier(jnp.concatenate(features, -1), train=train)

    @nn.nowrap
    def text_encoder(self) -> nn.Module:
        width, dropout = self.settings.model.width, self.settings.text.dropout
        if self.bert:
            return BertEncoder(width, self.bert, self.dtype, self.axis_name, name="text")
        return TextEncoder(width, self.vocabulary_size, dropout, self.axis_name, name="text")

    @nn.nowrap
    def audio_encoder(self) -> nn.Module:
        width, audio = self.settings.model.width, self.settings.audio
        if self.settings.model.pretrained:
            return WhisperEncoder(width, audio.dropout, self.axis_name, name="audio")
        return SpeechEncoder(width, audio, self.dtype, self.axis_name, name="audio")

    @nn.nowrap
    def encode_utterances(self, batch: Batch, *, train: bool) -> dict[str, Utterances]:
        turns, utterances = len(batch.turns.position), {}
        if batch.text is not None:
            utterances["text"] = self.text_encoder()(batch.text, turns, train=train)
        if batch.audio is not None:
            utterances["audio"] = self.audio_encoder()(batch.audio, turns, train=train)
        kept = {name: encoded.present for name, encoded in utterances.items()}
        if train and len(utterances) == 2 and (rate := self.settings.model.modality_dropout):
            # One draw a conversation, so that it never loses both.
            draw = jax.random.uniform(self.make_rng("dropout"), (turns,))[batch.turns.conversation]
            kept["text"] &= draw >= rate
            kept["audio"] &= draw < 1 - rate
        return {name: encoded.only(kept[name]) for name, encoded in utterances.items()}
