"""Live mode: a call's turns are labelled one at a time, as they would be in the whole call."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from scfa_jax.conversation import Conversation, Turn, speaker_numbers
from scfa_jax.data.dataset import levels_of
from scfa_jax.data.features import Features
from scfa_jax.errors import UserError
from scfa_jax.inference.encoding import join, select
from scfa_jax.inference.ensemble import Member, by_modality, combine, temperature_of
from scfa_jax.inference.notes import turn_notes
from scfa_jax.inference.predictions import Prediction, make_predictions
from scfa_jax.inference.scoring import Scorer, Scores
from scfa_jax.inference.turn_checks import checked
from scfa_jax.model.utterances import Utterances
from scfa_jax.runtime.devices import refuse_forked_process


class Stream:
    """Holds the current window's turns and no more. A turn that is refused changes nothing."""

    def __init__(self, members: Sequence[Member], conversation: str) -> None:
        if not all(member.scorer.settings.model.causal for member in members):
            raise UserError(
                "This model looks at later turns, so it cannot judge a live call. "
                "Train the causal variant, as in --config=meld:causal."
            )
        self._members, self._conversation, self._count = members, conversation, 0
        self._windows: Sequence[_Window] = [
            _Window(scorer, {name: each.live_features() for name, each in scorer.encoders.items()})
            for scorer, _ in members
        ]

    def __call__(self, turn: Turn) -> Prediction:
        refuse_forked_process()
        turn = checked(turn, f"Turn {self._count}")
        windows, features, scores = zip(*(each.add(turn) for each in self._windows), strict=True)
        encoders = by_modality(member.scorer.encoders for member in self._members)
        (prediction,) = make_predictions(
            [Conversation(self._conversation, (turn,))],
            combine(self._members, scores),
            [turn_notes(turn, -1, encoders, by_modality(features))],
            self._members[0].scorer.emotions,
            temperature_of(self._members),
            self._count,
        )
        self._windows, self._count = windows, self._count + 1
        return prediction


class _Window(NamedTuple):
    """The latest turns of a call, as one model has encoded them."""

    scorer: Scorer
    readers: Mapping[str, Callable[[Sequence[Turn]], Features]]
    turns: Sequence[Turn] = ()
    levels: np.ndarray = np.zeros(0, np.float32)
    encoded: Mapping[str, Utterances] = {}

    def add(self, turn: Turn) -> tuple["_Window", dict[str, Features], Scores]:
        """The window that ends with this turn, and the turn's features and scores."""
        scorer = self.scorer
        dropped = scorer.windows([len(self.turns) + 1])[-1].seen.start
        earlier = self.turns[dropped:]
        features, encoded = {}, {}
        for name, encoder in scorer.encoders.items():
            context = earlier if encoder.reads_context else []
            features[name] = self.readers[name]([*context, turn])
            # When the window has moved, its earlier turns have another context than before.
            first = 0 if dropped else len(context)
            encoded[name] = scorer.encode(name, features[name], [range(len(context) + 1)], first)
            if kept := len(earlier) - (len(context) - first):
                before = select(self.encoded[name], slice(-kept, None))
                encoded[name] = join([before, encoded[name]])
        turns = [*earlier, dataclasses.replace(turn, audio=None)]
        levels = np.append(self.levels[dropped:], levels_of(features, [-1]))
        scores = scorer.classify([len(turns)], np.array(speaker_numbers(turns)), levels, encoded)
        window = self._replace(turns=turns, levels=levels, encoded=encoded)
        return window, features, Scores(*(part[-1:] for part in scores))
