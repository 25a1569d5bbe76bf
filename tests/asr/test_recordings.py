"""From bare recordings to turns, with a stand-in for faster-whisper."""

import os
import stat
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from scfa_jax.asr.segmentation import gather_turns
from scfa_jax.asr.whisper import Whisper, Word
from scfa_jax.errors import UserError
from scfa_jax.transcripts.reading import conversations_by_file, read_conversations
from tests.asr.conftest import CALL, LEFT, RIGHT, read
from tests.asr.stand_in import speak
from tests.trees import write_encoded, write_wav

pytestmark = pytest.mark.usefixtures("library")

TEXTS = ["the kettle is gone.", "lovely again!", "is gone."]
SUBTITLES = "1\n00:00:00,000 --> 00:00:01,000\nAna: written\n"


def fields(turns, *names):
    return [tuple(getattr(turn, name) for name in names) for turn in turns]


@pytest.mark.parametrize(
    "channels",
    [CALL, CALL * [[1], [0.05]], CALL + 0.1 * np.roll(CALL[::-1], 3200, axis=1)],
    ids=["clean", "one party is quiet", "each is echoed on the other's channel"],
)
def test_each_party_of_a_call_is_a_speaker_on_its_channel(tmp_path, channels):
    turns = read(path := write_wav(tmp_path / "call.wav", channels))["call"]
    assert fields(turns, "speaker", "channel", "text", "start", "end") == [
        ("channel 0", 0, TEXTS[0], 0.5, 2.2),
        ("channel 1", 1, TEXTS[1], 3.0, 3.9),
        ("channel 0", 0, TEXTS[2], 6.0, 6.9),
    ]
    assert set(fields(turns, "audio", "notes")) == {(path, ())}


@pytest.mark.parametrize(
    ("channels", "channel"),
    [
        (LEFT + RIGHT, None),
        (np.stack([LEFT + RIGHT, 0.1 * (LEFT + RIGHT)]), None),
        (CALL + 0.5 * CALL[::-1], None),
        (np.stack([0 * LEFT, LEFT + RIGHT]), 1),
    ],
    ids=["mono", "unbalanced stereo", "panned stereo", "one dead channel"],
)
def test_any_other_sound_is_one_speaker_and_says_so(tmp_path, channels, channel):
    turns = read(write_wav(tmp_path / "call.wav", channels))["call"]
    assert [turn.text for turn in turns] == TEXTS
    assert set(fields(turns, "speaker", "channel", "notes")) == {("", channel, ("one_speaker",))}


def test_surround_sound_is_one_mix_and_the_user_may_choose(tmp_path):
    def channels(path, **options):
        return [turn.channel for turn in read(path, **options)["call"]]

    surround = np.stack([RIGHT, 0 * LEFT, LEFT, *[0 * LEFT] * 3])
    write_encoded(path := tmp_path / "call.flac", surround, "5.1", 16_000, "flac")
    assert channels(path) == [None] * 3
    assert channels(path, channels="split") == [2, 0, 2]
    assert channels(write_wav(tmp_path / "call.wav", CALL), channels="mix") == [None] * 3


def test_a_long_call_is_heard_in_windows_without_its_silence(tmp_path, library):
    lines = [(start, "the kettle is the kettle is gone.") for start in range(1, 100, 8)]
    turns = read(write_wav(tmp_path / "call.wav", speak(110, *lines)))["call"]
    assert fields(turns, "start", "text") == lines
    assert [round(seconds) for seconds, _ in library.heard] == [28, 12]


@pytest.mark.parametrize("samples", [np.zeros((2, 16_000)), np.zeros(0), speak(2, (1, "♪ ♪"))])
def test_a_recording_without_words_gives_no_turns_and_no_error(tmp_path, samples, caplog):
    assert read(write_wav(tmp_path / "hold.wav", samples)) == {}
    assert "hold.wav has no speech" in caplog.text


def test_a_word_that_whisper_starts_early_stays_in_its_own_stretch(library):
    word = SimpleNamespace(word=" Done.", start=0.4, end=1.3)
    library.transcribe = lambda *_, **__: ([SimpleNamespace(words=[word])], None)
    speech = [slice(0, 16_000), slice(160_000, 176_000)]
    (placed,) = Whisper("base").words(np.zeros(176_000), speech, "en")
    assert placed[1:] == pytest.approx((10, 10.3))


def test_turns_end_at_pauses_sentences_and_changes_of_speaker():
    starts = {"Hi.": 0, "Mr.": 0.4, "Lee,": 1.2, "well": 1.9, "then": 4, "no.": 4.4, "Yes": 5.2}
    words = [Word(f" {text}", at, at + 0.3) for text, at in (starts | {"so": 5.5}).items()]
    turns = [(speaker, turn.text) for speaker, turn in gather_turns(words, "AAAAAAAB")]
    assert turns == [("A", "Hi. Mr. Lee, well"), ("A", "then no."), ("A", "Yes"), ("B", "so")]


def test_the_language_is_detected_or_given(tmp_path, library):
    read(path := write_wav(tmp_path / "call.wav", LEFT))
    read(path, language="DE")
    assert [language for _, language in library.heard] == ["en", "de"]
    assert "no language 'German'. Give one of de, en" in read(path, language="German")["call.wav"]
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


def test_an_rttm_file_gives_the_speakers_even_within_a_sentence(tmp_path):
    segments = [("Ana", 0.4, 0.85), ("Bo", 1.25, 2.5), ("Ana", 6.2, 0.2)]
    lines = (
        f"SPEAKER call 1 {at} {for_} <NA> <NA> {who} <NA> <NA>\n" for who, at, for_ in segments
    )
    (tmp_path / "call.rttm").write_text("".join(lines))
    turns = read(write_wav(tmp_path / "call.wav", LEFT + RIGHT))["call"]
    assert fields(turns, "speaker", "text", "notes") == [
        ("Ana", "the kettle", ()),
        ("Bo", "is gone.", ()),
        ("Bo", "lovely again!", ()),
        ("Ana", "is gone.", ()),
    ]


def test_a_folder_transcribes_only_the_recordings_that_nothing_uses(tmp_path):
    for name in ("bare.wav", "bare.mp4", "._bare.wav", "subtitled.wav", "clip.wav", "broken.wav"):
        write_wav(tmp_path / name, LEFT)
    for name in ("twice.wav", "twice.mp3", "corrupt.wav", "broken.json"):
        (tmp_path / name).write_text("{")
    (tmp_path / "subtitled.en.srt").write_text(SUBTITLES)
    (tmp_path / "clips.csv").write_text("text,audio\nlisted,clip.wav\n")
    found = read(tmp_path)
    assert "could each be this call's recording" in found.pop("twice.mp3")
    assert found.pop("corrupt.wav").endswith("corrupt.wav: corrupt.")
    assert "not valid JSON" in found.pop("broken.json")
    assert {name: (turns[0].text, turns[0].audio.name) for name, turns in found.items()} == {
        "clips": ("listed", "clip.wav"),
        "subtitled.en": ("written", "subtitled.wav"),
        "bare": (TEXTS[0], "bare.wav"),
    }


def test_the_clips_of_a_damaged_manifest_are_not_taken_for_calls(tmp_path, caplog):
    write_wav(tmp_path / "clip.wav", LEFT)
    (tmp_path / "clips.json").write_text('[{"text": "listed", "audio": "clip.wav"')
    assert list(read(tmp_path)) == ["clips.json"]
    assert "1 recording(s) were not transcribed" in caplog.text


def test_a_missing_extra_or_model_is_said_once_with_its_remedy(tmp_path, monkeypatch):
    for name in "abc":
        write_wav(tmp_path / f"{name}.wav", LEFT)
    (error,) = read(tmp_path, whisper="openai/whisper-base").values()
    assert "ct2-transformers-converter" in error
    monkeypatch.setitem(sys.modules, "faster_whisper", None)
    (error,) = read(tmp_path).values()
    assert "a.wav and 2 more" in error
    assert "pip install '.[transcribe]'" in error


def test_training_and_scoring_never_transcribe(tmp_path):
    with pytest.raises(UserError, match=r"is a recording\. Give its transcript"):
        read_conversations(write_wav(tmp_path / "call.wav", LEFT))
    with pytest.raises(UserError, match="holds no transcripts"):
        read_conversations(tmp_path)


@pytest.mark.parametrize("channels", [CALL, speak(3, (1, "=1+1 is gone."))])
@pytest.mark.parametrize("place", ["calls", "saved"])
def test_a_saved_transcript_reads_back_the_same(tmp_path, channels, place, monkeypatch, caplog):
    def turns(path):
        found = read(path, transcripts=tmp_path / place)["call"]
        said = fields(found, "speaker", "text", "start", "end", "channel", "notes")
        return said, {turn.audio.resolve() for turn in found}

    (tmp_path / "calls").mkdir()
    (recording := write_wav(tmp_path / "calls/call.wav", channels)).chmod(0o600)
    first, saved = turns(recording), tmp_path / place / "call.csv"
    monkeypatch.setitem(sys.modules, "faster_whisper", None)
    assert turns(recording) == turns(recording.parent) == turns(saved) == first
    assert ",=" not in saved.read_text()
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    assert not caplog.records
    ((_, (conversation,)),) = conversations_by_file(saved, clock="samples")
    assert conversation.turns[0].clock == "player"


def test_corrections_are_kept_and_a_later_rttm_file_is_used(tmp_path):
    recording, saved = write_wav(tmp_path / "call.wav", LEFT), tmp_path / "saved/call.csv"
    read(recording, transcripts=saved.parent)
    saved.write_bytes(corrected := saved.read_bytes().replace(b"kettle", b"pot"))
    (tmp_path / "call.rttm").write_text("SPEAKER call 1 0 8 <NA> <NA> Ana <NA> <NA>\n")
    first = read(recording, transcripts=saved.parent)["call"][0]
    assert (first.speaker, first.text, first.notes) == ("Ana", "the pot is gone.", ())
    assert saved.read_bytes() == corrected


def test_the_transcript_of_another_call_of_the_same_name_is_refused(tmp_path):
    def read_in(day):
        (tmp_path / day).mkdir()
        return read(write_wav(tmp_path / day / "call.wav", LEFT), transcripts=tmp_path / "saved")

    assert "call" in read_in("monday")
    assert "a transcript of ../monday/call.wav, not of" in read_in("tuesday")["call.wav"]


def test_a_folder_that_cannot_take_transcripts_is_refused_before_any_work(tmp_path, library):
    recording = write_wav(tmp_path / "call.wav", LEFT)
    assert "Cannot save transcripts" in read(recording, transcripts=recording / "in")["call.wav"]
    assert not library.heard
