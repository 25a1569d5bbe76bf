import collections
import wave

import numpy as np
import pytest

from tests.corpora.reading import read, turns_of


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCFA_CACHE", str(tmp_path_factory.mktemp("cache")))
        return read("demo")


def loudness(turn):
    with wave.open(str(turn.audio)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16)
    assert 0.4 <= len(samples) / 16_000 <= 0.9
    return int(np.digitize(samples.max() / 32_767, [0.07, 0.2]))


def test_it_is_the_same_wherever_it_is_made(demo):
    for ours, theirs in zip(turns_of(read("demo")), turns_of(demo), strict=True):
        assert (ours.speaker, ours.text, ours.emotion) == (
            theirs.speaker,
            theirs.text,
            theirs.emotion,
        )
        assert ours.audio.read_bytes() == theirs.audio.read_bytes()


def test_words_voice_and_speakers_each_carry_part_of_the_label(demo):
    def clues(split):
        for conversation in demo.splits[split]:
            own = [(turn.text.split()[-1], loudness(turn)) for turn in conversation.turns]
            pairs = list(zip(conversation.turns, own, strict=True))
            for turn, (word, level) in pairs:
                telling = next(c for t, c in pairs if t.speaker == turn.speaker and c[1] != 1)
                yield turn.emotion, (turn.speaker, word, level, (word, level), telling)

    train, test = list(clues("train")), list(clues("test"))

    def accuracy(index):
        seen = collections.defaultdict(list)
        for emotion, clue in train:
            seen[clue[index]].append(emotion)
        guess = {clue: collections.Counter(v).most_common(1)[0][0] for clue, v in seen.items()}
        return np.mean([guess.get(clue[index]) == emotion for emotion, clue in test])

    name, words, voice, both, with_speaker = map(accuracy, range(5))
    assert min(len(test), len(turns_of(demo, "validation"))) >= 250
    assert name < 0.4
    assert max(words, voice) < 0.6 < 0.75 < both < 0.9
    assert with_speaker == 1
