import re

import pytest

from scfa_jax.conversation import Turn
from scfa_jax.errors import UserError
from tests.corpora.reading import turns_in

TIERS = {"Zoë": [(0, 1.234, ""), (1.234, 4, 'Say ""no"", then.')], "Bo": [(0, 1, "Tea?")]}


def textgrid(tiers):
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", "xmin = 0", "xmax = 4"]
    lines += ["tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for number, (name, intervals) in enumerate(tiers.items(), 1):
        lines += [f"item [{number}]:", 'class = "IntervalTier"', f'name = "{name}"']
        lines += ["xmin = 0", "xmax = 4", f"intervals: size = {len(intervals)}"]
        for index, (start, end, text) in enumerate(intervals, 1):
            lines += [f"intervals [{index}]:", f"xmin = {start}", f"xmax = {end}"]
            lines += [f'text = "{text}"']
    return "\n".join(lines)


LONG = textgrid(TIERS)
SHORT = re.sub(r"(?m)^(\w+ \[\d*\]:\n|(?!File|Object).*? = |tiers\? )", "", LONG)


@pytest.mark.parametrize("content", [LONG, LONG.encode("utf-16"), SHORT], ids=range(3))
def test_tiers_are_speakers_and_their_intervals_are_turns_in_order(save, content):
    assert turns_in(save(content, "call.TextGrid")) == [
        Turn(speaker="Bo", text="Tea?", start=0, end=1),
        Turn(speaker="Zoë", text='Say "no", then.', start=1.234, end=4),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LONG[:-9], "not a whole TextGrid"),
        (textgrid({"Bo": [(0, 4, "")]}), "no interval with words"),
        (
            textgrid({"words": [(1, 2, "hi")], "phones": [(1, 1.5, "h"), (1.5, 2, "ai")]}),
            "'words' and 'phones' mark the same stretches",
        ),
    ],
    ids=range(3),
)
def test_a_grid_that_holds_no_conversation_is_refused(save, content, message):
    with pytest.raises(UserError, match=message):
        turns_in(save(content, "call.TextGrid"))
