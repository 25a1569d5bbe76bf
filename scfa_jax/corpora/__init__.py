"""Corpus files to conversations. No reader opens audio."""

from pathlib import Path

from scfa_jax.conversation import Corpus
from scfa_jax.corpora.iemocap import read_iemocap
from scfa_jax.corpora.manifest import read_manifest
from scfa_jax.corpora.transcripts import conversations_by_file, read_conversations
from scfa_jax.corpora.turns import emotion_name
from scfa_jax.errors import UserError

__all__ = [
    "conversations_by_file",
    "emotion_name",
    "read_conversations",
    "read_corpus",
    "read_manifest",
]


def read_corpus(
    name: str,
    root: str,
    *,
    with_audio: bool,
    split_seed: int,
    classes: int,
    relabel: bool,
    fold_by: str = "",
    columns: str = "",
    split_by: str = "speaker",
    as_written: bool = False,
) -> Corpus:
    """Reads a corpus from `root`, or from its default place if `root` is empty."""
    path = _existing(root) if root else None
    groups = ("speaker", "session") if name == "iemocap" else ("speaker",)
    if name != "manifest" and fold_by not in ("", *groups):
        raise UserError(f"{name} has no {fold_by!r} to fold by, only {' or '.join(groups)}.")
    match name:
        case "demo":
            from scfa_jax.corpora.demo import read_demo  # NumPy is slow to import.

            return read_demo()
        case "iemocap":
            return read_iemocap(
                path, with_audio=with_audio, split_seed=split_seed, classes=classes, relabel=relabel
            )
        case "meld":
            from scfa_jax.corpora.meld import read_meld  # So are its locks and progress bars.

            return read_meld(path, with_audio=with_audio, split_seed=split_seed)
        case "manifest":
            if path is None:
                raise UserError("No manifest is named. Add --config.data.root=FILE_OR_FOLDER.")
            return read_manifest(
                path,
                split_seed=split_seed,
                group=fold_by,
                columns=columns,
                split_by=split_by,
                as_written=as_written,
            )
    raise UserError(f"There is no corpus {name!r}. Choose demo, iemocap, meld or manifest.")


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
