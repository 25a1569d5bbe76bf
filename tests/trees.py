"""Small invented corpora, laid out like the real ones and with their known faults."""

import csv
import itertools
import wave

import av
import numpy as np

from scfa_jax.corpora.meld import EMOTIONS as MELD_EMOTIONS

APPLE_DOUBLE = b"\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X        \x00\x02\xff\xfe"
_WORDS = ("the", "kettle", "shed", "is", "gone", "lovely", "again", "never", "you", "found", "it")
_KEPT_CODES = ("hap", "sad", "neu", "ang", "exc", "fru")
_DROPPED_CODES = ("xxx", "sur", "fea", "dis", "oth")
_DIALOGUES = {  # Ses01M_impro01 and Ses03M_impro08a are validation dialogues.
    1: ("Ses01M_impro03", "Ses01M_impro01"),
    2: ("Ses02F_script01_1", "Ses02M_impro04"),
    3: ("Ses03M_impro05a", "Ses03M_impro08a"),
    4: ("Ses04F_impro01", "Ses04M_script03_2"),
    5: ("Ses05M_script01_1b", "Ses05F_impro01"),
}
_MELD_SPLITS = {  # The clips' folder, and the number of turns in each dialogue.
    "train": ("train/train_splits", {0: 4, 1: 1, 2: 3, 10: 3, 11: 3, 125: 4}),
    "dev": ("dev_splits_complete", {0: 3, 1: 2, 110: 4}),
    "test": ("output_repeated_splits_test", {0: 3, 38: 4, 155: 4}),
}
_MELD_UTTERANCE_IDS = (3, 4, 7, 10)  # With gaps, and in another order as text.
_MELD_HEADER = (
    "Sr No.,Utterance,Speaker,Emotion,Sentiment,Dialogue_ID,Utterance_ID,Season,Episode,"
    "StartTime,EndTime"
)


def tone(seconds, rate, pitch=220.0, level=0.2):
    time = np.arange(round(seconds * rate)) / rate
    return (level * np.sin(2 * np.pi * pitch * time)).astype(np.float32)


def write_wav(path, samples, rate=16_000):
    """Writes samples of shape (time,) or (channels, time)."""
    channels = np.atleast_2d(samples)
    with wave.open(str(path), "wb") as file:
        file.setparams((len(channels), 2, rate, 0, "NONE", ""))
        file.writeframes((channels.T * 32_767).astype(np.int16).tobytes())
    return path


def write_encoded(path, channels, layout, rate=48_000, codec="aac"):
    """Writes samples of shape (channels, time) in the container that the suffix names."""
    with av.open(str(path), "w") as container:
        options = {"aac_coder": "fast"} if codec == "aac" else {}
        stream = container.add_stream(codec, rate=rate, layout=layout, options=options)
        container.start_encoding()
        if channels.size:
            frame = av.AudioFrame.from_ndarray(channels, format="fltp", layout=layout)
            frame.rate, frame.pts = rate, 0
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def in_centre(samples):
    """5.1 channels with the sound in the centre one alone."""
    channels = np.zeros((6, len(samples)), np.float32)
    channels[2] = samples
    return channels


def _sentence(rng):
    return " ".join(rng.choice(_WORDS, rng.integers(2, 9))).capitalize()


def write_iemocap(root, *, turns=(4, 8), seconds=(0.2, 0.6), dialogues_per_session=2, seed=0):
    """Writes Session1 to Session5 in `root`, and returns it.

    `turns` counts what the 6-way task keeps. The first dialogue reaches the most turns and the
    longest clip. One turn, Ses01M_impro03_F000, is among those that `relabel` brings in.
    """
    rng = np.random.default_rng(seed)
    shortest, longest = seconds
    for session, named in _DIALOGUES.items():
        more = (f"Ses0{session}F_impro{number}" for number in itertools.count(10))
        for dialogue in itertools.islice(itertools.chain(named, more), dialogues_per_session):
            first = dialogue == _DIALOGUES[1][0]
            count = turns[1] if first else rng.integers(turns[0], turns[1] + 1)
            skewed = np.minimum(rng.lognormal(np.log(0.09), 0.7, count), 1)
            if first:
                skewed[0] = 1
            codes = np.resize(rng.permutation(_KEPT_CODES), count)
            script = list(zip(codes, shortest + (longest - shortest) * skewed, strict=True))
            script.insert(count // 2, (rng.choice(_DROPPED_CODES), shortest))
            _write_dialogue(root / f"Session{session}", dialogue, [("xxx", shortest), *script], rng)
    return root


def _write_dialogue(session, dialogue, script, rng):
    clips = session / "sentences" / "wav" / dialogue
    clips.mkdir(parents=True)
    counters = {"F": itertools.count(), "M": itertools.count()}
    transcript, blocks = [], {}
    for index, (code, length) in enumerate(script):
        letter = "FMF"[index] if index < 3 else rng.choice(["F", "M"])
        turn = f"{dialogue}_{letter}{next(counters[letter]):03d}"
        start = 5.0 * (index ^ 1)  # Start times are not in the transcript's order.
        end = start + length
        text = "[LAUGHTER]" if index == 2 else f"{_sentence(rng)}."
        transcript.append(f"{turn} [{start:08.4f}-{end:08.4f}]: {text}")
        blocks[turn] = (
            f"[{start:.4f} - {end:.4f}]\t{turn}\t{code}\t[2.0000, 3.5000, 3.0000]\n"
            "C-E1:\tFrustration;\t()\nA-E3:\tval 2; act 3; dom  3;\t()\n"
        )
        pitch = 120 + 40 * (_KEPT_CODES + _DROPPED_CODES).index(code)
        write_wav(clips / f"{turn}.wav", tone(length, 16_000, pitch))
    transcript[2:2] = ["M: Hm.", f"{dialogue}_FXX0 [009.1000-009.6000]: Right."]
    labels = ["% [START_TIME - END_TIME] TURN_NAME EMOTION [V, A, D]\n"]
    labels += [blocks[turn] for turn in sorted(blocks)]  # Grouped by speaker.
    for name, content in {
        f"transcriptions/{dialogue}.txt": "\r\n".join([*transcript, ""]).encode(),
        f"transcriptions/._{dialogue}.txt": APPLE_DOUBLE,
        f"EmoEvaluation/{dialogue}.txt": "\n".join(labels).encode(),
        f"EmoEvaluation/._{dialogue}.txt": APPLE_DOUBLE,
        f"EmoEvaluation/Categorical/{dialogue}_e1_cat.txt": f"{turn} :Anger; ()\n".encode(),
    }.items():
        (session / "dialog" / name).parent.mkdir(parents=True, exist_ok=True)
        (session / "dialog" / name).write_bytes(content)
    (clips / f"._{turn}.wav").write_bytes(APPLE_DOUBLE)


def write_meld(root, *, seed=0):
    """Writes an unpacked MELD.Raw of 18 / 9 / 11 turns in `root`, and returns it.

    Train's dia125_utt3 is corrupt and dev's dia110_utt7 is missing. In test, dia155_utt3 has no
    length, dia38_utt4 lasts 3 s (the others, under 0.5 s), and dia0_utt3 is there twice.
    """
    rng = np.random.default_rng(seed)
    for split, (name, dialogues) in _MELD_SPLITS.items():
        clips = root / name
        clips.mkdir(parents=True)
        keys = [(d, u) for d, count in dialogues.items() for u in _MELD_UTTERANCE_IDS[:count]]
        rows = []
        for index, (dialogue, utterance) in enumerate(keys):
            emotion = MELD_EMOTIONS[index % len(MELD_EMOTIONS)]
            speaker = "Ana" if dialogue == 2 else rng.choice(["Ana", "Bo", "All", "Ana and Bo"])
            text = f"It\x92s late\x85 {_sentence(rng)},\xa0isn\x92t it?"
            times = [f"0:{rng.integers(60):02d}:00,000" for _ in range(2)]
            rows.append([index + 1, text, speaker, emotion, "", dialogue, utterance, 1, 1, *times])
            sound = tone(rng.uniform(0.1, 0.3), 48_000, 120 + 40 * MELD_EMOTIONS.index(emotion))
            _write_clip(clips / f"dia{dialogue}_utt{utterance}.mp4", sound, surround=index % 3 == 0)
        with (clips.parent / f"{split}_sent_emo.csv").open("w", encoding="utf-8") as file:
            csv.writer(file, lineterminator="\n").writerows([_MELD_HEADER.split(","), *rows[::-1]])
        _write_clip(clips / "dia999_utt0.mp4", tone(0.05, 48_000))  # It has no row.
        (clips / "._dia0_utt3.mp4").write_bytes(APPLE_DOUBLE)
    train, dev, test = (root / name for name, _ in _MELD_SPLITS.values())
    (train / "dia125_utt3.mp4").write_bytes((train / "dia125_utt3.mp4").read_bytes()[:200])
    (dev / "dia110_utt7.mp4").unlink()
    _write_clip(test / "dia155_utt3.mp4", tone(0, 48_000))
    _write_clip(test / "dia38_utt4.mp4", tone(3, 48_000))
    _write_clip(test / "final_videos_testdia0_utt3.mp4", tone(0.4, 48_000))
    return root


def _write_clip(path, sound, surround=False):
    if surround:
        write_encoded(path, in_centre(sound), "5.1")
    else:
        write_encoded(path, np.stack([sound, sound]), "stereo")
