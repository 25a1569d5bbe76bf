"""Reads a corpus to train on, with its splits. No reader opens audio."""

from pathlib import Path

from scfa_jax.conversation import Corpus
from scfa_jax.corpora import dailydialog, iemocap
from scfa_jax.corpora.manifest import read_manifest
from scfa_jax.errors import UserError
from scfa_jax.settings import DataSettings

DEFAULT_PLACES = {"iemocap": iemocap.DEFAULT_PLACE, "dailydialog": dailydialog.DEFAULT_PLACE}


def read_corpus(data: DataSettings, *, with_audio: bool) -> Corpus:
    """Reads the corpus from `data.root`, or from its default place if that is empty."""
    name, path, seed = data.corpus, _existing(data.root) if data.root else None, data.split_seed
    groups = ("speaker", "session") if name == "iemocap" else ("speaker",)
    if name != "manifest" and data.fold_by not in ("", *groups):
        raise UserError(f"{name} has no {data.fold_by!r} to fold by, only {' or '.join(groups)}.")
    if name == "demo":
        from scfa_jax.corpora.demo import read_demo  # NumPy is slow to import.

        return read_demo()
    if name == "iemocap":
        return iemocap.read_iemocap(
            path, with_audio=with_audio, split_seed=seed, classes=data.classes, relabel=data.relabel
        )
    if name == "dailydialog":
        return dailydialog.read_dailydialog(path, split_seed=seed)
    if name == "meld":
        from scfa_jax.corpora.meld import read_meld  # So are its locks and progress bars.

        return read_meld(path, with_audio=with_audio, split_seed=seed)
    if path is None:
        raise UserError("No manifest is named. Add --config.data.root=FILE_OR_FOLDER.")
    return read_manifest(
        path,
        split_seed=seed,
        group=data.fold_by,
        columns=data.columns,
        split_by=data.split_by,
        as_written=data.as_written,
    )


def _existing(root: str) -> Path:
    try:
        path = Path(root).expanduser().absolute()
        path.stat()
    except (OSError, RuntimeError) as error:  # RuntimeError: `~name` for an unknown user.
        raise UserError(
            f"Cannot open the corpus at {root}: {getattr(error, 'strerror', error)}. "
            "Give its path with --config.data.root (or --data, with `scfa eval`)."
        ) from error
    return path
