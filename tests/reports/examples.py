"""Records, hostile text, and a reader for the pages."""

from base64 import b64encode
from hashlib import sha256

from bs4 import BeautifulSoup
from hypothesis import strategies as st

from scfa_jax.reports.wording import printable

EMOTIONS = ("neutral", "joy", "anger")
PROSE = ("title", "aria-label")

FRAGMENTS = [
    *("<script>alert(1)</script>", "</title>", "</style>", "</svg>", "<!--", "]]>", "&amp;"),
    *('" onmouseover="x', "' onfocus='x", "<img src=x>", "{{ 7 * 7 }}", "items", "__class__"),
    *("=1+1", "+", "-", "@", "\t", "\r", "\n", " ", ",", '"', "\0", "\ud83d"),
    *("\x1b[2J", "\x1b]0;title\a", "\x9b31m", "\b", "\x7f", "\u202e", "\u2069", "مرحبا", "山田"),
]
hostile = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), min_size=1, max_size=4).map(
    "".join
)
visible = hostile.filter(lambda text: printable(text).strip())


def record(turn=0, *, emotions=EMOTIONS, emotion=None, confidence=0.6, **fields):
    emotion = emotions[0] if emotion is None else emotion
    rest = (1 - confidence) / (len(emotions) - 1)
    return {
        "conversation": "call",
        "turn": turn,
        "speaker": "Ana",
        "text": f"Line {turn}.",
        "emotion": emotion,
        "confidence": confidence,
        "probabilities": {name: confidence if name == emotion else rest for name in emotions},
        "attended": [],
    } | fields


def saying(text):
    """Two turns with the text in every place that a user can fill."""
    fields = dict.fromkeys(("conversation", "speaker", "text", "label", "audio"), text)
    emotions = (text, "the other")
    return [
        record(0, emotions=emotions, **fields),
        record(1, emotions=emotions, emotion="the other", **fields)
        | {"attended": [{"turn": 0, "weight": 0.5}]},
    ]


def parse(html):
    return BeautifulSoup(html.encode(), "html.parser", from_encoding="utf-8")


def texts(page, selector):
    return [" ".join(tag.get_text(" ").split()) for tag in page.select(selector)]


def structure(page):
    """What users' text must not change: the styles, the tags, and all attributes but prose."""
    return page.style.string, [
        (tag.name, {key: value for key, value in tag.attrs.items() if key not in PROSE})
        for tag in page.find_all()
    ]


def assert_self_contained(page):
    policy = page.find("meta", {"http-equiv": "Content-Security-Policy"})["content"]
    assert policy.startswith("default-src 'none';")
    digests = (sha256(script.string.encode()).digest() for script in page.select("script"))
    allowed = [f"script-src 'sha256-{b64encode(digest).decode()}'" for digest in digests]
    assert [rule for rule in policy.split("; ") if "script" in rule] == allowed
    assert not page.select("link, [src]")
    assert "url(" not in page.style.string
    ids = [tag["id"] for tag in page.select("[id]")]
    assert len(ids) == len(set(ids))
    assert {tag["href"] for tag in page.select("[href]")} <= {f"#{name}" for name in ids}
