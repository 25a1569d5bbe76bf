"""The utterance encoders over any number of turns, in a few small shapes that compile once."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Int

from scfa_jax.batch import PAD, Speech, Words
from scfa_jax.data.packing import fill_rows, places_in
from scfa_jax.data.rows import Places, lay_frames, lay_words
from scfa_jax.devices import on_cpu, scoring_devices, shardings, side_by_side
from scfa_jax.features.clips import FrameFormat
from scfa_jax.features.passages import Passage
from scfa_jax.model.scfa import SCFA
from scfa_jax.model.utterances import Utterances

# A row's length and a device's rows in a call. Larger calls would fall out of a CPU's cache.
# BERT's rows are as long as its window.
CPU_ROWS = {"words": (128, 16), "bert": (0, 4), "mels": (2048, 1), "whisper": (96, 1)}
ACCELERATOR_ROWS = {"words": (128, 256), "bert": (0, 16), "mels": (8192, 8), "whisper": (96, 16)}
USUAL_BLOCKS = 8  # Most turns have more words, or blocks of frames: a call's result can be shorter.

Lay = Callable[[list[int], Places, tuple[int, int]], Words | Speech]


def encode_text(model: SCFA, variables: Any, passages: Sequence[Passage], turns: int) -> Utterances:
    """The passages' turn numbers index the result."""

    def lay(chosen: list[int], places: Places, shape: tuple[int, int]) -> Words:
        return lay_words([passages[i] for i in chosen], places, shape)

    size, rows = _rows("bert" if model.bert else "words")
    size = size or model.settings.text.window_tokens
    lengths = np.array([len(passage.ids) for passage in passages], int)
    return _pool(model, variables, _calls(lengths, size, rows, lay), turns, block=1)


def encode_sound(
    model: SCFA, variables: Any, clips: Sequence[Any], form: FrameFormat
) -> Utterances:
    """A result for each clip's frames."""

    def lay(chosen: list[int], places: Places, shape: tuple[int, int]) -> Speech:
        speech = lay_frames((clips[i] for i in chosen), places, shape, form.shape)
        return speech._replace(turn=np.array([*chosen, PAD], np.int32)[speech.turn])

    sizes = _rows("whisper" if model.settings.model.pretrained else "mels")
    lengths = form.room(np.array(list(map(len, clips)), int))
    return _pool(model, variables, _calls(lengths, *sizes, lay), len(clips), form.block)


def select(utterances: Utterances, index: Any) -> Utterances:
    return Utterances(*(part[index] for part in utterances))


def join(parts: Iterable[Utterances]) -> Utterances:
    return jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)


def _rows(kind: str) -> tuple[int, int]:
    return (CPU_ROWS if on_cpu() else ACCELERATOR_ROWS)[kind]


def _calls(
    lengths: Int[np.ndarray, " sequences"], size: int, rows: int, lay: Lay
) -> Iterator[Words | Speech]:
    """At least one, even of nothing, since its result gives the features' sizes."""
    devices = len(scoring_devices())
    most = devices * rows
    doublings = np.ceil(np.log2(np.maximum(lengths / size, 1))).astype(int)
    for doubling in np.unique(doublings).tolist() or [0]:
        members = np.flatnonzero(doublings == doubling)
        waiting = [members[row] for row in fill_rows(lengths[members], size << doubling)]
        waiting = waiting or [members]
        # What is left over goes a row a device, so a short input pays for no large call.
        # To an accelerator, padding costs less than more calls and another shape to compile.
        padded = not on_cpu() and len(waiting) > devices
        while waiting:
            count = most if (padded or len(waiting) >= most) and not doubling else devices
            taken, waiting = waiting[:count], waiting[count:]
            chosen = np.concatenate(taken).tolist()
            yield lay(chosen, places_in(taken, lengths)[chosen], (count, size << doubling))


def _pool(
    model: SCFA, variables: Any, calls: Iterable[Words | Speech], turns: int, block: int
) -> Utterances:
    """A long turn may be split between calls. BERT's turns are means, so their parts add up."""
    by_rows = shardings(scoring_devices())[1].text

    def encode(rows: Words | Speech) -> tuple[np.ndarray, np.ndarray, Utterances]:
        real = rows.turn != PAD
        owners, slots, counts = np.unique(rows.turn[real], return_inverse=True, return_counts=True)
        rows.turn[real] = slots
        room = real.size // block
        room //= USUAL_BLOCKS if len(owners) <= room // USUAL_BLOCKS else 1
        encoded = _encode(model, variables, jax.device_put(rows, by_rows), room)
        return owners, counts[:, None], encoded

    sums: list[np.ndarray] = []
    total = np.zeros((turns, 1))
    for owners, counts, encoded in side_by_side(encode, calls):
        sums = sums or [np.zeros((turns, part.shape[1])) for part in encoded[:2]]
        for summed, part in zip(sums, encoded[:2], strict=True):
            summed[owners] += counts * part[: len(owners)]
        total[owners] += counts
    means: Any = [(summed / np.maximum(total, 1)).astype(np.float32) for summed in sums]
    return Utterances(*means, total[:, 0] > 0)  # type: ignore[call-arg]


@functools.partial(jax.jit, static_argnums=(0, 3))
def _encode(model: SCFA, variables: Any, rows: Words | Speech, slots: int) -> Any:
    return model.apply(variables, rows, slots, method=SCFA.encode)
