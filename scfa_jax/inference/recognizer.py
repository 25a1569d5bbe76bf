"""The Python interface to a trained run."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, overload

import numpy as np
from jaxtyping import Float

from scfa_jax.asr.transcriber import Transcriber
from scfa_jax.audio.timeline import SAMPLE_RATE
from scfa_jax.batch import Batch
from scfa_jax.conversation import Conversation, Turn, turn_ranges, turns_in
from scfa_jax.data.batching import whole_batch
from scfa_jax.data.dataset import Dataset
from scfa_jax.encoders.inputs import check_inputs
from scfa_jax.errors import UserError
from scfa_jax.inference.ensemble import Member, by_modality, combine, temperature_of
from scfa_jax.inference.loading import load_members
from scfa_jax.inference.notes import turn_notes
from scfa_jax.inference.predictions import Prediction, in_input_order, make_predictions, with_rows
from scfa_jax.inference.scoring import Scorer, Scores
from scfa_jax.inference.stream import Stream
from scfa_jax.inference.turn_checks import FilesRead, checked
from scfa_jax.metrics import reference_scores, score
from scfa_jax.model.scfa import SCFA
from scfa_jax.runtime.devices import refuse_forked_process
from scfa_jax.transcripts.feature_files import feature_attacher
from scfa_jax.transcripts.reading import conversations_by_file

log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]
Files = Iterator[tuple[Path, Sequence[Conversation] | UserError]]


class Embeddings(NamedTuple):
    logits: Float[np.ndarray, "turns emotions"]  # Their softmax is `predict`'s probabilities.
    embeddings: Float[np.ndarray, "turns features"]  # The classifier's input.


class Recognizer:
    """A run's best model, or the ensemble of several runs'. Bad input raises `UserError`."""

    def __init__(self, *members: Member) -> None:
        self._members, self.temperature = members, temperature_of(members)
        self._scorers = [member.scorer for member in members]
        self.emotions = tuple(self._scorers[0].emotions)
        self.encoders = by_modality(scorer.encoders for scorer in self._scorers)
        self._said_audio_is_unused = False

    @classmethod
    def load(
        cls, workdir: PathLike | Iterable[PathLike], *, code: PathLike | None = None
    ) -> "Recognizer":
        """Loads a run, or a list of them. `code` is the Python file with their own encoders."""
        refuse_forked_process()
        places = [workdir] if isinstance(workdir, str | os.PathLike) else list(workdir)
        return cls(*load_members(places, str(code or "")))

    @property
    def model(self) -> SCFA:
        """The Flax module, for `model.apply(variables, batch(turns))`."""
        return self._only_scorer().model

    @property
    def variables(self) -> Any:
        return self._only_scorer().variables

    @overload
    def predict(self, turns: Iterable[Turn]) -> list[Prediction]: ...
    @overload
    def predict(self, turns: Iterable[Iterable[Turn]]) -> list[list[Prediction]]: ...
    def predict(self, turns: Any) -> Any:
        """Takes one conversation's turns in spoken order, or a list of such lists.

        Returns a prediction for each turn, in a list or a list of lists to match.
        """
        conversations, many = self._given(turns)
        filled = [each for each in conversations if each.turns]
        predictions = self.predict_conversations(filled) if filled else iter(())
        results = [[next(predictions) for _ in each.turns] for each in conversations]
        return results if many else results[0]

    def embed(self, turns: Iterable[Turn] | Iterable[Iterable[Turn]]) -> Embeddings:
        """Takes what `predict` does. Returns arrays with a row for each turn, in input order."""
        scores = self._score(self._datasets(self._filled(turns)), embed=True)
        return Embeddings(scores.logits / self.temperature, scores.embeddings)

    def batch(self, turns: Iterable[Turn] | Iterable[Iterable[Turn]]) -> Batch:
        """Takes what `predict` does. Returns one batch with each conversation whole."""
        return whole_batch(_dataset(self._only_scorer(), self._filled(turns)))

    def read(
        self, path: PathLike, audio: PathLike | None = None, **options: Any
    ) -> list[list[Turn]]:
        """A file's or a folder's conversations, as `predict` and `embed` take them."""
        return [list(each.turns) for each in self._read(path, audio, **options)]

    def predict_file(
        self, path: PathLike, audio: PathLike | None = None, **options: Any
    ) -> list[Prediction]:
        """Labels a manifest, transcript, recording or folder. `read_files` has the options."""
        if not (conversations := self._read(path, audio, **options)):
            return []
        return in_input_order(with_rows(self.predict_conversations(conversations), conversations))

    def evaluate_file(
        self, path: PathLike, audio: PathLike | None = None, **options: Any
    ) -> dict[str, Any]:
        """The metrics over the file's labelled turns."""
        conversations = self._read(path, audio, transcribe=False, **options)
        datasets = self._datasets(conversations, self.emotions)
        if (datasets[0].labels < 0).all():
            raise UserError(f"{path} has no labelled turn to score. Fill in its emotion column.")
        return self._metrics(datasets[0], self._score(datasets))

    def stream(self, conversation: str = "0") -> Stream:
        """A function from a live call's next turn to its prediction. Needs a causal model."""
        # Compiles now, so that the call's first turns do not wait for it.
        rehearsal = Stream(self._members, conversation)
        rehearsal(
            Turn(text="Hello.", audio=np.sin(np.arange(SAMPLE_RATE)), sample_rate=SAMPLE_RATE)
        )
        return Stream(self._members, conversation)

    def read_files(
        self,
        path: PathLike,
        audio: PathLike | None = None,
        *,
        columns: str = "",
        clock: str | None = None,
        features: Mapping[str, PathLike] | None = None,
        transcribe: bool = True,
        **transcription: Any,
    ) -> Files:
        """Yields each input file with its conversations, or with its error.

        `audio` is a whole recording, and `features` has a file of precomputed ones by modality.
        Recordings that have no transcript are left out unless `transcribe` is set. The other
        options are those of `Transcriber`: `whisper`, `language`, `channels` and `transcripts`.
        """
        given = {name: str(place) for name, place in (features or {}).items()}
        self.check_features(given)
        attach, recording = feature_attacher(given), Path(audio).expanduser() if audio else None
        transcriber = Transcriber(**transcription)
        files = conversations_by_file(
            Path(path).expanduser(),
            recording,
            columns=columns,
            clock=clock,
            transcribe=transcriber if transcribe else None,
        )

        def usable(name: str, found: Sequence[Conversation] | UserError) -> Any:
            try:
                if not isinstance(found, UserError):
                    self._check_inputs(name, turns_in(found := attach(name, found)))
            except UserError as error:
                return error
            return found

        return ((file, usable(str(file), found)) for file, found in files)

    def check_features(self, modalities: Iterable[str]) -> None:
        """Refuses precomputed features for a modality where the model would ignore them."""
        used = by_modality(scorer.settings.feature_files for scorer in self._scorers)
        if unused := set(modalities) - used.keys():
            raise UserError(f"This model was not trained on precomputed {min(unused)} features.")

    def predict_conversations(self, conversations: Sequence[Conversation]) -> Iterator[Prediction]:
        """The predictions for conversations from `read_files`, in the conversations' order."""
        datasets = self._datasets(conversations)
        return self._predictions(datasets, self._score(datasets))

    def evaluate_dataset(self, dataset: Dataset) -> tuple[dict[str, Any], list[Prediction]]:
        """The metrics and predictions for a prepared split of a corpus."""
        scores = self._score([dataset])
        by_row = with_rows(self._predictions([dataset], scores), dataset.conversations)
        return self._metrics(dataset, scores), in_input_order(by_row)

    def _given(self, turns: Any) -> tuple[list[Conversation], bool]:
        """A program's turns as checked conversations, and whether it gave a list of them."""
        if not _is_list(turns):
            raise UserError("predict takes a list of Turn. For a file, use predict_file.")
        given = list(turns)
        many = bool(given) and all(map(_is_list, given))
        conversations, files = [], FilesRead()
        for number, spoken in enumerate(given if many else [given]):
            place = f"Conversation {number}, turn" if many else "Turn"
            sound = tuple(checked(turn, f"{place} {i}", files) for i, turn in enumerate(spoken))
            conversations.append(Conversation(str(number), sound))
        if every := turns_in(conversations):
            self._check_inputs("the input", every)
        return conversations, many

    def _filled(self, turns: Any) -> list[Conversation]:
        if not (filled := [each for each in self._given(turns)[0] if each.turns]):
            raise UserError("There are no turns. Give at least one.")
        return filled

    def _read(self, path: PathLike, audio: PathLike | None, **options: Any) -> list[Conversation]:
        conversations: list[Conversation] = []
        for _, found in self.read_files(path, audio, **options):
            if isinstance(found, UserError):
                raise found
            conversations += found
        return conversations

    def _check_inputs(self, name: str, turns: Sequence[Turn]) -> None:
        # Members with the same kinds of encoder would repeat one another's warnings.
        kinds = {tuple(map(type, each.encoders.values())): each.encoders for each in self._scorers}
        for encoders in kinds.values():
            check_inputs(name, turns, encoders)
        has_audio = any(turn.audio is not None for turn in turns)
        if has_audio and not ("audio" in self.encoders or self._said_audio_is_unused):
            log.warning("This model reads text only, so the audio of %s is not heard", name)
            self._said_audio_is_unused = True

    def _only_scorer(self) -> Scorer:
        if len(self._scorers) > 1:
            raise UserError("An ensemble has no single Flax module. Load one of its runs alone.")
        return self._scorers[0]

    def _datasets(
        self, conversations: Sequence[Conversation], emotions: Sequence[str] = ()
    ) -> list[Dataset]:
        return [_dataset(scorer, conversations, emotions) for scorer in self._scorers]

    def _score(self, datasets: Sequence[Dataset], *, embed: bool = False) -> Scores:
        pairs = zip(self._scorers, datasets, strict=True)
        return combine(self._members, [scorer.score(each, embed=embed) for scorer, each in pairs])

    def _predictions(self, datasets: Sequence[Dataset], scores: Scores) -> Iterator[Prediction]:
        dataset, features = datasets[0], by_modality(each.features for each in datasets)
        notes = [turn_notes(t, i, self.encoders, features) for i, t in enumerate(dataset.turns)]
        return make_predictions(
            dataset.conversations, scores, notes, self.emotions, self.temperature
        )

    def _metrics(self, dataset: Dataset, scores: Scores) -> dict[str, Any]:
        lengths = list(map(len, turn_ranges(dataset.conversations)))
        numbers = np.repeat(range(len(lengths)), lengths)
        has_alone = all(scorer.settings.model.turn_classifier for scorer in self._scorers)
        alone = scores.turn_logits if has_alone else None
        references = reference_scores(dataset.labels, scores.logits, alone, numbers)
        return score(dataset.labels, scores.logits, self.emotions, self.temperature) | references


def _dataset(
    scorer: Scorer, conversations: Sequence[Conversation], emotions: Sequence[str] = ()
) -> Dataset:
    refuse_forked_process()
    turns = turns_in(conversations)
    features = {name: encoder.features(turns) for name, encoder in scorer.encoders.items()}
    return Dataset(conversations, features, scorer.settings, emotions)


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | dict)
