"""The utterance encoders that `text.kind` and `audio.kind` can name."""

from scfa_jax.encoders.base import Encoder
from scfa_jax.encoders.bert.encoder import BertEncoder
from scfa_jax.encoders.glove_gru.encoder import GloveGruEncoder
from scfa_jax.encoders.mel_cnn.encoder import MelCnnEncoder
from scfa_jax.encoders.precomputed import PrecomputedEncoder
from scfa_jax.encoders.whisper.encoder import WhisperEncoder

ENCODERS: dict[str, dict[str, type[Encoder]]] = {
    "text": {
        "glove_gru": GloveGruEncoder,
        "bert": BertEncoder,
        "precomputed": PrecomputedEncoder,
    },
    "audio": {
        "mel_cnn": MelCnnEncoder,
        "whisper": WhisperEncoder,
        "precomputed": PrecomputedEncoder,
    },
}
