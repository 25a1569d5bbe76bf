"""Praat's TextGrid to a table. Each interval tier is a speaker."""

import itertools
from pathlib import Path

from scfa_jax.errors import UserError
from scfa_jax.transcripts.columns import Columns
from scfa_jax.transcripts.table import NoTurnsError, Row, Table
from scfa_jax.transcripts.text import read_text


def read_textgrid(path: Path, _: Columns) -> Table:
    from praatio.utilities.textgrid_io import parseTextgridStr

    text = read_text(path) + "\n"  # praatio drops a last line that has no line end.
    try:
        tiers = [
            (tier["name"], [(float(a), float(b), words) for a, b, words in tier["entries"]])
            for tier in parseTextgridStr(text)["tiers"]
            if tier["class"] == "IntervalTier"
        ]
    except Exception as error:  # praatio fails in many ways on a damaged file.
        raise UserError(
            f"{path} is not a whole TextGrid. In Praat, save it again as a text file."
        ) from error
    spans = sorted((a, b, who, words) for who, entries in tiers for a, b, words in entries)
    if not spans:
        raise NoTurnsError(f"{path} has no interval with words. Give each speaker a tier of them.")
    # Two speakers seldom start at the same instant, but a word and its first phone always do.
    starts = [(who, {entry[0] for entry in entries}) for who, entries in tiers]
    for (one, first), (other, second) in itertools.combinations(starts, 2):
        if len(first & second) > min(len(first), len(second)) / 2:
            raise UserError(
                f"{path}: the tiers {one!r} and {other!r} mark the same stretches of speech, so "
                "they are not two speakers. Keep one tier of words for each speaker."
            )
    rows = [
        Row(
            f"{path}, tier {who!r} at {start:g} s",
            {"start": f"{start:f}", "end": f"{end:f}", "speaker": who, "text": words},
        )
        for start, end, who, words in spans
    ]
    return Table(rows, frozenset(rows[0].cells), is_one_call=True)
