"""The sound of turns that are to be labelled. It is never cached, and a fault in it is an error."""

from collections.abc import Iterator, Sequence
from typing import Any

from scfa_jax.conversation import Turn
from scfa_jax.data.audio_faults import fault_line, missing_files
from scfa_jax.errors import UserError
from scfa_jax.features.clips import EMPTY, SILENT, Clip, Heard
from scfa_jax.inference.scoring import Scorer
from scfa_jax.model.utterances import Utterances

ADVICE = "Mend that, or give the turn no audio to have it judged by its text."


def hear_turns(
    scorer: Scorer, turns: Sequence[Turn], clips: Sequence[Clip | None]
) -> tuple[Utterances | None, dict[Clip, Heard]]:
    """Encodes each turn's clip. Also returns what was found in each clip, without its frames."""
    ears = scorer.frontend.ears
    if ears and (missing := missing_files(turns)):
        others = f" (as is the audio of {len(missing) - 1:,} more turns)" * (len(missing) > 1)
        raise UserError(f"{missing[0]}{others}. {ADVICE}")
    found: dict[Clip, Heard] = {}

    def frames_of(ordered: list[Clip]) -> Iterator[Any]:
        assert ears
        for clip, heard in zip(ordered, ears.hear(ordered, training=False), strict=True):
            if heard.problem not in ("", EMPTY, SILENT):
                raise UserError(f"{fault_line(turns[clips.index(clip)], heard.problem)}. {ADVICE}")
            found[clip] = heard._replace(frames=())
            yield heard.frames

    return scorer.hear(clips, frames_of), found
