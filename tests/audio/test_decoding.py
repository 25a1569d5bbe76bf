import contextlib
import socket
from pathlib import Path

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scfa_jax.audio.decoding import UnreadableAudio, convert, decode, read_recording
from scfa_jax.audio.timeline import SAMPLE_RATE
from scfa_jax.errors import UserError
from tests.corpora.reading import SHARED, mangled, needs_shared, read, seeded, turns_of
from tests.trees import in_centre, tone, write_encoded, write_meld, write_wav


def pitch(samples):
    return np.abs(np.fft.rfft(samples)).argmax() * SAMPLE_RATE / len(samples)


def test_a_long_wav_comes_back_sample_for_sample(tmp_path):
    sound = tone(9.01, SAMPLE_RATE)
    samples = decode(write_wav(tmp_path / "a.wav", sound))
    assert samples.dtype == np.float32
    np.testing.assert_allclose(samples, sound, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "codec", "rate", "layout"),
    [
        ("a.wav", "pcm_mulaw", 8_000, "mono"),
        ("a.flac", "flac", 44_100, "stereo"),
        ("a.mp3", "libmp3lame", 22_050, "stereo"),
        ("a.ogg", "libopus", 48_000, "mono"),
        ("a.mp4", "aac", 48_000, "5.1"),
    ],
)
def test_every_format_keeps_length_pitch_and_level(tmp_path, name, codec, rate, layout):
    sound = tone(0.5, rate)
    channels = {"mono": sound[None], "stereo": np.stack([sound] * 2), "5.1": in_centre(sound)}
    samples = decode(write_encoded(tmp_path / name, channels[layout], layout, rate, codec))
    assert len(samples) / SAMPLE_RATE == pytest.approx(0.5, abs=0.03)
    assert pitch(samples) == pytest.approx(220, abs=3)
    assert samples.std() == pytest.approx(sound.std(), rel=0.1)


@pytest.mark.parametrize("count", [2, 6, 8, 12])
def test_unnamed_channels_are_averaged_or_picked(tmp_path, count):
    channels = np.stack([tone(0.1, SAMPLE_RATE, 100 * (n + 1)) for n in range(count)])
    path = write_wav(tmp_path / "a.wav", channels)
    np.testing.assert_allclose(decode(path), channels.mean(0), atol=1e-4)
    np.testing.assert_allclose(decode(path, 1), channels[1], atol=1e-4)
    with pytest.raises(UserError, match=f"has {count} channel.*no channel {count}"):
        decode(path, count)


def test_joined_files_may_change_format_midway(tmp_path):
    mono = write_encoded(tmp_path / "a.aac", tone(0.5, 16_000)[None], "mono", 16_000)
    stereo = write_encoded(tmp_path / "b.aac", np.stack([tone(0.5, 48_000)] * 2), "stereo")
    (tmp_path / "c.aac").write_bytes(mono.read_bytes() + stereo.read_bytes())
    assert len(decode(tmp_path / "c.aac")) == len(decode(mono)) + len(decode(stereo))


def test_an_empty_wav_gives_no_samples(tmp_path):
    assert decode(write_wav(tmp_path / "a.wav", tone(0, SAMPLE_RATE))).shape == (0,)


def test_melds_faults_give_their_reasons(tmp_path, monkeypatch):
    monkeypatch.setenv("SCFA_CACHE", str(tmp_path / "cache"))
    outcomes = {}
    for turn in turns_of(read("meld", write_meld(tmp_path))):
        try:
            seconds = len(decode(turn.audio)) / SAMPLE_RATE
            if not 0 < seconds < 1:
                outcomes[turn.audio.stem] = round(seconds)
        except UnreadableAudio as error:
            outcomes[turn.audio.stem] = str(error)
    assert outcomes == {
        "dia125_utt3": "corrupt",
        "dia110_utt7": "missing",
        "dia155_utt3": 0,
        "dia38_utt4": 3,
    }


def test_a_silent_film_has_no_audio_track(tmp_path):
    with av.open(str(tmp_path / "a.mp4"), "w") as container:
        stream = container.add_stream("mpeg4", rate=25, width=16, height=16)
        container.mux(stream.encode(av.VideoFrame(16, 16, "yuv420p")) + stream.encode(None))
    with pytest.raises(UnreadableAudio, match="no audio track"):
        decode(tmp_path / "a.mp4")


def test_samples_that_are_not_numbers_are_corrupt(tmp_path):
    sound = np.full((1, 100), np.nan, np.float32)
    with pytest.raises(UnreadableAudio, match="corrupt"):
        decode(write_encoded(tmp_path / "a.wav", sound, "mono", SAMPLE_RATE, "pcm_f32le"))


@pytest.mark.parametrize(("which", "noted"), [(5, 1), (-1, 0)])
def test_a_damaged_packet_is_skipped_and_noted_unless_at_an_end(tmp_path, which, noted):
    path = write_encoded(tmp_path / "a.mp4", tone(0.5, 48_000)[None], "mono")
    with av.open(str(path)) as container:
        packet = [bytes(packet) for packet in container.demux() if packet.size][which]
    head, _, tail = path.read_bytes().rpartition(packet)
    path.write_bytes(head + bytes(len(packet)) + tail)
    recording = read_recording(path)
    assert len(recording.samples) > 0.45 * SAMPLE_RATE
    assert len(recording.damage) == noted


def test_channels_in_opposite_phase_do_not_cancel(tmp_path):
    sound = tone(0.2, SAMPLE_RATE)
    channels = np.stack([sound, -0.9 * sound])
    for mixed in (
        decode(write_wav(tmp_path / "a.wav", channels)),
        convert(channels.T, 16_000, None),
    ):
        np.testing.assert_allclose(mixed, 0.95 * sound, atol=1e-4)


def test_a_file_that_would_be_read_at_a_guessed_rate_or_in_part_is_refused(tmp_path):
    for raw in (tmp_path / "a.ul", tmp_path / "a.ulaw"):
        raw.write_bytes(bytes(range(256)) * 30)
        with pytest.raises(UnreadableAudio, match="no header"):
            decode(raw)
    whole = write_wav(tmp_path / "a.wav", tone(0.5, SAMPLE_RATE)).read_bytes()
    (tmp_path / "a.wav").write_bytes(whole + whole[44:])
    with pytest.raises(UnreadableAudio, match="longer than its header says"):
        decode(tmp_path / "a.wav")
    (tmp_path / "a.wav").write_bytes(whole + b"ID3" + bytes(9000))
    assert len(decode(tmp_path / "a.wav")) == 8000


def test_neither_a_name_nor_a_playlist_opens_a_url(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        assert len(decode(write_wav(Path(f"tcp:{address}"), tone(0.1, SAMPLE_RATE)))) == 1_600
        Path("a.m3u8").write_text(
            f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nhttp://{address}/a.ts\n#EXT-X-ENDLIST\n"
        )
        with pytest.raises(UnreadableAudio):
            decode(Path("a.m3u8"))
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@seeded
@given(name=st.sampled_from(["a.wav", "a.mp4"]), data=st.data())
def test_a_mangled_file_gives_samples_or_a_reason(tmp_path, name, data):
    codec = "aac" if name == "a.mp4" else "pcm_s16le"
    path = write_encoded(tmp_path / name, tone(0.01, 8_000)[None], "mono", 8_000, codec)
    path.write_bytes(data.draw(mangled(path.read_bytes())))
    with contextlib.suppress(UnreadableAudio):
        assert np.isfinite(decode(path)).all()


@needs_shared
def test_a_real_surround_clip_decodes_to_its_centre_channel():
    path = SHARED / "meld_clips" / "dev_splits_complete" / "dia29_utt5.mp4"
    mixed, centre = decode(path), decode(path, 2)
    assert len(mixed) / SAMPLE_RATE == pytest.approx(0.552, abs=0.03)
    assert np.corrcoef(mixed, centre)[0, 1] > 0.98
    assert mixed.std() == pytest.approx(centre.std(), rel=0.1)


@pytest.mark.parametrize(("name", "codec"), [("a.wav", "pcm_s16le"), ("a.flac", "flac")])
def test_a_recording_past_the_limit_is_refused_whatever_its_header_says(
    tmp_path, monkeypatch, name, codec
):
    path = write_encoded(tmp_path / name, tone(5, 8000)[None], "mono", 8000, codec)
    if name == "a.flac":  # As a live encoder writes it: with no count of samples.
        data = bytearray(path.read_bytes())
        data[22:26] = bytes(4)
        path.write_bytes(data)
    assert len(decode(path)) == 5 * SAMPLE_RATE
    monkeypatch.setattr("scfa_jax.audio.decoding.MAX_HOURS", 0.001)
    with pytest.raises(UserError, match="the limit for a recording"):
        decode(path)
