import json

import pytest

from scfa_jax.conversation import Turn
from scfa_jax.errors import UserError
from tests.corpora.reading import turns_in

SPOKEN = [("Tea?", 250, 1234), ("Yes, please.", 1500, 3000)]  # In milliseconds.


def whisper(*extras, **top):
    rows = [{"start": a / 1000, "end": b / 1000, "text": f" {text}"} for text, a, b in SPOKEN]
    return {"segments": [row | e for row, e in zip(rows, extras or ({}, {}), strict=True)]} | top


def whisper_cpp(**extra):
    rows = [{"offsets": {"from": a, "to": b}, "text": text} | extra for text, a, b in SPOKEN]
    return {"transcription": rows}


def transformers():
    return {"chunks": [{"timestamp": [a / 1000, b / 1000], "text": text} for text, a, b in SPOKEN]}


def aws(*extras):
    rows = [
        {"transcript": text, "start_time": str(a / 1000), "end_time": str(b / 1000)} | extra
        for (text, a, b), extra in zip(SPOKEN, extras, strict=True)
    ]
    return {"results": {"audio_segments": rows}}


def deepgram(*extras):
    rows = [
        {"transcript": text, "start": a / 1000, "end": b / 1000, "confidence": 0.8} | extra
        for (text, a, b), extra in zip(SPOKEN, extras, strict=True)
    ]
    return {"results": {"utterances": rows}}


def assemblyai(*extras):
    rows = [
        {"text": text, "start": a, "end": b} | extra
        for (text, a, b), extra in zip(SPOKEN, extras, strict=True)
    ]
    return {"audio_duration": 3, "utterances": rows}


def expected(speakers=("", ""), channels=(None, None), clock="player"):
    return [
        Turn(speaker=who, text=text, start=a / 1000, end=b / 1000, channel=channel, clock=clock)
        for (text, a, b), who, channel in zip(SPOKEN, speakers, channels, strict=True)
    ]


CASES = {
    "whisper": (whisper(language="en"), expected(clock="samples")),
    "whisperx": (whisper(word_segments=[]), expected(clock="samples")),
    "faster-whisper's segments": (
        whisper({"avg_logprob": -0.2}, {"avg_logprob": -0.4})["segments"],
        expected(clock="samples"),
    ),
    "whisper.cpp": (whisper_cpp(), expected(clock="samples")),
    "transformers": (transformers(), expected(clock="samples")),
    "other segments": (whisper({"speakerLabel": "x"}, {"speakerLabel": "y"}), expected("xy")),
    "aws": (aws({"speaker_label": "x"}, {"speaker_label": "y"}), expected("xy")),
    "aws with channels": (
        aws({"channel_label": "ch_0"}, {"channel_label": "ch_1"}),
        expected(["channel 0", "channel 1"], [0, 1]),
    ),
    "deepgram": (
        deepgram({"speaker": 0, "channel": 0}, {"speaker": 1, "channel": 0}),
        expected("01"),
    ),
    "deepgram with channels": (
        deepgram({"speaker": 0, "channel": 0}, {"speaker": 0, "channel": 1}),
        expected(["channel 0 0", "channel 1 0"], [0, 1]),
    ),
    "assemblyai": (assemblyai({"speaker": "A"}, {"speaker": "B"}), expected("AB")),
    "assemblyai with channels": (
        assemblyai({"speaker": "1", "channel": "1"}, {"speaker": "2", "channel": "2"}),
        expected("12", [0, 1]),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_services_json_gives_its_turns_and_their_clock(save, caplog, case):
    content, turns = CASES[case]
    assert turns_in(save(json.dumps(content), "call.json")) == turns
    assert "milliseconds" not in caplog.text


def test_a_label_can_be_added_to_any_services_turn(save):
    path = save(json.dumps(assemblyai({"emotion": "Joy"}, {})), "call.json")
    assert [turn.emotion for turn in turns_in(path)] == ["joy", None]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"utterances": assemblyai({}, {})["utterances"]}, "no list of turns that is known"),
        ({"results": {"channels": []}}, r"Deepgram \(with `results.utterances`\)"),
        (whisper_cpp(speaker_turn_next=True), "segment 1: .*not who speaks"),
    ],
    ids=["unknown units", "no utterances", "tinydiarize"],
)
def test_json_that_does_not_give_its_turns_plainly_is_refused(save, content, message):
    with pytest.raises(UserError, match=message):
        turns_in(save(json.dumps(content), "call.json"))
