"""How text, times and notes are spelled wherever they are shown."""

import re

NOTES = {
    "no_audio": "Judged without audio",
    "shortened_audio": "Judged on shortened audio",
    "damaged_audio": "Part of its audio is damaged",
    "ends_past_audio": "Ends after the recording does",
    "no_words": "The model could read none of its words",
    "one_speaker": "Speakers were not told apart, so all speech counts as one speaker's",
    "mended_times": "Its times were reversed",
}

_BREAKS = re.compile(r"[\t-\r\x85\u2028\u2029]+")
# Controls drive a terminal, direction overrides reorder what follows them, and UTF-8 cannot hold
# a lone surrogate. Joiners and direction marks stay: Persian and emoji are spelled with them.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_OVERRIDES = re.compile(r"[\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """The text on one line, without the characters that act instead of showing."""
    return _UNPRINTABLE.sub("\ufffd", _BREAKS.sub(" ", _OVERRIDES.sub("", text)))


def clock(seconds: float) -> str:
    """Formats seconds as M:SS, or as H:MM:SS from an hour on."""
    minutes, second = divmod(int(seconds), 60)
    hour, minute = divmod(minutes, 60)
    return f"{hour}:{minute:02}:{second:02}" if hour else f"{minute}:{second:02}"


def percent(share: float, decimals: int = 0) -> str:
    return f"{share:.{decimals}%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
