"""Which of a file's audio tracks are heard, and how their channels become one."""

import itertools
from collections.abc import Sequence

import av
import numpy as np
from av.stream import Disposition
from numpy.typing import NDArray

from scfa_jax.errors import UserError

# Speech keeps its level whether it is in the centre alone or in both front channels.
_SURROUND_WEIGHTS = {"FC": 1.0, "FL": 0.5, "FR": 0.5, "LFE": 0.0}
_REAR_WEIGHT = 0.35
# A mix with less than this share of its channels' energy has channels in opposite phase.
_CANCELLED = 0.25
_ALTERNATIVE = Disposition.dub | Disposition.comment | Disposition.visual_impaired


def heard_tracks(tracks: Sequence[av.AudioStream]) -> list[av.AudioStream]:
    """The default track first, then those that may hold other parties of the same conversation.

    Recorders mark their first track as the default, whatever the others hold. A later default was
    chosen by someone, so it is heard alone. Dubs and commentaries are never added.
    """
    main = next((track for track in tracks if track.disposition & Disposition.default), tracks[0])
    if main is not tracks[0]:
        return [main]
    same_language = (track for track in tracks[1:] if track.language == main.language)
    return [main, *(track for track in same_language if not track.disposition & _ALTERNATIVE)]


def candidate_channels(tracks: Sequence[av.AudioStream], *, every: bool) -> list[int]:
    """The channels that may each hold a party, counted through the tracks, or `every` channel.

    Where there are several tracks, each may be a party. Surround sound is always one mix.
    """
    layouts = [track.cctx.layout.channels for track in tracks]
    *firsts, count = itertools.accumulate(map(len, layouts), initial=0)
    if every:
        return list(range(count))
    if any(each.name == "FC" for layout in layouts if len(layout) > 2 for each in layout):
        return []
    return firsts if len(tracks) > 1 else list(range(count))


def find_channel(counts: Sequence[int], channel: int, source: str) -> tuple[int, int]:
    """The track, and the channel in it, when channels are counted through tracks of `counts`."""
    places = [(track, own) for track, count in enumerate(counts) for own in range(count)]
    if not 0 <= channel < len(places):
        raise UserError(
            f"{source} has {len(places)} channel(s), so there is no channel {channel}. "
            "Count channels from 0, or leave the channel empty to mix them down."
        )
    return places[channel]


def to_mono(block: av.AudioFrame, channel: int | None, source: str) -> NDArray[np.float32]:
    """One channel of a block of interleaved floats, or all of them mixed down."""
    names = [each.name for each in block.layout.channels]
    samples = np.asarray(block.to_ndarray(), np.float32).reshape(-1, len(names))
    if channel is not None or len(names) == 1:
        return samples[:, find_channel([len(names)], channel or 0, source)[1]].copy()
    if "FC" in names:
        weights = np.array([_SURROUND_WEIGHTS.get(n, _REAR_WEIGHT) for n in names], np.float32)
    else:
        weights = np.full(len(names), 1 / len(names), np.float32)
    with np.errstate(all="ignore"):  # Samples that are not finite are refused later.
        products = np.outer(weights, weights) * (samples.T @ samples)
        if products.sum() < _CANCELLED * products.trace():
            loudest = products.diagonal().argmax()
            weights = np.where(products[loudest] < 0, -weights, weights)
    return np.einsum("sc,c->s", samples, weights)
