"""Finds the conversations that must share a split: duplicates, and those of one speaker."""

import collections
import os
import re
import zlib
from collections.abc import Hashable, Iterable, Iterator, Sequence
from pathlib import Path

from scfa_jax.conversation import Conversation

Group = list[Conversation]
Link = tuple[Hashable, str]  # What conversations may share, and the id of one that has it.

_SAMPLE_BYTES = 1 << 16


def linked(conversations: Sequence[Conversation], links: Iterable[Link]) -> list[Group]:
    """Groups the conversations that share anything, directly or through others. Keeps the order."""
    from scipy.cluster.hierarchy import DisjointSet  # Slow to import.

    sets = DisjointSet(each.id for each in conversations)
    owners: dict[Hashable, str] = {}
    for shared, id_ in links:
        sets.merge(id_, owners.setdefault(shared, id_))
    groups = collections.defaultdict(list)
    for each in conversations:
        groups[sets[each.id]].append(each)
    return list(groups.values())


def speakers_of(conversation: Conversation) -> set[str]:
    return {turn.speaker.casefold() for turn in conversation.turns if turn.speaker}


def content_links(conversations: Sequence[Conversation], with_audio: bool = True) -> list[Link]:
    """Links the conversations that have the same words, or that share a clip."""
    links = list(_clip_links(conversations)) if with_audio else []
    for each in conversations:
        said = tuple(words(turn.text) for turn in each.turns)
        # Acted corpora record the same sentence or two many times, and each take is its own data.
        is_take = with_audio and len(set(said)) < 3 and any(turn.audio for turn in each.turns)
        if any(said) and not is_take:
            links.append((said, each.id))
    return links


def words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold())) or text


def _clip_links(conversations: Sequence[Conversation]) -> Iterator[Link]:
    """Links conversations whose turns share a clip, which means at least half of the shorter."""
    by_path = collections.defaultdict(list)
    for each in conversations:
        for turn in each.turns:
            if isinstance(turn.audio, Path):
                end = float("inf") if turn.end is None else turn.end
                by_path[turn.audio].append((turn.start or 0.0, end, each.id))
    by_recording = collections.defaultdict(list)
    for path, spans in by_path.items():
        by_recording[_identity(path)].extend(spans)
    for spans in by_recording.values():
        since, reach, owner = 0.0, -1.0, ""  # The turn with the latest end so far.
        for start, end, id_ in sorted(spans):
            if start < reach and min(end, reach) - start >= min(end - start, reach - since) / 2:
                yield from (((owner, id_, None), each) for each in (owner, id_))
            if end > reach:
                since, reach, owner = start, end, id_


def _identity(path: Path) -> Hashable:
    """The same for copies of a file: its size, and a checksum of the bytes in its middle."""
    try:
        if size := path.stat().st_size:
            with path.open("rb") as file:
                file.seek(max(0, (size - _SAMPLE_BYTES) // 2))
                return size, zlib.crc32(file.read(_SAMPLE_BYTES))
    except OSError:
        pass  # Training on text alone needs no audio files.
    return os.path.realpath(path)
