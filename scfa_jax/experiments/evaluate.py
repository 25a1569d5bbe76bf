"""`scfa eval --split`: a run's best model on a split of its own corpus."""

from typing import Any

from scfa_jax.errors import UserError
from scfa_jax.experiments.prepare import load_corpus, make_datasets
from scfa_jax.inference.recognizer import Recognizer
from scfa_jax.run.places import Place, open_run
from scfa_jax.run.resume import data_changes


def evaluate_split(workdir: Place, split: str, root: str | None = None) -> dict[str, Any]:
    run = open_run(workdir)
    # The machine that scores may have no right to the training machines' bucket.
    settings = run.read_settings().with_data(prepared="")
    try:
        corpus = load_corpus(settings, root or settings.data.root)
    except UserError as error:
        advice = "" if root else "\nIf the run's corpus has moved, give its place with --data."
        raise UserError(f"{error}{advice}") from error
    if split not in corpus.splits:
        raise UserError(f"The corpus has no {split} split, only {' and '.join(corpus.splits)}.")
    recognizer, inputs = Recognizer.load(run.folder), run.read_inputs()
    left_out = set(inputs.left_out)
    wanted = {split: [each for each in corpus.splits[split] if each.id not in left_out]}
    dataset = make_datasets(wanted, settings, recognizer.emotions, recognizer.frontend)[split]
    # A changed corpus may be split otherwise, which would put training turns among the test's.
    before = {name: marks for name, marks in inputs.fingerprints.items() if name == split}
    if changes := data_changes(before, {split: dataset.fingerprint()}):
        raise UserError(
            f"This is not the data that the run was trained with: {changes[0]}. "
            "Give the same corpus with --data, or score other data with --input."
        )
    return recognizer.judge_split(dataset)[0]
