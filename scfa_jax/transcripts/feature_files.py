"""Gives turns their precomputed features, from a file or folder with an array for each id."""

import contextlib
import dataclasses
import logging
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from scfa_jax.conversation import Conversation, Turn, turns_in
from scfa_jax.errors import UserError
from scfa_jax.storage.permissions import is_missing

_log = logging.getLogger(__name__)

_FORMS = "Give a .npz or .safetensors file with an array for each id, or a folder of ID.npy files."


def feature_vector(array: Any) -> np.ndarray | None:
    """One float32 vector from a vector or from frames, or None if every value is missing."""
    array = np.asarray(array)
    if array.ndim == 3 and len(array) == 1:  # A batch of one, as most models return.
        array = array[0]
    if array.ndim not in (1, 2) or not np.can_cast(array.dtype, float):
        raise ValueError(
            f"the features are {array.dtype} of shape {array.shape}. "
            "Give a vector of numbers, or an array of frames by features"
        )
    with warnings.catch_warnings(action="ignore"):  # Of a feature that no frame has.
        vector = np.nanmean(np.atleast_2d(array).astype(float), 0).astype(np.float32)
    if np.isinf(vector).any() or np.isinf(array).any():
        raise ValueError("a feature is infinite. Write NaN for a missing value")
    return None if np.isnan(vector).all() else vector


def turn_id(turn: Turn) -> str:
    """Its own id, or else its clip's file name without the extension."""
    return _composed(turn.id or (turn.audio.stem if isinstance(turn.audio, Path) else ""))


def _composed(name: str) -> str:
    """One spelling for an accent, which macOS stores apart from its letter in a file's name."""
    return unicodedata.normalize("NFC", name)


def _read_npy(path: Path) -> np.ndarray:
    with path.open("rb") as file:  # np.load would take any other file for a pickle, and say so.
        return np.lib.format.read_array(file, allow_pickle=False)


class FeatureFile:
    """Reads one array at a time, and never unpickles."""

    def __init__(self, place: str, modality: str) -> None:
        self._path, self._modality = Path(place).expanduser(), modality
        self._owners: dict[str, Turn] = {}  # The first turn that had each id.
        self._first: tuple[str, int] | None = None  # The id and the width of the first vector.
        with self._reading(str(self._path)):
            names, self._read = self._open()
        self._names = {_composed(name): name for name in names}

    def attach(self, name: str, conversations: Sequence[Conversation]) -> list[Conversation]:
        """The conversations with their turns' vectors. `name` says what they are, for messages."""
        turns = turns_in(conversations)
        lacking = [turn for turn in turns if turn_id(turn) not in self._names]
        if len(lacking) == len(turns):
            ours = f"is {turn_id(turns[0])!r}" if turn_id(turns[0]) else "is not given"
            raise UserError(
                f"{self._path} has an array for no turn of {name}. Its first id is "
                f"{next(iter(self._names), None)!r}, and that of {turns[0].origin} {ours}. "
                "A turn's id is its `id` column, or else its clip's name without the extension."
            )
        if lacking:
            counts = f"{len(lacking):,} of the {len(turns):,} turns of {name}"
            example = f"{turn_id(lacking[0])!r} at {lacking[0].origin}"
            _log.warning("%s has no array for %s, such as %s", self._path, counts, example)
        return [
            dataclasses.replace(each, turns=tuple(map(self._with_vector, each.turns)))
            for each in conversations
        ]

    def _with_vector(self, turn: Turn) -> Turn:
        if (name := turn_id(turn)) not in self._names:
            return turn
        # Turns may share an id only where they are the same utterance.
        if self._source(owner := self._owners.setdefault(name, turn)) != self._source(turn):
            raise UserError(
                f"{turn.origin}: this turn has the id {name!r}, and so has {owner.origin}. "
                "Give each turn its own, in an `id` column."
            )
        with self._reading(f"{self._path}, array {name!r}"):
            vector = feature_vector(self._read(self._names[name]))
        if vector is not None:
            self._first = self._first or (name, len(vector))
            if len(vector) != self._first[1]:
                raise UserError(
                    f"{self._path}: {name!r} has {len(vector)} features, but {self._first[0]!r} "
                    f"has {self._first[1]}. Frames go on the first axis, and features on the last."
                )
        changes: dict[str, Any] = {f"{self._modality}_features": vector}
        return dataclasses.replace(turn, **changes)

    def _source(self, turn: Turn) -> Any:
        """What the turn's features were computed from."""
        if self._modality == "text":
            return turn.text
        return (turn.audio, turn.start, turn.end, turn.channel) if turn.audio else turn.origin

    def _open(self) -> tuple[Iterable[str], Callable[[str], Any]]:
        """The ids, and a function that reads one's array."""
        path = self._path
        if path.is_dir():
            files = {file.stem: file for file in sorted(path.glob("*.[nN][pP][yY]"))}
            return files, lambda name: _read_npy(files[name])
        if is_missing(path):
            raise UserError(f"{self._modality}.features is {path}, which does not exist. {_FORMS}")
        if path.suffix.lower() == ".safetensors":
            import ml_dtypes  # noqa: F401  It teaches NumPy bfloat16.

            tensors = safetensors.safe_open(path, "numpy")
            return tensors.keys(), tensors.get_tensor
        if path.suffix.lower() != ".npz":
            raise UserError(f"{path} is of an unknown form. {_FORMS}")
        arrays = np.lib.npyio.NpzFile(path.open("rb"), own_fid=True, allow_pickle=False)
        return arrays.files, arrays.__getitem__

    @contextlib.contextmanager
    def _reading(self, what: str) -> Iterator[None]:
        try:
            yield
        except UserError:
            raise
        except Exception as error:  # A damaged header can raise anything, even MemoryError.
            raise UserError(f"{what} cannot be used: {error}.") from error


def feature_attacher(
    files: Mapping[str, str],
) -> Callable[[str, Sequence[Conversation]], Sequence[Conversation]]:
    """Opens each modality's file. Returns a function that does `FeatureFile.attach` with all."""
    opened = [FeatureFile(place, modality) for modality, place in files.items()]

    def attach(name: str, conversations: Sequence[Conversation]) -> Sequence[Conversation]:
        for file in opened:
            conversations = file.attach(name, conversations)
        return conversations

    return attach
