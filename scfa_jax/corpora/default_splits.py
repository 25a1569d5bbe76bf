"""Chooses the splits that a manifest does not give, so that they neither leak nor move."""

import collections
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from scfa_jax.conversation import Conversation, turns_in
from scfa_jax.corpora.kinship import Group, content_links, linked, speakers_of, words
from scfa_jax.corpora.splitting import Splits, check_enough, hold_out, is_labelled
from scfa_jax.storage.cache import digest

_log = logging.getLogger(__name__)

_OPENING_TURNS = 3
_FEWEST_SPEAKER_GROUPS = 5


def choose_splits(
    given: Mapping[str, Sequence[Conversation]],
    source: Path,
    seed: int,
    needed: Sequence[str],
    by_speaker: bool,
) -> Splits:
    """Fills each `needed` split that is empty with about a tenth of train."""
    train = given.get("train", ())
    lacking = [name for name in needed if not given.get(name)]
    links = content_links(train) if lacking else []
    groups = linked(train, links)
    check_enough(groups, source, lacking)
    if not lacking:
        return hold_out(given, {})
    splits = hold_out(given, _draw(groups, [_opening(g[0]) for g in groups], seed, lacking))
    outcome = "A speaker may be in several splits"
    if by_speaker:
        names = [(name, each.id) for each in train for name in speakers_of(each)]
        groups = linked(train, [*links, *names])
        keys = [min(speakers_of(group[0]), default="") for group in groups]
        unheard = hold_out(given, _draw(groups, keys, seed, lacking))
        if obstacle := _obstacle(groups, unheard, lacking):
            outcome += f", because {obstacle}"
        else:
            splits, outcome = unheard, "None of their speakers is in train"
    sizes = " and ".join(f"{len(splits[name]):,} for {name}" for name in lacking)
    _log.info("%s: of %d conversations, held out %s. %s.", source, len(train), sizes, outcome)
    return splits


def warn_of_leaks(source: Path, splits: Splits) -> None:
    split_of = {each.id: name for name, members in splits.items() for each in members}
    conversations = [each for members in splits.values() for each in members]
    leaks = [
        (group[0], each)
        for group in linked(conversations, content_links(conversations))
        for each in group
        if split_of[each.id] != split_of[group[0].id]
    ]
    if leaks:
        _log.warning(
            "%s: %d conversation(s) repeat the words or a clip of another split, which flatters "
            "the scores. For example, see %s. Keep such conversations in one split.",
            source,
            len(leaks),
            " and ".join(f"{each.turns[0].origin} in {split_of[each.id]}" for each in leaks[0]),
        )


def _opening(conversation: Conversation) -> object:
    """What stays the same when a conversation is renamed, relabelled, moved or continued."""
    opening = []
    for turn in conversation.turns[:_OPENING_TURNS]:
        # A recording that was found beside a transcript may be absent elsewhere. A clip is named.
        clip = turn.audio if turn.start is None and turn.end is None else None
        opening.append((words(turn.text), turn.start, clip.name if isinstance(clip, Path) else ""))
    return opening


def _draw(
    groups: Sequence[Group], keys: Sequence[object], seed: int, names: Sequence[str]
) -> dict[str, list[Group]]:
    """Gives each labelled group a lot between 0 and 1, which later groups cannot change.

    The first split takes the lots under 0.1, and the second those over 0.9. In a small corpus, each
    is kept between one group and a fifth of them.
    """
    seen: collections.Counter[str] = collections.Counter()
    lots = []
    for group, key in zip(groups, map(digest, keys), strict=True):
        seen[key] += 1  # Many calls may open with the same words.
        if any(map(is_labelled, group)):
            lots.append((int(digest(seed, key, seen[key])[:8], 16) / 16**8, group))
    held = {}
    for name, end in zip(names, (0, 1), strict=False):
        lots.sort(key=lambda pair: abs(pair[0] - end))
        size = min(sum(abs(lot - end) < 0.1 for lot, _ in lots), len(lots) // 5)
        held[name] = [group for _, group in lots[: max(1, size)]]
    return held


def _obstacle(groups: Sequence[Group], splits: Splits, held: Sequence[str]) -> str:
    """Why these splits by speaker will not do. Empty if they will."""
    labelled = [list(filter(is_labelled, group)) for group in groups]
    if not all(speakers_of(each) for group in labelled for each in group):
        return "some conversations name no speaker"
    if (count := sum(map(bool, labelled))) < _FEWEST_SPEAKER_GROUPS:
        return f"shared speakers' names join the conversations into only {count} group(s)"
    labels = {
        name: [turn.emotion for turn in turns_in(splits[name]) if turn.emotion]
        for name in ("train", *held)
    }
    total = sum(map(len, labels.values()))
    if len(labels["train"]) < total / 2 or min(map(len, labels.values())) < total / 50:
        return "shared speakers' names join the conversations into groups that are too uneven"
    if set(labels["train"]) != set().union(*labels.values()):
        return "train would lose an emotion without those speakers"
    return ""
