"""The features of turns' clips, from the feature cache or extracted as they are needed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from scfa_jax.audio.clips import Clip, ClipFeatures, clip_of, extraction_order
from scfa_jax.batch import PAD
from scfa_jax.conversation import Turn
from scfa_jax.data.estimate import Estimate
from scfa_jax.data.features import Features, Notes, RowFormat, Segment
from scfa_jax.data.store import Store


class SoundFeatures(Features):
    """A turn's one segment is its clip's frames. `extract` gives those that no `store` holds."""

    def __init__(
        self,
        turns: Sequence[Turn],
        row_format: RowFormat,
        clips: Sequence[Clip | None],
        *,
        store: Store | Estimate | None = None,
        extract: Callable[[list[Clip]], Iterable[ClipFeatures]] = lambda clips: (),
    ) -> None:
        self.turns, self.row_format, self.clips = turns, row_format, clips
        self.store, self._extract, self._made = store, extract, {}
        # What is known of each clip so far. Frames are kept only as references into the store.
        self.found: dict[Any, ClipFeatures] = store.features if store else {}

    def for_turns(self, turns: Sequence[Turn]) -> "SoundFeatures":
        return SoundFeatures(turns, self.row_format, list(map(clip_of, turns)), store=self.store)

    def _new_segments(self, window: range) -> list[Segment]:
        clips = self.clips[window.start : window.stop]
        frames = dict[Any, Any](self._frames(extraction_order(clips)))
        return [Segment(frames[clip], i) for i, clip in enumerate(clips) if clip in frames]

    def distinct_segments(self, windows: Sequence[range]) -> tuple[Iterable[Segment], np.ndarray]:
        """Gives each clip once, and extracts it only when its segment is asked for."""
        clips = [self.clips[i] for window in windows for i in window]
        ordered = extraction_order(clips)
        numbers: dict[Any, int] = {clip: number for number, clip in enumerate(ordered)}
        segments = (Segment(frames, numbers[clip]) for clip, frames in self._frames(ordered))
        return segments, np.array([numbers.get(clip, PAD) for clip in clips], int)

    def frame_counts(self) -> np.ndarray:
        return np.array([len(self._found(i).frames) for i in range(len(self.clips))])

    def levels(self, index: Sequence[int]) -> np.ndarray:
        return np.array([self._found(i).level for i in index], np.float32)

    def notes(self, index: int) -> Notes | None:
        return tuple(found.notes) if (found := self._found(index)).seconds else None

    def source_of(self, index: int) -> Any:
        clip = self.clips[index]
        return clip and (clip.channel, clip.start, clip.end, self._found(index).checksum)

    def _found(self, index: int) -> ClipFeatures:
        return self.found.get(self.clips[index]) or ClipFeatures()

    def _frames(self, clips: list[Clip]) -> Iterator[tuple[Clip, Any]]:
        """Yields each of the clips that has frames, with them."""
        results = map(self.found.__getitem__, clips) if self.store else self._extract(clips)
        for clip, found in zip(clips, results, strict=True):
            self.found.setdefault(clip, found._replace(frames=()))
            if len(found.frames):
                yield clip, found.frames
