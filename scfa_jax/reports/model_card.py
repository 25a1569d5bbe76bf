"""An exported model's README.md, in the form that the Hugging Face hub shows."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from scfa_jax import __version__
from scfa_jax.reports.tables import METRIC_NAMES
from scfa_jax.reports.wording import percent, printable
from scfa_jax.settings import Settings

Metrics = Mapping[str, Mapping[str, Any]]

CORPORA = {
    "demo": "The generated demo corpus. The model is a test, and is of no use on real speech.",
    "iemocap": "IEMOCAP: English dialogues, acted in a studio. Its licence restricts its use.",
    "meld": "MELD: English dialogues from a television sitcom.",
    "dailydialog": "DailyDialog: written English dialogues, under CC BY-NC-SA 4.0.",
    "manifest": "The author's own conversations, which this card does not describe.",
}
CARD = """\
---
library_name: scfa_jax
tags:
- emotion-recognition
- conversation
- jax
---

# Emotion recognition in conversations

This model gives each turn of a conversation an emotion. It was exported by scfa_jax {version}, an
implementation of SCFA (Zhao, Li and Zhang, Interspeech 2023).

```sh
scfa predict --workdir=MODEL --input=calls.csv{flags}
```

`MODEL` is this folder, or `hf://OWNER/NAME` on the hub.

## Model

{model}

`config.json` has every setting.

## Data

{data}

The model holds no recording or transcript. A vocabulary shows words of the training text, and the
data's checksums can confirm a guess at a whole conversation.

## Scores

{scores}

## Limits

- The labels say how a turn came across to those who labelled the data, not what anyone felt.
- The scores hold for data like the model's own. Language, accent, age, setting and microphone all
  change them, so score it on some of your conversations first.
- Do not use it to judge a person. Inferring emotions is regulated in many places, at work and in
  schools above all.
- The corpus and any pretrained weights keep their own licences, which may bind this model too.
"""


def model_card(
    settings: Settings,
    *,
    emotions: Sequence[str],
    sources: Mapping[str, str],
    code: Collection[str],
    metrics: Metrics,
) -> str:
    """`sources` has each modality's outside files, and `code` the settings that need a user's."""
    flags = [f" --config.{name}.features=FILE" for name in settings.feature_files]
    flags += [" --code=FILE"] * bool(code)
    return CARD.format(
        version=__version__,
        flags="".join(flags),
        model=_table(("Part", "Value"), _parts(settings, emotions, sources, code)),
        data=_data(settings),
        scores=_scores(metrics, settings.train.choose_by)
        if metrics
        else "The run had not scored this model.",
    )


def _parts(
    settings: Settings, emotions: Sequence[str], sources: Mapping[str, str], code: Collection[str]
) -> Iterable[tuple[str, str]]:
    yield "Emotions", ", ".join(emotions)
    for name, each in settings.modalities.items():
        yield f"{name.capitalize()} encoder", each.kind
        if sources[name]:
            yield "Its features" if each.features else "Its pretrained weights", sources[name]
    yield "Conversation encoder", settings.model.conversation
    yield "Can label a live call", "yes" if settings.model.causal else "no"
    if code:
        yield "Needs its author's code, which is not included", ", ".join(code)


def _data(settings: Settings) -> str:
    data, sentences = settings.data, [CORPORA[settings.data.corpus]]
    if data.is_folded:
        sentences.append(f"Fold {data.fold} of a cross-validation was held out for the test.")
    if settings.train.start_from:
        sentences.append(f"Training started from another model: {_text(settings.train.start_from)}")
    return " ".join(sentences)


def _scores(metrics: Metrics, chosen_by: str) -> str:
    headings = ("Split", "Turns", "Weighted F1", "95% interval", "Macro F1", "Accuracy")
    tables = [_table((*headings, "Weighted F1 of the commonest emotion"), _splits(metrics))]
    split = list(metrics)[-1]
    emotions = (
        (name, f"{each['support']:,}", *(_share(each[k]) for k in ("precision", "recall", "f1")))
        for name, each in metrics[split]["per_class"].items()
    )
    tables.append(_table((f"Emotion, on {split}", "Turns", "Precision", "Recall", "F1"), emotions))
    choice = (
        f"The epoch was chosen by its {METRIC_NAMES[chosen_by]} on validation. "
        f"On {split}, that score is {_share(metrics[split][chosen_by])}."
    )
    return "\n\n".join([choice, *tables])


def _splits(metrics: Metrics) -> Iterable[Sequence[str]]:
    for split, scores in metrics.items():
        # Runs from before version 0.4 have no interval and no reference score.
        interval = " to ".join(map(_share, scores.get("weighted_f1_interval") or ()))
        others = (_share(scores.get(k)) for k in ("macro_f1", "accuracy", "majority_weighted_f1"))
        yield split, f"{scores['utterances']:,}", _share(scores["weighted_f1"]), interval, *others


def _share(value: float | None) -> str:
    return "" if value is None else percent(value, 1)


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (headings, ["---"] * len(headings), *rows)
    return "\n".join(f"| {' | '.join(map(_text, line))} |" for line in lines)


def _text(text: str) -> str:
    """Escapes what Markdown would read as markup, HTML, a link or the end of a cell."""
    return re.sub(r"[\\`*_\[\]<>|&~$:@]|(?<=www)\.", r"\\\g<0>", printable(text))
