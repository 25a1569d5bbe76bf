"""The CNN's features, and how their frames lie in a row."""

from scfa_jax.audio.log_mel import MELS, log_mel
from scfa_jax.data.features import RowFormat
from scfa_jax.encoders.clip_encoder import ClipEncoder
from scfa_jax.encoders.mel_cnn.module import BLOCK, GAP, MelCnn


class MelCnnEncoder(ClipEncoder):
    module = MelCnn
    cores_as_devices = "yes"
    frame_shape = (MELS, 3)
    frames = staticmethod(log_mel)

    @property
    def row_format(self) -> RowFormat:
        return super().row_format._replace(block=BLOCK, gap=GAP)
