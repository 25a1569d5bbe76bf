"""The base of speech encoders that extract frames from each turn's clip."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from scfa_jax.audio.clips import EMPTY, SILENT, Clip, ClipFeatures, clip_of, extract_clips
from scfa_jax.audio.decoding import UnreadableAudio, read_recording
from scfa_jax.audio.faults import (
    fault_line,
    missing_files,
    refuse_missing,
    report_clocks,
    report_faults,
)
from scfa_jax.audio.log_mel import RECIPE
from scfa_jax.conversation import Turn
from scfa_jax.data.clip_features import SoundFeatures
from scfa_jax.data.estimate import Estimate
from scfa_jax.data.features import Features, RowFormat
from scfa_jax.data.store import Store
from scfa_jax.encoders.base import Encoder
from scfa_jax.errors import UserError
from scfa_jax.storage.cache import file_stamp

ADVICE = "Mend that, or give the turn no audio to have it judged by its text."
RECORDINGS_KEPT = 4  # A live call may have a file, or a channel, for each party.


class ClipEncoder(Encoder):
    """A subclass gives `frames`, their shape, and a `module`.

    A corpus's frames are cached on disk. Those of turns to be labelled never are.
    """

    needs_clips = True
    frame_shape: ClassVar[tuple[int, ...]]

    @staticmethod
    def frames(samples: np.ndarray) -> Any:
        """A clip's frames, from its samples at 16 kHz. This may run in another process."""
        raise NotImplementedError

    @property
    def row_format(self) -> RowFormat:
        return RowFormat(
            self.frame_shape,
            np.float16,
            single_row_multiple=512,
            spare_room=(1.2, 1.05),
            cpu_call=(2048, 2),
            accelerator_call=(8192, 8),
        )

    def extract(self, clips: Sequence[Clip], *, training: bool) -> Iterator[ClipFeatures]:
        return extract_clips(clips, self.settings.audio, self.frames)

    def recipe(self, *, training: bool) -> Any:
        """All that the frames depend on beside the clip. It is the key of the cache."""
        audio = self.settings.audio
        return RECIPE, audio.kind, self.definition, audio.max_seconds, audio.standard_level

    def has_input(self, turn: Turn) -> bool:
        return turn.audio is not None

    def features(self, turns: Sequence[Turn]) -> Features:
        return self._uncached(turns, list(map(clip_of, turns)), warn_of_clocks=True)

    def live_features(self) -> Callable[[Sequence[Turn]], Features]:
        """Decodes a recording that turns are cut from once, for as long as it is unchanged."""
        decode = functools.lru_cache(RECORDINGS_KEPT)(lambda *key: read_recording(*key[:2]))

        def decoded(clip: Clip | None) -> Clip | None:
            if clip and isinstance(clip.source, Path) and (clip.start, clip.end) != (None, None):
                # If this fails, extraction names the fault.
                with contextlib.suppress(UnreadableAudio):
                    key = clip.source, clip.channel, file_stamp(clip.source)
                    return clip._replace(source=decode(*key))
            return clip

        def features(turns: Sequence[Turn]) -> Features:
            is_first = not decode.cache_info().misses
            clips = [decoded(clip_of(turn)) for turn in turns]
            return self._uncached(turns, clips, warn_of_clocks=is_first)

        return features

    def corpus_features(
        self,
        splits: Mapping[str, Sequence[Turn]],
        *,
        training: bool,
        pool: Sequence[Turn] = (),
        estimate: bool = False,
    ) -> dict[str, Features]:
        refuse_missing(every := [turn for turns in splits.values() for turn in turns])
        if estimate:
            extract = functools.partial(self.extract, training=training)
            sizes = Estimate(map(clip_of, pool or every), extract, self.settings.audio.max_seconds)
            estimated = SoundFeatures((), self.row_format, (), store=sizes)
            return {name: estimated.for_turns(turns) for name, turns in splits.items()}
        shared = self._cached(pool, training=True) if pool else None
        features = {
            name: shared.for_turns(turns)
            if shared
            else self._cached(turns, training=training and name == "train")
            for name, turns in splits.items()
        }
        found = {clip: each.found[clip] for each in features.values() for clip in each.found}
        report_faults(every, found, self.settings.audio.max_seconds)
        return dict(features)

    def fingerprint(self, features: Features) -> list[Any]:
        return list(map(features.source_of, range(len(features.turns))))

    def fit_features(self, training: Features) -> None:
        assert isinstance(training, SoundFeatures)
        assert training.store
        mean, scale = training.store.statistics(dict.fromkeys(filter(None, training.clips)))
        self.state.constants |= {"mean": mean, "scale": scale}

    def _cached(self, turns: Sequence[Turn], *, training: bool) -> SoundFeatures:
        clips, store = list(map(clip_of, turns)), None
        if any(clips):
            extract = functools.partial(self.extract, training=training)
            recipe, shared = self.recipe(training=training), self.settings.data.prepared
            store = Store(clips, extract, recipe, self.row_format.shape, shared)
        return SoundFeatures(turns, self.row_format, clips, store=store)

    def _uncached(
        self, turns: Sequence[Turn], clips: Sequence[Clip | None], *, warn_of_clocks: bool
    ) -> SoundFeatures:
        """A fault in a clip is an error here, where in a corpus a few are only warned of."""
        if missing := missing_files(turns):
            others = f" (as is the audio of {len(missing) - 1:,} more turns)" * (len(missing) > 1)
            raise UserError(f"{missing[0]}{others}. {ADVICE}")

        def extract(ordered: Sequence[Clip]) -> Iterator[ClipFeatures]:
            gaps = []
            for clip, found in zip(ordered, self.extract(ordered, training=False), strict=True):
                if found.problem not in ("", EMPTY, SILENT):
                    turn = turns[clips.index(clip)]
                    raise UserError(f"{fault_line(turn, found.problem)}. {ADVICE}")
                gaps.append((clip, found.gap_seconds))
                yield found
            report_clocks(gaps if warn_of_clocks else ())

        return SoundFeatures(turns, self.row_format, clips, extract=extract)
