"""Gathers a table's rows into conversations, and puts each one in spoken order."""

import collections
import itertools
import logging
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

from scfa_jax.conversation import Turn
from scfa_jax.errors import UserError
from scfa_jax.transcripts.columns import CONVERSATION_PART, HOW_TO_NAME, TURN_NUMBER, heading_key
from scfa_jax.transcripts.limits import check_turns
from scfa_jax.transcripts.table import Row, Table

_log = logging.getLogger(__name__)

IF_ONE_CONVERSATION = "If the file is one conversation, give `conversation=` with no heading."


def rows_by_conversation(path: Path, table: Table, trusted: bool) -> dict[str, list[int]]:
    """The numbers of each conversation's rows. A file that gives no ids is named after itself.

    Such a file is refused if it seems to hold several conversations, unless it is `trusted`.
    """
    parts = sorted(name for name in table.columns if name.startswith("conversation"))
    if not (parts or trusted or table.is_one_call):
        _refuse_unnamed_parts(path, table.rows)
    numbers = collections.defaultdict(list)
    for number, row in enumerate(table.rows):
        if not all(cells := [row.cells[name] for name in parts]):
            raise UserError(f"{row.origin}: the conversation is empty. Give its id on every row.")
        numbers[unicodedata.normalize("NFC", "/".join(cells)) or path.stem].append(number)
    for id_, members in numbers.items():
        check_turns(path, id_, len(members))
    return numbers


def _refuse_unnamed_parts(path: Path, rows: Sequence[Row]) -> None:
    headings = [each for each in rows[0].hints if CONVERSATION_PART.fullmatch(heading_key(each))]
    count = len({tuple(row.hints[heading] for heading in headings) for row in rows})
    if 1 < count < len(rows):
        raise UserError(
            f"{path} has no `conversation` column, but {', '.join(headings)} divide(s) its rows "
            f"into {count:,} parts. Say which columns make a conversation with {HOW_TO_NAME}, as "
            f"in `conversation={'+'.join(headings)}`. {IF_ONE_CONVERSATION}"
        )


def in_spoken_order(
    path: Path, numbers: Mapping[str, list[int]], rows: Sequence[Row], turns: Sequence[Turn]
) -> dict[str, list[int]]:
    """Sorts each conversation's rows by their starts, if these are times in one recording."""
    ordered, moved, kept = dict(numbers), 0, 0
    for id_, members in numbers.items():
        starts = {n: start for n in members if (start := turns[n].start) is not None}
        if len(starts) < len(members) or len({turns[n].audio for n in members}) > 1:
            continue
        if (by_time := sorted(members, key=starts.__getitem__)) == members:
            continue
        if _are_numbered_in_order([rows[n] for n in members]):  # As in MELD, whose times are wrong.
            kept += 1
        else:
            ordered[id_], moved = by_time, moved + 1
    if moved:
        _log.info("%s: the turns of %d conversation(s) are put in order of time.", path, moved)
    if kept:
        _log.warning(
            "%s: the times of %d conversation(s) go backwards, but their turns are numbered in "
            "order, so they stay as they are. To order them by time, remove the numbers.",
            path,
            kept,
        )
    return ordered


def _are_numbered_in_order(rows: Sequence[Row]) -> bool:
    for heading in rows[0].hints:
        cells = [row.hints[heading].removesuffix(".0") for row in rows]
        if TURN_NUMBER.fullmatch(heading_key(heading)) and all(map(str.isdecimal, cells)):
            return all(a < b for a, b in itertools.pairwise(map(float, cells)))
    return False
