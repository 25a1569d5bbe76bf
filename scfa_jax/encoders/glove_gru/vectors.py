"""Word vectors in GloVe's text format, from a file or the Hugging Face hub."""

import contextlib
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO

import numpy as np
from jaxtyping import Float
from tqdm import tqdm

from scfa_jax.encoders.glove_gru.words import UNKNOWN
from scfa_jax.errors import UserError
from scfa_jax.storage.atomic import atomic_write
from scfa_jax.storage.cache import cache_folder, digest, file_stamp
from scfa_jax.storage.hub import HubError, hub_file
from scfa_jax.storage.permissions import is_missing

ADVICE = (
    "Name a GloVe-format file with --config.text.vectors=FILE, "
    "or learn embeddings with --config.text.vectors=none."
)


def load_vectors(
    source: str, wanted: Collection[str], common: int
) -> tuple[list[str], Float[np.ndarray, "vocabulary features"]]:
    """The file's first `common` words and any later one in `wanted`, after a zero for UNKNOWN."""
    path = _download(source) if source.startswith("hf://") else Path(source).expanduser()
    if is_missing(path) or path.is_dir():
        raise UserError(f"There is no word-vector file {path}. {ADVICE}")
    key = digest(str(path.resolve()), file_stamp(path), sorted(wanted), common)
    cached = cache_folder("vectors") / f"{key}.npz"
    if not cached.exists():
        table = _read(path, wanted, common)
        with atomic_write(cached) as file:
            words = np.frombuffer("\n".join(table).encode(), np.uint8)
            np.savez(file, words=words, vectors=np.stack(list(table.values())))
    with np.load(cached) as arrays:
        return arrays["words"].tobytes().decode().split("\n"), arrays["vectors"]


def _download(source: str) -> Path:
    owner, _, rest = source.removeprefix("hf://").partition("/")
    name, _, file = rest.partition("/")
    try:
        return hub_file(f"{owner}/{name}", file)
    except HubError as error:
        raise UserError(f"Could not download {source}: {error}\n{ADVICE}") from error


def _open(path: Path) -> IO[bytes] | gzip.GzipFile:
    match path.suffix.lower():
        case ".gz":
            return gzip.open(path)
        case ".zip":
            archive = zipfile.ZipFile(path)
            # glove.6B.zip holds four sizes; the largest is the paper's 300.
            return archive.open(max(archive.infolist(), key=lambda member: member.file_size))
    return path.open("rb")


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    try:
        with io.TextIOWrapper(_open(path), encoding="utf-8-sig") as file:
            lines = tqdm(file, "Reading word vectors", unit=" words", disable=None, leave=False)
            for number, line in enumerate(lines, 1):
                # word2vec's and fastText's files open with their two sizes.
                if line.strip() and not (number == 1 and re.fullmatch(r"\d+\s+\d+\s*", line)):
                    yield number, line
    except (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"{path} is not readable UTF-8 text: {error}. {ADVICE}") from error


def _read(path: Path, wanted: Collection[str], common: int) -> dict[str, np.ndarray]:
    table: dict[str, np.ndarray] = {}
    exact, size = set(), 0
    for number, line in _lines(path):
        size = size or len(line.split()) - 1
        spelling = line.split(maxsplit=1)[0]
        word = spelling.lower()
        # Text is lower-cased, so a cased entry only stands in until the lower-case one comes.
        better = word in table and word == spelling and word not in exact
        if not (better or (word not in table and (len(table) < common or word in wanted))):
            continue
        fields = line.split()[1:]
        if len(fields) > size and not _is_number(fields[-size - 1]):
            continue  # An entry with a space in it, which no word can match.
        if len(fields) == size - 1 and _is_number(spelling) and line[0].isspace():
            continue  # The entry for a space itself.
        table[word] = _vector(fields, size, f"{path}:{number}")
        if word == spelling:
            exact.add(word)
    if not table:
        raise UserError(f"{path} holds no vector for any word. {ADVICE}")
    return {UNKNOWN: np.zeros(size, np.float32)} | table


def _is_number(text: str) -> bool:
    return re.fullmatch(r"[-+]?\d+\.?\d*(e[-+]?\d+)?", text, re.IGNORECASE) is not None


def _vector(fields: list[str], size: int, place: str) -> np.ndarray:
    with contextlib.suppress(ValueError), np.errstate(over="ignore"):
        vector = np.array(fields, np.float32)
        if len(vector) == size > 0 and np.isfinite(vector).all():
            return vector
    raise UserError(f"{place}: expected a word and then {size or 'its'} numbers. {ADVICE}")
