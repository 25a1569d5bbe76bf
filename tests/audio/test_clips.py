"""Each turn gets its own sound, whatever the recording's timestamps and tracks."""

from fractions import Fraction

import av
import numpy as np
import pytest
from av.stream import Disposition
from hypothesis import given
from hypothesis import strategies as st

from scfa_jax.audio.clips import SILENT, clip_of, extract_clips
from scfa_jax.audio.faults import report_clocks
from scfa_jax.audio.timeline import SAMPLE_RATE, Timeline
from scfa_jax.conversation import Turn
from scfa_jax.errors import UserError
from scfa_jax.settings import AudioSettings
from tests.audio.test_decoding import pitch
from tests.trees import tone, write_encoded, write_wav


def write_tracks(path, *tracks, default=0, languages=("eng", "eng")):
    """Each track maps the times at which it has sound to the pitch of a one-second tone there."""
    with av.open(str(path), "w") as container:
        streams = [container.add_stream("pcm_f32le", SAMPLE_RATE, layout="mono") for _ in tracks]
        for number, stream in enumerate(streams):
            stream.disposition = Disposition.default if number == default else Disposition(0)
            stream.metadata["language"] = languages[number]
        for stream, tones in zip(streams, tracks, strict=True):
            for second, hertz in tones.items():
                frame = av.AudioFrame.from_ndarray(tone(1, SAMPLE_RATE, hertz)[None], "flt", "mono")
                frame.rate, frame.time_base = SAMPLE_RATE, Fraction(1, SAMPLE_RATE)
                frame.pts = second * SAMPLE_RATE
                container.mux(stream.encode(frame))
    return path


def heard(path, *times, **fields):
    clips = [clip_of(Turn(audio=path, start=start, end=end, **fields)) for start, end in times]
    return list(extract_clips(clips, AudioSettings(standard_level=False), lambda samples: samples))


def pitches(path, seconds, **fields):
    """The pitch in each of the first seconds, or 0 where there is no sound."""
    found = heard(path, *((second, second + 1) for second in range(seconds)), **fields)
    return [round(pitch(each.frames)) if len(each.frames) else 0 for each in found]


def test_times_follow_a_player_over_a_gap_and_whispers_follow_the_samples(tmp_path, caplog):
    path = write_tracks(tmp_path / "a.mka", {0: 200, 3: 300, 4: 400})
    assert pitches(path, 5) == [200, 0, 0, 300, 400]
    assert pitches(path, 3, clock="samples") == [200, 300, 400]
    (whole,) = heard(path, (None, None))
    assert (whole.seconds, whole.gap_seconds) == (3, 0)
    report_clocks([(clip_of(Turn(audio=path, start=0)), heard(path, (0, 1))[0].gap_seconds)])
    assert "2.0 s of gaps in its sound. Times were read as a player" in caplog.text


def test_a_default_track_that_is_not_the_first_is_heard_alone_and_may_start_late(tmp_path):
    path = write_tracks(tmp_path / "a.mka", {0: 200, 1: 200}, {1: 300, 2: 400}, default=1)
    assert pitches(path, 3) == [0, 300, 400]
    assert pitches(path, 2, clock="samples") == [300, 400]


def test_a_party_on_a_second_track_is_heard_and_a_dub_is_not(tmp_path):
    tracks = {0: 200, 2: 200}, {1: 300}
    path = write_tracks(tmp_path / "a.mka", *tracks)
    assert pitches(path, 3) == [200, 300, 200]
    assert pitches(path, 2, channel=1) == [0, 300]
    with pytest.raises(UserError, match="has 2 channel"):
        pitches(path, 1, channel=2)
    dubbed = write_tracks(tmp_path / "b.mka", *tracks, languages=("eng", "deu"))
    assert pitches(dubbed, 3) == [200, 0, 200]


def test_joined_mp3s_are_read_and_the_turn_at_the_joint_is_noted(tmp_path):
    parts = (tone(1, 22_050, hertz)[None] for hertz in (200, 300))
    files = [
        write_encoded(tmp_path / "a.mp3", x, "mono", 22_050, "libmp3lame").read_bytes()
        for x in parts
    ]
    (path := tmp_path / "joined.mp3").write_bytes(b"".join(files))
    first, across, last = heard(path, (0, 0.8), (0.8, 1.3), (1.3, 2))
    assert [round(pitch(each.frames), -1) for each in (first, last)] == [200, 300]
    assert [each.notes for each in (first, across, last)] == [(), ("damaged_audio",), ()]


def test_a_turn_may_end_after_its_recording_but_not_start_after_it(tmp_path):
    path = write_wav(tmp_path / "a.wav", tone(2, SAMPLE_RATE))
    near, far, beyond = heard(path, (1, 2.3), (1, 20), (2.1, 3))
    assert (near.seconds, near.notes) == (1, ())
    assert (far.seconds, far.notes) == (1, ("ends_past_audio",))
    assert "past the recording's end" in beyond.problem


def test_digital_silence_is_no_sound():
    (found,) = heard(np.zeros((800, 2)), (None, None), sample_rate=8000)
    assert (found.problem, found.seconds) == (SILENT, 0)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(1, 3)), min_size=1, max_size=6))
def test_each_frame_lands_at_its_timestamp_and_removing_the_gaps_undoes_that(frames):
    timeline, expected = Timeline(7.0, may_jump=False), []
    for number, (gap, length) in enumerate(frames, 1):  # In tenths of a second.
        timeline.add_frame(7 + (len(expected) + gap) / 10, length / 10)
        expected += [0] * gap + [number] * length
    expected = np.repeat(np.float32(expected), SAMPLE_RATE // 10)
    recording = timeline.place(expected[expected > 0])
    np.testing.assert_array_equal(recording.samples, expected)
    np.testing.assert_array_equal(recording.without_gaps().samples, expected[expected > 0])


@pytest.mark.parametrize("restart", [0.0, 5000.0])
def test_a_broadcasts_timestamps_may_restart_without_a_gap(restart):
    timeline = Timeline(100.0, may_jump=True)
    for timestamp in (100, 101, restart, restart + 3):
        timeline.add_frame(timestamp, 1)
    assert timeline.place(np.ones(4 * SAMPLE_RATE, np.float32)).gap_seconds == 2
