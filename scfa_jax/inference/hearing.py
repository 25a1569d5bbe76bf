"""The sound of turns that are to be labelled. It is never cached, and a fault in it is an error."""

from collections.abc import Iterator, Sequence
from typing import Any

from scfa_jax.conversation import Turn
from scfa_jax.data.audio_faults import fault_line, missing_files
from scfa_jax.errors import UserError
from scfa_jax.features.clips import EMPTY, Clip, clip_of
from scfa_jax.inference.scoring import Scorer
from scfa_jax.model.utterances import Utterances
from scfa_jax.settings import AudioSettings

Notes = tuple[str, ...]
ADVICE = "Mend that, or give the turn no audio to have it judged by its text."


def hear_turns(scorer: Scorer, turns: Sequence[Turn]) -> tuple[Utterances | None, list[Notes]]:
    ears = scorer.frontend.ears
    if ears and (missing := missing_files(turns)):
        others = f" (as is the audio of {len(missing) - 1:,} more turns)" * (len(missing) > 1)
        raise UserError(f"{missing[0]}{others}. {ADVICE}")
    clips = list(map(clip_of, turns))
    seconds: dict[Clip | None, float] = {}

    def frames_of(ordered: list[Clip]) -> Iterator[Any]:
        assert ears
        for clip, heard in zip(ordered, ears.hear(ordered, training=False), strict=True):
            if heard.problem not in ("", EMPTY):
                raise UserError(f"{fault_line(turns[clips.index(clip)], heard.problem)}. {ADVICE}")
            seconds[clip] = heard.seconds
            yield heard.frames

    sound = scorer.hear(clips, frames_of)
    lengths = [seconds.get(clip, 0) for clip in clips]
    return sound, audio_notes(turns, lengths, scorer.settings.audio)


def audio_notes(
    turns: Sequence[Turn], seconds: Sequence[float], settings: AudioSettings
) -> list[Notes]:
    """`seconds` is each clip's whole length, or 0 if it was not heard."""

    def notes(turn: Turn, length: float) -> Notes:
        if not length and (settings.enabled or turn.audio is not None):
            return ("no_audio",)
        return ("shortened_audio",) if length > settings.max_seconds else ()

    return [notes(turn, length) for turn, length in zip(turns, seconds, strict=True)]
