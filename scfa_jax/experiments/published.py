"""The figures of the paper's Tables 2 to 4, and which of them stands beside a run."""

from typing import Any

from scfa_jax.settings import Settings

# Accuracy and weighted F1, in percent. None stands where the paper gives no figure.
OVERALL: dict[str, dict[str, tuple[float | None, float]]] = {
    "SCFA": {"iemocap": (67.91, 66.42), "meld": (64.86, 63.69)},
    "T": {"iemocap": (63.82, 62.89), "meld": (59.32, 57.76)},
    "A": {"iemocap": (49.24, 48.66), "meld": (47.37, 44.18)},
    "w/o CFA": {"iemocap": (62.44, 62.88), "meld": (61.24, 59.70)},
    "w/o CTr": {"iemocap": (64.35, 62.93), "meld": (62.09, 61.43)},
    "w/o SaTr": {"iemocap": (65.65, 65.37), "meld": (61.33, 60.21)},
    "c-LSTM+att": {"iemocap": (56.32, 56.19), "meld": (57.50, 55.71)},
    "DialogueRNN": {"iemocap": (63.40, 62.75), "meld": (56.10, 55.90)},
    "IEIN": {"iemocap": (None, 64.37), "meld": (None, 60.72)},
    "BiERU": {"iemocap": (65.35, 64.24), "meld": (60.70, 60.48)},
    "MM-DFN": {"iemocap": (None, 65.41), "meld": (None, 58.34)},
    "TRMSM": {"iemocap": (65.34, 65.74), "meld": (63.23, 62.36)},
}
# On IEMOCAP, in this order of emotions.
EMOTIONS = ("happy", "sad", "neutral", "angry", "excited", "frustrated")
ACCURACY: dict[str, tuple[float | None, ...]] = {
    "SCFA": (46.24, 82.23, 63.77, 70.13, 74.26, 64.38),
    "c-LSTM+att": (30.56, 56.73, 57.55, 59.41, 52.84, 65.88),
    "DialogueRNN": (25.69, 75.10, 58.59, 64.71, 80.27, 61.15),
    "IEIN": (None,) * 6,
    "BiERU": (49.81, 81.26, None, 67.86, 63.14, 59.77),  # For neutral, the table misprints 5.00.
    "TRMSM": (43.36, 81.23, 66.11, 60.39, 77.64, 62.16),
}
F1 = {
    "SCFA": (47.61, 81.30, 59.08, 68.52, 74.63, 64.29),
    "c-LSTM+att": (35.65, 62.90, 53.00, 59.24, 58.85, 59.41),
    "DialogueRNN": (33.18, 78.80, 59.21, 65.28, 71.86, 58.91),
    "IEIN": (53.17, 77.19, 61.31, 61.45, 69.23, 60.92),
    "BiERU": (32.75, 82.37, 60.45, 65.39, 73.29, 60.68),
    "TRMSM": (50.22, 75.82, 64.15, 60.97, 72.70, 63.45),
}
BASELINES = {
    "clstm": "c-LSTM+att",
    "dialogue_rnn": "DialogueRNN",
    "iein": "IEIN",
    "bieru": "BiERU",
    "trmsm": "TRMSM",
    "mm_dfn": "MM-DFN",
}


def paper_figures(settings: Settings) -> dict[str, Any] | None:
    """The paper's scores for these settings, from 0 to 1, or None if it has no such row."""
    corpus, row = settings.data.corpus, _row(settings)
    if not row or corpus not in OVERALL[row] or (corpus, settings.data.classes) == ("iemocap", 4):
        return None

    def share(percent: float | None) -> float | None:
        return percent and round(percent / 100, 4)

    by_class = zip(EMOTIONS, ACCURACY.get(row, ()), F1.get(row, ()), strict=False)
    per_class = {name: {"accuracy": share(a), "f1": share(f1)} for name, a, f1 in by_class}
    accuracy, weighted_f1 = map(share, OVERALL[row][corpus])
    has_fewer = row.startswith("w/o") and not (settings.text.enabled and settings.audio.enabled)
    return {
        "row": row + ", with speech and text" * has_fewer,
        "accuracy": accuracy,
        "weighted_f1": weighted_f1,
        "per_class": per_class if corpus == "iemocap" else {},
    }


def _row(settings: Settings) -> str | None:
    model, text, audio = settings.model, settings.text.enabled, settings.audio.enabled
    defaults = Settings().modalities
    if model.causal or any(
        s.kind != defaults[name].kind for name, s in settings.modalities.items()
    ):
        return None
    if model.conversation != "scfa":
        return BASELINES.get(model.conversation) if text else None
    has = {
        "CFA": model.fusion or not (text and audio),
        "CTr": model.context,
        "SaTr": model.speakers,
    }
    if gone := [name for name, present in has.items() if not present]:
        return f"w/o {gone[0]}" if len(gone) == 1 else None
    return "SCFA" if text and audio else "T" if text else "A"
