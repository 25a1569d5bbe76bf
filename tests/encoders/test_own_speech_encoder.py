"""A user's speech encoder gets decoding, worker processes and the cache from its base class."""

import numpy as np

from scfa_jax.audio import clips
from scfa_jax.conversation import turns_in
from scfa_jax.parts import Parts
from tests import tiny

CODE = """
from scfa_jax.extend import ClipEncoder

HOP = {hop}

class Peaks(ClipEncoder):
    frame_shape = (1,)

    @staticmethod
    def frames(samples):
        return abs(samples[::HOP, None])
"""


def test_frames_come_from_other_processes_and_anew_when_the_code_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(clips, "CLIPS_PER_PROCESS", 2)
    turns, code = turns_in(tiny.conversations(tmp_path, [4])), tmp_path / "mine.py"

    def frame_counts(hop):
        code.write_text(CODE.format(hop=hop))
        settings = tiny.settings("audio_only", code=code, audio__kind="Peaks")
        encoder = Parts(settings).encoders["audio"]
        return encoder.corpus_features({"train": turns}, training=True)["train"].frame_counts()

    np.testing.assert_array_equal(frame_counts(10), -(-frame_counts(1) // 10))
