"""The Python interface to a trained run."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, overload

import numpy as np

from scfa_jax.conversation import Conversation, Turn, turns_in
from scfa_jax.corpora import conversations_by_file
from scfa_jax.data.audio_faults import report_clocks
from scfa_jax.data.dataset import Dataset, label_numbers
from scfa_jax.data.modalities import check_modalities
from scfa_jax.devices import refuse_forked_process
from scfa_jax.errors import UserError
from scfa_jax.features.clips import clip_of, levels_of
from scfa_jax.features.frontend import make_frontend
from scfa_jax.features.timeline import SAMPLE_RATE
from scfa_jax.features.whisper_states import WhisperEars
from scfa_jax.inference.hearing import hear_turns
from scfa_jax.inference.notes import Notes, turn_notes
from scfa_jax.inference.parameters import check_parameters
from scfa_jax.inference.predictions import Prediction, in_input_order, make_predictions, with_rows
from scfa_jax.inference.scoring import Judgement, Scorer, build_model
from scfa_jax.inference.stream import Stream
from scfa_jax.inference.turns import checked
from scfa_jax.metrics import reference_scores, score
from scfa_jax.run.places import open_run

log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]


class Recognizer:
    """A run's best model. Bad input raises `UserError`."""

    def __init__(self, scorer: Scorer, temperature: float) -> None:
        self._scorer, self._temperature = scorer, temperature
        self.emotions, self.frontend = scorer.emotions, scorer.frontend
        self._said_text_only = False

    @classmethod
    def load(cls, workdir: PathLike) -> "Recognizer":
        refuse_forked_process()
        run = open_run(workdir)
        settings, inputs = run.read_settings(), run.read_inputs()
        best = run.read_model()
        check_parameters(build_model(settings, inputs), best.weights["params"], run.place)
        frontend = make_frontend(settings, inputs.vocabulary, inputs.tokenizer, str(run.whisper))
        if isinstance(frontend.ears, WhisperEars):
            if frontend.ears.checksum != inputs.encoders["audio"]:
                raise UserError(
                    f"The Whisper encoder in {run.place} is damaged. Copy the run again."
                )
            frontend.ears.hold()
        return cls(Scorer(settings, inputs, frontend, best.weights), best.temperature)

    @overload
    def predict(self, turns: Iterable[Turn]) -> list[Prediction]: ...
    @overload
    def predict(self, turns: Iterable[Iterable[Turn]]) -> list[list[Prediction]]: ...
    def predict(self, turns: Any) -> Any:
        """One conversation's turns in spoken order, or a list of such lists. Returns the like."""
        if not _is_list(turns):
            raise UserError("predict takes a list of Turn. For a file, use predict_file.")
        given = list(turns)
        many = bool(given) and all(map(_is_list, given))
        conversations = []
        for number, spoken in enumerate(given if many else [given]):
            place = f"Conversation {number}, turn" if many else "Turn"
            sound = tuple(checked(turn, f"{place} {i}") for i, turn in enumerate(spoken))
            conversations.append(Conversation(str(number), sound))
        filled = [each for each in conversations if each.turns]
        if filled:
            self.check_modalities("the input", turns_in(filled))
        predictions = self.predict_conversations(filled) if filled else iter(())
        results = [[next(predictions) for _ in each.turns] for each in conversations]
        return results if many else results[0]

    def predict_file(
        self,
        path: PathLike,
        audio: PathLike | None = None,
        *,
        columns: str = "",
        clock: str | None = None,
    ) -> list[Prediction]:
        """A manifest, transcript or folder of them, in its order. `audio` is a whole recording."""
        conversations = self._read(path, audio, columns, clock)
        return in_input_order(with_rows(self.predict_conversations(conversations), conversations))

    def evaluate_file(
        self,
        path: PathLike,
        audio: PathLike | None = None,
        *,
        columns: str = "",
        clock: str | None = None,
    ) -> dict[str, Any]:
        """The metrics over the file's labelled turns."""
        conversations = self._read(path, audio, columns, clock)
        labels = label_numbers(turns_in(conversations), self.emotions)
        if (labels < 0).all():
            raise UserError(f"{path} has no labelled turn to score. Fill in its emotion column.")
        judgement, _ = self._judge(conversations)
        return self._metrics(conversations, labels, judgement)

    def stream(self, conversation: str = "0") -> Stream:
        """A function from a live call's next turn to its prediction. Needs a causal model."""
        # Compiles now, so that the call's first turns do not wait for it.
        rehearsal = Stream(self._scorer, self._temperature, conversation)
        rehearsal(
            Turn(text="Hello.", audio=np.sin(np.arange(SAMPLE_RATE)), sample_rate=SAMPLE_RATE)
        )
        return Stream(self._scorer, self._temperature, conversation)

    def judge_split(self, dataset: Dataset) -> tuple[dict[str, Any], list[Prediction]]:
        """The metrics and predictions for a prepared split of a corpus."""
        judgement = self._scorer.judge_dataset(dataset)
        notes = turn_notes(dataset.turns, dataset.clips, dataset.notes, self.frontend)
        predictions = make_predictions(
            dataset.conversations, judgement, notes, self.emotions, self._temperature
        )
        metrics = self._metrics(dataset.conversations, dataset.labels, judgement)
        return metrics, in_input_order(with_rows(predictions, dataset.conversations))

    def _metrics(
        self, conversations: Sequence[Conversation], labels: np.ndarray, judgement: Judgement
    ) -> dict[str, Any]:
        numbers = np.repeat(range(len(conversations)), [len(each.turns) for each in conversations])
        alone = judgement.turn_logits if self._scorer.settings.model.turn_classifier else None
        references = reference_scores(labels, judgement.logits, alone, numbers)
        return score(labels, judgement.logits, self.emotions, self._temperature) | references

    def check_modalities(self, name: str, turns: Sequence[Turn]) -> None:
        """Warns of an input that lacks a modality, and refuses one that has none of the model's."""
        settings = self._scorer.settings
        check_modalities(name, turns, settings)
        has_audio = any(turn.audio is not None for turn in turns)
        if has_audio and not (settings.audio.enabled or self._said_text_only):
            log.warning("This model reads text only, so the audio of %s is not heard", name)
            self._said_text_only = True

    def predict_conversations(self, conversations: Sequence[Conversation]) -> Iterator[Prediction]:
        """The predictions for conversations from a reader, in the conversations' order."""
        judgement, notes = self._judge(conversations)
        return make_predictions(conversations, judgement, notes, self.emotions, self._temperature)

    def _read(
        self, path: PathLike, audio: PathLike | None, columns: str, clock: str | None
    ) -> Sequence[Conversation]:
        recording = None if audio is None else Path(audio).expanduser()
        conversations: list[Conversation] = []
        files = conversations_by_file(
            Path(path).expanduser(), recording, columns=columns, clock=clock
        )
        for file, found in files:
            if isinstance(found, UserError):
                raise found
            self.check_modalities(str(file), turns_in(found))
            conversations += found
        return conversations

    def _judge(self, conversations: Sequence[Conversation]) -> tuple[Judgement, list[Notes]]:
        refuse_forked_process()
        self.frontend.check(turns := turns_in(conversations))
        clips = list(map(clip_of, turns))
        sound, found = hear_turns(self._scorer, turns, clips)
        report_clocks((clip, heard.gap_seconds) for clip, heard in found.items())
        notes = turn_notes(turns, clips, found, self.frontend)
        return self._scorer.judge(conversations, sound, levels_of(clips, found)), notes


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | dict)
