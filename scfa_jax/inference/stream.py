"""Live mode: a call's turns judged one at a time, as they would be in the whole call."""

import dataclasses
import functools
from pathlib import Path

import numpy as np

from scfa_jax.cache import file_stamp
from scfa_jax.conversation import Conversation, Turn, speaker_numbers
from scfa_jax.errors import UserError
from scfa_jax.features.decoding import SAMPLE_RATE, UnreadableAudio, decode
from scfa_jax.inference.encoding import join, select
from scfa_jax.inference.hearing import hear_turns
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
        self._text: Utterances | None = None
        self._sound: Utterances | None = None
        self._decode = functools.lru_cache(RECORDINGS_KEPT)(lambda *key: decode(*key[:2]))

    def __call__(self, turn: Turn) -> Prediction:
        scorer, turn = self._scorer, checked(turn, f"Turn {self._count}")
        scorer.frontend.check([turn])
        sound, notes = hear_turns(scorer, [self._from_memory(turn)])
        window = scorer.windows([len(self._turns) + 1])[-1]
        dropped = window.seen.start
        turns = [*self._turns[dropped:], dataclasses.replace(turn, audio=None)]
        if dropped:  # In a new window, earlier turns have other tags and context.
            text = scorer.read([turns])
        else:
            text = _extended(self._text, 0, scorer.read([turns], len(turns) - 1))
        sound = _extended(self._sound, dropped, sound)
        judged = scorer.decide([window], np.array(speaker_numbers(turns)), text, sound)
        (prediction,) = make_predictions(
            [Conversation(self._conversation, (turn,))],
            Judgement(*(part[-1:] for part in judged)),
            notes,
            scorer.emotions,
            self._temperature,
            self._count,
        )
        self._count, self._turns, self._text, self._sound = self._count + 1, turns, text, sound
        return prediction

    def _from_memory(self, turn: Turn) -> Turn:
        """A recording that turns are cut from is decoded once, for as long as it is unchanged."""
        is_cut = turn.start is not None or turn.end is not None
        if not (is_cut and isinstance(turn.audio, Path) and self._scorer.frontend.ears):
            return turn
        try:
            samples = self._decode(turn.audio, turn.channel, file_stamp(turn.audio))
        except UnreadableAudio:
            return turn  # Hearing it names the fault.
        return dataclasses.replace(
            turn, audio=samples[:, None], sample_rate=SAMPLE_RATE, channel=None
        )


def _extended(old: Utterances | None, dropped: int, new: Utterances | None) -> Utterances | None:
    return join([select(old, slice(dropped, None)), new]) if old and new else new
