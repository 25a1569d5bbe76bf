"""Short ways for tests to read a corpus and look at it."""

from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from scfa_jax.corpora import read_corpus
from scfa_jax.settings import DataSettings
from scfa_jax.transcripts.reading import read_conversations

SHARED = Path(__file__).parents[3] / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared/data is absent")
seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)


def read(name, root="", *, with_audio=True, **options):
    return read_corpus(DataSettings(corpus=name, root=str(root), **options), with_audio=with_audio)


def turns_of(corpus, *splits):
    return [turn for s in splits or corpus.splits for c in corpus.splits[s] for turn in c.turns]


def turns_in(path, audio=None):
    return [turn for each in read_conversations(path, audio) for turn in each.turns]


def said(path):
    return [(turn.speaker, turn.text) for turn in turns_in(path)]


def ids_of(corpus):
    return {split: [each.id for each in members] for split, members in corpus.splits.items()}


@st.composite
def mangled(draw, content):
    """`content` with a few spans cut out or replaced."""
    junk = st.binary(max_size=4) | st.sampled_from([b'"', b",", b"\n", b"\t", b"[", b":", b"-"])
    for _ in range(draw(st.integers(1, 4))):
        at = draw(st.integers(0, len(content)))
        content = content[:at] + draw(junk) + content[at + draw(st.integers(0, 12)) :]
    return content
