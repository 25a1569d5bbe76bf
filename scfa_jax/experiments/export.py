"""`scfa export`: a run's best model, as a few files that can be given to others."""

import contextlib
import logging
import shutil
from collections.abc import Iterator
from pathlib import Path

from scfa_jax.encoders.glove_gru.encoder import GloveGruEncoder
from scfa_jax.encoders.glove_gru.sorting import sort_vocabulary
from scfa_jax.encoders.model_files import CONFIG
from scfa_jax.errors import UserError
from scfa_jax.inference.loading import Loaded, load_model, needed_code
from scfa_jax.reports.model_card import model_card
from scfa_jax.run.exported import CARD, PARTS, Exported
from scfa_jax.run.folder import Run
from scfa_jax.run.privacy import without_places
from scfa_jax.storage.hub import is_hub_name, was_downloaded

log = logging.getLogger(__name__)


def export(run: Run, output: Path, code: str) -> None:
    """Writes into a new or empty folder. The model is loaded first, so a damaged one is refused."""
    if output.exists() and not (output.is_dir() and not any(output.iterdir())):
        raise UserError(f"{output} exists, and is not an empty folder. Choose another --output.")
    model = load_model(run, code)
    _sort_learned_words(model)
    parts, spec, best = model
    # Only the hub's cache tells a name on the hub from a relative path such as clients/bert.
    is_public = is_hub_name if isinstance(run, Exported) else lambda n: was_downloaded(n, CONFIG)
    settings, metrics = without_places(parts.settings, is_public), run.read_metrics(best.epoch)
    if not metrics:
        log.warning("%s has not scored this model, so its card gives no scores", run.place)
    sources = {
        name: getattr(settings.modalities[name], encoder.source_setting, "")
        for name, encoder in parts.encoders.items()
    }
    try:
        card = model_card(
            settings,
            emotions=spec.emotions,
            sources=sources,
            code=needed_code(spec),
            metrics=metrics,
        )
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise UserError(
            f"The metrics or emotions in {run.place} are damaged ({error!r}). Copy it again."
        ) from error
    with _whole_or_absent(exported := Exported(output)):
        exported.write_text(CARD, card)
        exported.write_settings(settings)
        for encoder in parts.encoders.values():
            encoder.save(exported.inputs)
        exported.write_model(spec, best, metrics)


def _sort_learned_words(model: Loaded) -> None:
    if not isinstance(model.parts.encoders.get("text"), GloveGruEncoder):
        return
    values, params = model.spec.encoders["text"].values, model.best.weights["params"]
    if "vectors" in params["text"]:
        values["vocabulary"], params["text"] = sort_vocabulary(values["vocabulary"], params["text"])
        values.pop("rows", None)  # A fold's spare rows are gone now.
        log.warning(
            "The vocabulary in inputs/inputs.json has every word that the training text repeats, "
            "names and numbers among them. Read it before you publish the model."
        )


@contextlib.contextmanager
def _whole_or_absent(exported: Exported) -> Iterator[None]:
    """Deletes what was written if writing fails, so that the same command can be repeated."""
    try:
        yield
    except BaseException:
        shutil.rmtree(exported.inputs, ignore_errors=True)
        for name in (CARD, *PARTS):
            with contextlib.suppress(OSError):
                (exported.folder / name).unlink()
        raise
