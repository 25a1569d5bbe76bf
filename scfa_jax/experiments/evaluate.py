"""`scfa eval --split`: a run's best model on a split of its own corpus."""

from collections.abc import Mapping
from typing import Any

from scfa_jax.errors import UserError
from scfa_jax.experiments.prepare import fingerprint, load_corpus, make_datasets
from scfa_jax.inference.recognizer import Recognizer
from scfa_jax.run.exported import Exported
from scfa_jax.run.locations import Place, open_run
from scfa_jax.run.privacy import hidden_id
from scfa_jax.run.resume import data_changes
from scfa_jax.settings import Settings


def evaluate_split(
    workdir: Place, split: str, root: str | None, features: Mapping[str, str], code: str | None
) -> dict[str, Any]:
    """Scores a split. `root` and `features` say where the data is now, if it has moved."""
    run = open_run(workdir)
    recognizer, spec = Recognizer.load(workdir, code=code), run.read_spec(with_constants=False)
    recognizer.check_features(features)
    settings, encoders = run.read_settings(), recognizer.encoders
    if isinstance(run, Exported):
        _require_places(run, settings, root, features)
    settings = settings.updated("data", root=root or settings.data.root)
    for modality, place in features.items():
        settings = settings.updated(modality, features=place)
    try:
        corpus = load_corpus(settings, encoders)
    except UserError as error:
        advice = "" if root else "\nIf the run's corpus has moved, give its place with --data."
        raise UserError(f"{error}{advice}") from error
    if split not in corpus.splits:
        raise UserError(f"The corpus has no {split} split, only {' and '.join(corpus.splits)}.")
    left_out = set(map(hidden_id, spec.left_out))
    wanted = {split: [each for each in corpus.splits[split] if hidden_id(each.id) not in left_out]}
    dataset = make_datasets(wanted, settings, recognizer.emotions, encoders)[split]
    # A changed corpus may be split otherwise, which would put training turns among the test's.
    before = {name: marks for name, marks in spec.fingerprints.items() if name == split}
    if changes := data_changes(before, {split: fingerprint(dataset, encoders)}):
        raise UserError(
            f"This is not the data that the run was trained with: {changes[0]}. "
            "Give the same corpus with --data, or score other data with --input."
        )
    return recognizer.evaluate_dataset(dataset)[0]


def _require_places(
    run: Exported, settings: Settings, root: str | None, features: Mapping[str, str]
) -> None:
    """Refuses to go on without the paths that a run would have recorded."""
    flags = ["--data"] * (settings.data.corpus == "manifest" and not root)
    flags += [f"--config.{name}.features" for name in settings.feature_files.keys() - features]
    if flags:
        raise UserError(
            f"{run.place} is an exported model, which does not record where its data lies. "
            f"Give that with {' and '.join(sorted(flags))}, or score other data with --input."
        )
