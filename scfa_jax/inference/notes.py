"""The notes on a prediction: what of its turn the model did not get, or got mended."""

from collections.abc import Mapping, Sequence

from scfa_jax.conversation import Turn
from scfa_jax.data.store import Note
from scfa_jax.features.clips import Clip, Heard
from scfa_jax.features.frontend import Frontend

Notes = tuple[str, ...]


def turn_notes(
    turns: Sequence[Turn],
    clips: Sequence[Clip | None],
    found: Mapping[Clip, Heard | Note],
    frontend: Frontend,
) -> list[Notes]:
    """`found` says what was found in each clip that the model listened to."""

    def notes(turn: Turn, clip: Clip | None) -> Notes:
        heard = found.get(clip) if clip else None
        if heard and heard.seconds:
            sound = tuple(heard.notes)
        else:
            sound = ("no_audio",) if frontend.ears or turn.audio is not None else ()
        is_unread = frontend.reader and not frontend.reader.can_read(turn.text)
        return (*sound, *(["no_words"] if is_unread else []), *turn.notes)

    return [notes(turn, clip) for turn, clip in zip(turns, clips, strict=True)]
