"""Live mode: a call's turns are labelled one at a time, as they would be in the whole call."""

import dataclasses

import numpy as np

from scfa_jax.conversation import Conversation, Turn, speaker_numbers
from scfa_jax.data.dataset import levels_of
from scfa_jax.errors import UserError
from scfa_jax.inference.encoding import join, select
from scfa_jax.inference.notes import turn_notes
from scfa_jax.inference.predictions import Prediction, make_predictions
from scfa_jax.inference.scoring import Scorer, Scores
from scfa_jax.inference.turn_checks import checked
from scfa_jax.model.utterances import Utterances
from scfa_jax.runtime.devices import refuse_forked_process


class Stream:
    """Holds the current window's turns and no more. A turn that is refused changes nothing."""

    def __init__(self, scorer: Scorer, temperature: float, conversation: str) -> None:
        if not scorer.settings.model.causal:
            raise UserError(
                "This model looks at later turns, so it cannot judge a live call. "
                "Train the causal variant, as in --config=meld:causal."
            )
        self._scorer, self._temperature, self._conversation = scorer, temperature, conversation
        self._features = {name: each.live_features() for name, each in scorer.encoders.items()}
        self._count = 0
        self._turns: list[Turn] = []
        self._levels = np.zeros(0, np.float32)
        self._encoded: dict[str, Utterances] = {}

    def __call__(self, turn: Turn) -> Prediction:
        refuse_forked_process()
        scorer, turn = self._scorer, checked(turn, f"Turn {self._count}")
        dropped = scorer.windows([len(self._turns) + 1])[-1].seen.start
        earlier = self._turns[dropped:]
        features, encoded = {}, {}
        for name, encoder in scorer.encoders.items():
            context = earlier if encoder.reads_context else []
            features[name] = self._features[name]([*context, turn])
            # When the window has moved, its earlier turns have another context than before.
            first = 0 if dropped else len(context)
            encoded[name] = scorer.encode(name, features[name], [range(len(context) + 1)], first)
            if kept := len(earlier) - (len(context) - first):
                encoded[name] = join(
                    [select(self._encoded[name], slice(-kept, None)), encoded[name]]
                )
        turns = [*earlier, dataclasses.replace(turn, audio=None)]
        levels = np.append(self._levels[dropped:], levels_of(features, [-1]))
        scores = scorer.classify([len(turns)], np.array(speaker_numbers(turns)), levels, encoded)
        (prediction,) = make_predictions(
            [Conversation(self._conversation, (turn,))],
            Scores(*(part[-1:] for part in scores)),
            [turn_notes(turn, -1, scorer.encoders, features)],
            scorer.emotions,
            self._temperature,
            self._count,
        )
        self._turns, self._levels, self._encoded = turns, levels, encoded
        self._count += 1
        return prediction
