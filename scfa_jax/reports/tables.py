"""A sweep's summary as tables in the paper's form, in Markdown and LaTeX."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

Summary = Mapping[str, Any]

METRIC_NAMES = {
    "weighted_f1": "weighted F1",
    "micro_f1_without_neutral": "micro-F1 without neutral",
}
_NONE = "-"
_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{mark: f"${mark}$" for mark in "<>|"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
}


class Table(NamedTuple):
    caption: str
    rows: Sequence[Sequence[str]]  # The header first.


def markdown(summary: Summary) -> str:
    def text(cell: str) -> str:
        return re.sub(r"[\\`*<\[|&~$]|\b_|_\b", r"\\\g<0>", " ".join(cell.split()))

    parts = []
    for caption, (header, *rows) in _tables(summary):
        cells = [map(text, header), ["---"] * len(header), *(map(text, row) for row in rows)]
        parts += [text(caption), "\n".join(f"| {' | '.join(row)} |" for row in cells)]
    return "\n\n".join(parts) + "\n"


def latex(summary: Summary) -> str:
    def text(cell: str) -> str:
        return " ".join(cell.split()).translate(str.maketrans(_LATEX))

    lines = [r"% Needs \usepackage{booktabs,graphicx}."]
    for caption, table in _tables(summary):
        header, *rows = (" & ".join(map(text, row)) + r" \\" for row in table)
        lines += [
            r"\begin{table*}",
            rf"\caption{{{text(caption)}}}",
            rf"\resizebox{{\linewidth}}{{!}}{{\begin{{tabular}}{{l{'r' * (len(table[0]) - 1)}}}",
            *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
            r"\end{tabular}}",
            r"\end{table*}",
        ]
    return "\n".join(lines) + "\n"


def _tables(summary: Summary) -> Iterator[Table]:
    protocol, variants = summary["protocol"], summary.get("variants", {})
    folds = f" and {protocol['folds']} folds" * bool(protocol["folds"])
    folds += f" by {protocol['fold_by']}" * bool(protocol["fold_by"])
    corpus = protocol["corpus"]
    if protocol["partial"]:
        corpus = f"part of {corpus} ({protocol['partial']}), which compare with no published ones"
    where = (
        f"on {corpus}, in percent: mean ± deviation over {len(protocol['seeds'])} seed(s){folds}."
    )
    ensemble = " Ensemble: the score of the seeds' mean probabilities." * (
        len(protocol["seeds"]) > 1
    )
    if len(variants) < len(summary["ranking"]):
        rows = [["Variant", METRIC_NAMES[protocol["metric"]], "Ensemble"]]
        for each in summary["ranking"]:
            rows.append([each["variant"], _spread(each["validation"]), _percent(each["ensemble"])])
        yield Table(
            f"Validation scores {where}{ensemble}", [row[: 2 + bool(ensemble)] for row in rows]
        )
    if variants:
        yield _overall_table(summary, f"Test scores {where}", has_ensemble=bool(ensemble))
        yield from _emotion_tables(summary)


def _overall_table(summary: Summary, caption: str, *, has_ensemble: bool) -> Table:
    protocol, variants = summary["protocol"], summary["variants"]
    metric, first = protocol["metric"], next(iter(variants))
    columns = {"Validation wF1": "validation_weighted_f1", "Acc": "accuracy", "wF1": "weighted_f1"}
    if metric not in columns.values():
        columns[METRIC_NAMES[metric]] = metric
    caption += (
        f" p: one-tailed t-test that {first} has the higher {METRIC_NAMES[metric]}. Difference: in "
        f"weighted F1 from {first}, with its 95% interval from a paired bootstrap over "
        "conversations."
    )
    caption += (
        f" Ensemble: the {METRIC_NAMES[metric]} of the seeds' mean probabilities." * has_ensemble
    )
    if protocol["folds"]:
        columns["Pooled wF1"] = "pooled_weighted_f1"
        caption += " Pooled wF1 and Difference count each turn once; the rest, each fold."
    header = ["Variant", *columns, *["Ensemble"] * has_ensemble, "p", "Difference"]
    rows = [[*header, "Paper's row", "Paper's Acc", "Paper's wF1"]]
    for name, scores in variants.items():
        means = [_spread(scores[key]) for key in columns.values()]
        means += [_percent(scores["ensemble"][metric])] if has_ensemble else []
        rows.append(
            [name, *means, *_tests(scores["against_first"], metric), *_paper(scores["paper"])]
        )
    has_paper = any(scores["paper"] for scores in variants.values())
    return Table(caption, [row[: None if has_paper else len(header)] for row in rows])


def _emotion_tables(summary: Summary) -> Iterator[Table]:
    variants, part = (
        summary["variants"],
        " on part of the corpus" * bool(summary["protocol"]["partial"]),
    )
    for key, title in (("accuracy", "accuracy"), ("f1", "F1")):
        rows = [["Variant", *summary["emotions"]]]
        for name, scores in variants.items():
            rows.append([name, *(_spread(each[key]) for each in scores["per_class"].values())])
            if (paper := scores["paper"]) and (theirs := paper["per_class"]):
                figures = (_percent(theirs[emotion][key]) for emotion in summary["emotions"])
                rows.append([f"Paper: {paper['row']}", *figures])
        yield Table(f"Test {title} of each emotion{part}, in percent.", rows)


def _tests(tests: Summary | None, metric: str) -> list[str]:
    if not tests:
        return [_NONE] * 2
    p, drawn = tests["t_test"][metric], tests["bootstrap"]
    difference = f"{100 * drawn['weighted_f1_difference']:+.2f}"
    if drawn["low"] is not None:
        difference += f" ({100 * drawn['low']:+.2f} to {100 * drawn['high']:+.2f})"
    return [_NONE if p is None else f"{p:.3f}", difference]


def _paper(figures: Summary | None) -> list[str]:
    if not figures:
        return [_NONE] * 3
    return [figures["row"], _percent(figures["accuracy"]), _percent(figures["weighted_f1"])]


def _spread(values: Summary) -> str:
    if values["deviation"] is None:
        return _percent(values["mean"])
    return f"{_percent(values['mean'])} ± {_percent(values['deviation'])}"


def _percent(share: float | None) -> str:
    return _NONE if share is None else f"{100 * share:.2f}"
