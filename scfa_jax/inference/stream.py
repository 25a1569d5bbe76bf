"""Live mode: a call's turns judged one at a time, as they would be in the whole call."""

import dataclasses
import functools
from pathlib import Path

import numpy as np

from scfa_jax.cache import file_stamp
from scfa_jax.conversation import Conversation, Turn, speaker_numbers
from scfa_jax.data.audio_faults import report_clocks
from scfa_jax.devices import refuse_forked_process
from scfa_jax.errors import UserError
from scfa_jax.features.clips import Clip, clip_of, levels_of
from scfa_jax.features.decoding import UnreadableAudio, read_recording
from scfa_jax.inference.encoding import join, select
from scfa_jax.inference.hearing import hear_turns
from scfa_jax.inference.notes import turn_notes
from scfa_jax.inference.predictions import Prediction, make_predictions
from scfa_jax.inference.scoring import Judgement, Scorer
from scfa_jax.inference.turns import checked
from scfa_jax.model.utterances import Utterances

RECORDINGS_KEPT = 4  # A call may have a file, or a channel, for each party.


class Stream:
    """Holds the current window's turns and no more. A turn that is refused changes nothing."""

    def __init__(self, scorer: Scorer, temperature: float, conversation: str) -> None:
        if not scorer.settings.model.causal:
            raise UserError(
                "This model looks at later turns, so it cannot judge a live call. "
                "Train the causal variant, as in --config=meld:causal."
            )
        self._scorer, self._temperature, self._conversation = scorer, temperature, conversation
        self._count = 0
        self._turns: list[Turn] = []
        self._levels = np.zeros(0, np.float32)
        self._text: Utterances | None = None
        self._sound: Utterances | None = None
        self._decode = functools.lru_cache(RECORDINGS_KEPT)(lambda *key: read_recording(*key[:2]))

    def __call__(self, turn: Turn) -> Prediction:
        refuse_forked_process()
        scorer, turn = self._scorer, checked(turn, f"Turn {self._count}")
        scorer.frontend.check([turn])
        clips = [self._clip_of(turn)]
        sound, found = hear_turns(scorer, [turn], clips)
        if not self._count:
            report_clocks((clip, heard.gap_seconds) for clip, heard in found.items())
        window = scorer.windows([len(self._turns) + 1])[-1]
        dropped = window.seen.start
        turns = [*self._turns[dropped:], dataclasses.replace(turn, audio=None)]
        if dropped:  # In a new window, earlier turns have other tags and context.
            text = scorer.read([turns])
        else:
            text = _extended(self._text, 0, scorer.read([turns], len(turns) - 1))
        sound = _extended(self._sound, dropped, sound)
        levels = np.append(self._levels[dropped:], levels_of(clips, found))
        judged = scorer.decide([window], np.array(speaker_numbers(turns)), levels, text, sound)
        (prediction,) = make_predictions(
            [Conversation(self._conversation, (turn,))],
            Judgement(*(part[-1:] for part in judged)),
            turn_notes([turn], clips, found, scorer.frontend),
            scorer.emotions,
            self._temperature,
            self._count,
        )
        self._turns, self._levels, self._text, self._sound = turns, levels, text, sound
        self._count += 1
        return prediction

    def _clip_of(self, turn: Turn) -> Clip | None:
        """A recording that turns are cut from is decoded once, for as long as it is unchanged."""
        clip, is_cut = clip_of(turn), turn.start is not None or turn.end is not None
        if not (clip and is_cut and isinstance(clip.source, Path) and self._scorer.frontend.ears):
            return clip
        try:
            recording = self._decode(clip.source, clip.channel, file_stamp(clip.source))
        except UnreadableAudio:
            return clip  # Hearing it names the fault.
        return clip._replace(source=recording)


def _extended(old: Utterances | None, dropped: int, new: Utterances | None) -> Utterances | None:
    return join([select(old, slice(dropped, None)), new]) if old and new else new
