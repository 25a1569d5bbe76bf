import pytest

from scfa_jax.errors import UserError
from scfa_jax.transcripts.reading import read_conversations
from scfa_jax.transcripts.rttm import read_rttm

ANA = "SPEAKER call 1 0.500 2.250 <NA> <NA> Ana <NA> <NA>\n"
BO = "SPEAKER call 1 2.500 1.000 <NA> <NA> Bo <NA> <NA>\n"


@pytest.fixture
def read(tmp_path):
    def saved(text, encoding="utf-8"):
        (tmp_path / "call.rttm").write_text(text, encoding)
        return read_rttm(tmp_path / "call.rttm", "call")

    return saved


@pytest.mark.parametrize(
    "text",
    [
        ANA + BO,
        f";; A comment\n\nSPKR-INFO call 1 <NA> <NA> <NA> unknown Ana <NA>\n{ANA}{BO}",
        (ANA + BO).replace(" ", "\t").replace("\n", "\r\n"),
        (ANA + BO).replace(" <NA> <NA>\n", " 0.9\n").replace("call", "waveform"),
        ANA + ANA.replace("call", "other") + BO,
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_forms_that_diarisers_write(read, text, encoding):
    assert read(text, encoding).segments == [("Ana", 0.5, 2.75), ("Bo", 2.5, 3.5)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "names no speaker"),
        (ANA + "0.5 2.25 Ana\n", r"rttm:2: this line is not"),
        (ANA.replace("call", "my call"), "No name may have a space"),
        (ANA.replace("Ana <NA> <NA>", "Ana Lee <NA>"), "No name may have a space"),
        (ANA.replace("Ana", "<NA>"), "has no name"),
        (ANA.replace("2.250", "-1"), "the duration '-1' is not a time"),
        (ANA.replace("call", "a") + BO.replace("call", "b"), "2 recordings.*none is 'call'"),
    ],
)
def test_a_doubtful_file_is_refused(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)


def test_speech_goes_to_who_talks_most_or_nearest(read, caplog):
    diarisation = read(ANA + BO)
    assert diarisation.speakers([(0, 0.1), (2, 2.9), (2.6, 3.2), (4, 4)]) == [
        *["Ana"] * 2,
        *["Bo"] * 2,
    ]
    # Both talk during the first span, so the other spans of the same channel decide.
    assert diarisation.speakers([(2.5, 2.7), (3, 3.4)]) == ["Bo", "Bo"]
    assert diarisation.speakers([(2.5, 2.7), (1, 2)]) == ["Ana", "Ana"]
    assert not caplog.records
    diarisation.speakers([(1, 2), (60, 61)])
    assert "covers only 50% of the speech" in caplog.text


@pytest.mark.parametrize(("given", "speakers"), [("", ["Ana", "Bo"]), ("Cy", ["Cy", "Cy"])])
def test_it_gives_speakers_to_a_transcript_that_has_none(read, tmp_path, given, speakers):
    read(ANA + BO)
    (tmp_path / "call.wav").touch()
    (tmp_path / "call.csv").write_text(f"speaker,text,start,end\n{given},a,1,2\n{given},b,3,4\n")
    (conversation,) = read_conversations(tmp_path / "call.csv")
    assert [turn.speaker for turn in conversation.turns] == speakers
