"""The report's script, in Chromium. It needs the `checks` extra, and chromium on the PATH."""

import shutil

import numpy as np
import pytest

from scfa_jax.reports.output import write_predictions
from tests.reports.examples import EMOTIONS, record
from tests.trees import write_wav

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is absent")


@pytest.fixture
def page():
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_page()
        browser.close()


def test_a_long_report_sorts_opens_and_plays(page, tmp_path, monkeypatch):
    monkeypatch.setattr("scfa_jax.reports.conversation_page.UNFOLDED_TURNS", 10)
    sound = write_wav(tmp_path / "a call #1.wav", np.zeros(160_000))
    records = [
        record(
            turn,
            conversation=f"call {call}",
            emotion=EMOTIONS[2 * (call == 7)],
            text="</noscript><b>Hello",
            attended=[{"turn": 0, "weight": 0.5}] * turn,
            **{"audio": str(sound), "start": 3 * turn, "end": 3 * turn + 0.3},
        )
        for call in range(12)
        for turn in range(2)
    ]
    write_predictions(path := tmp_path / "pages/calls.html", records)
    page.goto(path.as_uri())
    first, turns = page.locator(".calls tbody a").first, page.locator(".turn")
    for heading, top in (("Conversation", 0), ("Conversation", 11), ("anger", 7)):
        page.get_by_role("button", name=heading).click()
        expect(first).to_have_text(f"call {top}")
    expect(turns).to_have_count(0)
    first.click()
    expect(turns.locator(".said")).to_have_text(["</noscript><b>Hello"] * 2)
    expect(page.locator(".attended")).to_be_hidden()
    page.get_by_label("attended to").check()
    expect(page.locator(".attended")).to_be_visible()

    page.evaluate("""() => {
        const sound = document.querySelector("audio");
        const timeOf = (event) => new Promise((done) => {
            sound.addEventListener(event, () => done(sound.currentTime));
        });
        window.played = Promise.all([timeOf("playing"), timeOf("pause")]);
    }""")
    turns.last.locator(".said").click()
    start, end = page.evaluate("played")
    assert 3 <= start <= end
    assert 3.3 <= end < 6

    sound.unlink()
    page.reload()
    turns.first.locator(".play").click()
    expect(page.get_by_role("alert")).to_contain_text("cannot be played")
