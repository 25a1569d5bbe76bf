"""A bare recording to the table of its turns."""

import dataclasses
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from scfa_jax.asr.saving import prepare_folder, read_saved, save_transcript, saved_path
from scfa_jax.asr.segmentation import gather_turns
from scfa_jax.asr.sources import Source, speech_sources
from scfa_jax.asr.whisper import Whisper, Word, load_whisper
from scfa_jax.audio.decoding import UnreadableAudio
from scfa_jax.conversation import CHANNEL_MODES, DEFAULT_WHISPER
from scfa_jax.errors import UserError
from scfa_jax.reports.wording import clock, counted
from scfa_jax.transcripts.columns import SAVED_COLUMNS
from scfa_jax.transcripts.recordings import CannotTranscribeError
from scfa_jax.transcripts.rttm import Diarisation
from scfa_jax.transcripts.table import NoTurnsError, Row, Table

_log = logging.getLogger(__name__)

SURE_OF_LANGUAGE = 0.7


@dataclasses.dataclass(frozen=True, kw_only=True)
class Transcriber:
    whisper: str | Path = DEFAULT_WHISPER  # A size, a hub name or a folder.
    language: str | None = None  # A code such as "en". None detects it in each recording.
    channels: str = "auto"
    transcripts: str | Path | None = None  # The folder to save them in and read them back from.

    def __post_init__(self) -> None:
        if self.channels not in CHANNEL_MODES:
            raise UserError(
                f"The channels are {self.channels!r}. Give one of {', '.join(CHANNEL_MODES)}."
            )

    def __call__(self, recording: Path, diarisation: Diarisation | None) -> Table:
        """The recording's saved transcript, or else a new one."""
        if not self.transcripts:
            return self._transcribe(recording, diarisation)
        saved = saved_path(Path(self.transcripts).expanduser(), recording)
        if saved.exists():
            return read_saved(saved, recording)
        prepare_folder(saved.parent)
        save_transcript(saved, recording, table := self._transcribe(recording, diarisation))
        return table

    def _transcribe(self, recording: Path, diarisation: Diarisation | None) -> Table:
        try:
            sources = speech_sources(recording, self.channels)
        except UnreadableAudio as error:
            raise UserError(f"Cannot transcribe {recording}: {error}.") from error
        rows = list(self._rows(recording, sources, diarisation)) if sources else []
        if not rows:
            raise NoTurnsError(f"{recording} has no speech.")
        rows.sort(key=lambda row: float(row.cells["start"]))
        columns = frozenset(SAVED_COLUMNS)
        return Table(rows, columns, headings=columns, is_one_call=True)

    def _rows(
        self, recording: Path, sources: Sequence[Source], diarisation: Diarisation | None
    ) -> Iterator[Row]:
        whisper = load_whisper(str(self.whisper))
        language = self._language(recording, whisper, sources)
        _log.info(
            "Transcribing %s in %r, as %s.",
            recording,
            language,
            "one mix" if sources[0].channel is None else counted(len(sources), "channel"),
        )
        heard = {s.channel: list(whisper.words(s.samples, s.speech, language)) for s in sources}
        are_parties = sum(map(bool, heard.values())) > 1
        for channel, words in heard.items():
            if diarisation:
                speakers = diarisation.speakers([(word.start, word.end) for word in words])
            else:
                speakers = [f"channel {channel}" if are_parties else ""] * len(words)
            for speaker, turn in gather_turns(words, speakers):
                yield _row(recording, speaker, turn, channel, language)

    def _language(self, recording: Path, whisper: Whisper, sources: Sequence[Source]) -> str:
        if self.language:
            if (code := self.language.lower()) not in whisper.languages:
                raise CannotTranscribeError(
                    f"The Whisper model has no language {self.language!r}. "
                    f"Give one of {', '.join(sorted(whisper.languages))}."
                )
            return code
        most = max(sources, key=lambda source: sum(s.stop - s.start for s in source.speech))
        language, probability = whisper.detect_language(most.samples, most.speech)
        if probability < SURE_OF_LANGUAGE:
            _log.warning(
                "%s may not be in %r. Give its language with --language.", recording, language
            )
        return language


def _row(recording: Path, speaker: str, turn: Word, channel: int | None, language: str) -> Row:
    cells = {
        "speaker": speaker,
        "text": turn.text,
        "start": f"{turn.start:.2f}",
        "end": f"{turn.end:.2f}",
        "channel": "" if channel is None else str(channel),
        "language": language,
    }
    return Row(f"{recording} at {clock(turn.start)}", cells)
