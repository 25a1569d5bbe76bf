"""`scfa eval`: a run's best model on a split of its corpus, or on a labelled file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from scfa_jax.conversation import Conversation
from scfa_jax.corpora.manifest import read_conversations
from scfa_jax.errors import UserError
from scfa_jax.experiments.prepare import check_modalities, load_corpus, make_datasets
from scfa_jax.features.frontend import make_frontend
from scfa_jax.inference.scoring import Scorer
from scfa_jax.metrics import score
from scfa_jax.run.checkpoints import restore_best
from scfa_jax.run.folder import Run
from scfa_jax.run.resume import data_changes


def evaluate_split(workdir: Path, split: str, root: str | None = None) -> dict[str, Any]:
    run = Run(workdir)
    settings = run.read_settings()
    try:
        corpus = load_corpus(settings, root or settings.data.root)
    except UserError as error:
        advice = "" if root else "\nIf the run's corpus has moved, give its place with --data."
        raise UserError(f"{error}{advice}") from error
    if split not in corpus.splits:
        raise UserError(f"The corpus has no {split} split, only {' and '.join(corpus.splits)}.")
    return _evaluate(run, split, corpus.splits[split], is_split=True)


def evaluate_file(workdir: Path, path: Path) -> dict[str, Any]:
    return _evaluate(Run(workdir), str(path), read_conversations(path), is_split=False)


def _evaluate(
    run: Run, name: str, conversations: Sequence[Conversation], *, is_split: bool
) -> dict[str, Any]:
    settings, inputs = run.read_settings(), run.read_inputs()
    if not any(turn.emotion for conversation in conversations for turn in conversation.turns):
        raise UserError(f"{name} has no labelled turn to score. Fill in its emotion column.")
    check_modalities(name, conversations, settings)
    weights = restore_best(run.checkpoints)
    frontend = make_frontend(settings, inputs.vocabulary, inputs.tokenizer, str(run.whisper))
    dataset = make_datasets({name: conversations}, settings, inputs.emotions, frontend)[name]
    # A changed corpus may be split otherwise, which would put training turns among the test's.
    trained_with = {split: marks for split, marks in inputs.fingerprints.items() if split == name}
    if is_split and (changes := data_changes(trained_with, {name: dataset.fingerprint()})):
        raise UserError(
            f"This is not the data that the run was trained with: {changes[0]}. "
            "Give the same corpus with --data, or score other data with --input."
        )
    predicted = Scorer(settings, inputs).log_probabilities(weights, dataset)
    return score(dataset.labels, predicted, inputs.emotions)
