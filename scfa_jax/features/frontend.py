"""The readers of text and sound that a model was trained with."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from scfa_jax.batch import BLOCK, GAP
from scfa_jax.conversation import Turn
from scfa_jax.devices import compute_dtype
from scfa_jax.errors import UserError
from scfa_jax.features.clips import Clip, FrameFormat, Heard, hear
from scfa_jax.features.log_mel import MELS, RECIPE, log_mel
from scfa_jax.features.passages import Reader
from scfa_jax.features.subwords import Subwords
from scfa_jax.features.whisper_states import WhisperEars
from scfa_jax.features.words import Vocabulary
from scfa_jax.pretrained.files import ModelFiles
from scfa_jax.settings import AudioSettings, Settings


class Ears(Protocol):
    format: FrameFormat

    def recipe(self, *, training: bool) -> Any:
        """All that the features depend on, besides the clip."""

    def hear(self, clips: Sequence[Clip], *, training: bool) -> Iterator[Heard]: ...


class MelEars:
    format = FrameFormat((MELS, 3), BLOCK, GAP, multiple=512)

    def __init__(self, audio: AudioSettings) -> None:
        self._audio = audio

    def recipe(self, *, training: bool) -> Any:
        return RECIPE, self._audio.max_seconds, self._audio.standard_level

    def hear(self, clips: Sequence[Clip], *, training: bool) -> Iterator[Heard]:
        return hear(clips, self._audio, log_mel)


class Frontend(NamedTuple):
    reader: Reader | None
    ears: Ears | None

    def check(self, turns: Sequence[Turn]) -> None:
        """Quick, so that a turn past the limit is refused before any sound is extracted."""
        for turn in turns:
            if self.reader and (excess := self.reader.excess(turn.text)):
                raise UserError(f"{turn.origin}: this turn has {excess}. Split it into several.")


def make_frontend(
    settings: Settings, vocabulary: Sequence[str], tokenizer: str, whisper: str
) -> Frontend:
    """`whisper` is a hub name or a folder. What the settings leave out is not used."""
    text, audio, pretrained = settings.text, settings.audio, settings.model.pretrained
    reader: Reader | None = None
    ears: Ears | None = None
    if text.enabled and pretrained:
        reader = Subwords(tokenizer, text.window_tokens, causal=settings.model.causal)
    elif text.enabled:
        reader = Vocabulary(vocabulary, characters=text.by_characters)
    if audio.enabled and pretrained:
        # Folds share one set of features, so their training clips are scored too.
        dtype = compute_dtype("float32" if settings.data.is_folded else settings.train.precision)
        ears = WhisperEars(ModelFiles(whisper, "audio.encoder"), audio, dtype)
    elif audio.enabled:
        ears = MelEars(audio)
    return Frontend(reader, ears)
