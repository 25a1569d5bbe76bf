import contextlib
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from scfa_jax.transcripts.times import decimal_marks, parse_seconds
from tests.corpora.reading import seeded


@pytest.mark.parametrize(
    ("cell", "seconds"),
    [
        ("83", 83),
        ("83,5", 83.5),
        ("83.5 s", 83.5),
        ("1.234", 1.234),
        ("0,234", 0.234),
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1 234", 1234),
        ("1:23.5", 83.5),
        ("90:00", 5400),
        ("01:01:23,500", 3683.5),
    ],
)
def test_spellings(cell, seconds):
    assert parse_seconds(cell, decimal_marks([cell])) == seconds


@pytest.mark.parametrize("cell", ["-1", "nan", "inf", "1:75", "1:75:00", "0:00:01:12", "1.2.3"])
def test_what_is_not_a_time_is_refused(cell):
    with pytest.raises(ValueError, match="is not a time"):
        parse_seconds(cell, set())


def test_the_files_other_numbers_settle_a_comma_before_three_digits():
    assert parse_seconds("1,234", decimal_marks(["1,234", "2,5"])) == 1.234
    for other in ("2", "2.5"):
        with pytest.raises(ValueError, match="could be 1234 seconds"):
            parse_seconds("1,234", decimal_marks(["1,234", other]))


@seeded
@given(st.integers(0, 10**8))
def test_a_clock_time_equals_its_seconds(ms):
    clock = f"{ms // 3_600_000}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}.{ms % 1000:03}"
    assert parse_seconds(clock, set()) == ms / 1000


@seeded
@given(st.text("0123456789:.,e- s", max_size=12))
def test_any_cell_gives_a_finite_time_or_an_error(cell):
    with contextlib.suppress(ValueError):
        assert 0 <= parse_seconds(cell, set()) < math.inf
