"""The shipped settings learn from context on a corpus like IEMOCAP: a few long dialogues."""

import csv

import numpy as np
import pytest

from tests.command import scfa

EMOTIONS = ("calm", "cross", "glad", "sad")
DIALOGUES = {"train": 16, "validation": 8, "test": 16}
TURNS = 80
MOOD_LASTS = 16  # Of a speaker's own turns, on average.
CUE_IS_TRUE = 0.35  # Otherwise the turn's cue word is that of a random emotion.
LEAST_GAIN = 0.04  # Context gains 0.06 to 0.11 in weighted F1, depending on the seed.


def dialogue(number, rng):
    """Each speaker's mood drifts. A word for the topic tells only which dialogue this is."""
    moods = rng.choice(EMOTIONS, 2)
    for speaker in rng.integers(2, size=TURNS):
        if rng.random() < 1 / MOOD_LASTS:
            moods[speaker] = rng.choice(EMOTIONS)
        cue = moods[speaker] if rng.random() < CUE_IS_TRUE else rng.choice(EMOTIONS)
        yield number, speaker, f"{cue} topic{number}", moods[speaker]


@pytest.fixture(scope="module")
def scores(tmp_path_factory):
    """Trains a variant of the IEMOCAP config on the generated corpus, and gives its test scores."""
    folder, rng = tmp_path_factory.mktemp("moods"), np.random.default_rng(0)
    splits = [split for split, count in DIALOGUES.items() for _ in range(count)]
    with (folder / "moods.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["conversation", "speaker", "text", "emotion", "split"])
        for number, split in enumerate(splits):
            writer.writerows([*turn, split] for turn in dialogue(number, rng))
    words = [*EMOTIONS, *(f"topic{number}" for number in range(len(splits)))]
    vectors = (" ".join([word, *map(str, rng.normal(0, 0.4, 50))]) for word in words)
    (folder / "vectors.txt").write_text("\n".join(vectors))

    def train(variant):
        return scfa(
            f"--config=iemocap:text_only,{variant}",
            "--config.data.corpus=manifest",
            f"--config.data.root={folder / 'moods.csv'}",
            f"--config.text.vectors={folder / 'vectors.txt'}",
            "--config.train.epochs=4",
            f"--workdir={folder / f'run_{variant}'}",
        ).result["test"]

    return train


def test_context_beats_judging_each_turn_alone(scores, one_device):
    alone, both_sides = scores("no_conversation"), scores("")
    assert both_sides["weighted_f1"] > alone["weighted_f1"] + LEAST_GAIN
    assert both_sides["weighted_f1"] > both_sides["without_context_weighted_f1"] + LEAST_GAIN
    assert both_sides["weighted_f1_interval"][0] > both_sides["majority_weighted_f1"]
