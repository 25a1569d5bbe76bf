"""A sweep's summary as tables in the paper's form, in Markdown and LaTeX."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

Summary = Mapping[str, Any]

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
    protocol, variants = summary["protocol"], summary["variants"]
    folds = f" and {protocol['folds']} folds" * bool(protocol["folds"])
    folds += f" by {protocol['fold_by']}" * bool(protocol["fold_by"])
    caption = (
        f"Test scores on {protocol['corpus']}, in percent: mean ± deviation over "
        f"{len(protocol['seeds'])} seed(s){folds}. p: one-tailed t-test that {protocol['first']} "
        f"has the higher weighted F1. Difference: in weighted F1 from {protocol['first']}, with "
        "its 95% interval from a paired bootstrap over conversations."
    )
    columns = {"Validation wF1": "validation_weighted_f1", "Acc": "accuracy", "wF1": "weighted_f1"}
    if protocol["folds"]:
        columns["Pooled wF1"] = "pooled_weighted_f1"
        caption += " Pooled wF1 and Difference count each turn once; the rest, each fold."
    header = ["Variant", *columns, "p", "Difference"]
    rows = [[*header, "Paper's row", "Paper's Acc", "Paper's wF1"]]
    for name, scores in variants.items():
        means = (_spread(scores[key]) for key in columns.values())
        rows.append([name, *means, *_tests(scores["against_first"]), *_paper(scores["paper"])])
    has_paper = any(scores["paper"] for scores in variants.values())
    yield Table(caption, [row[: None if has_paper else len(header)] for row in rows])

    for key, title in (("accuracy", "accuracy"), ("f1", "F1")):
        rows = [["Variant", *summary["emotions"]]]
        for name, scores in variants.items():
            rows.append([name, *(_spread(each[key]) for each in scores["per_class"].values())])
            if (paper := scores["paper"]) and (theirs := paper["per_class"]):
                figures = (_percent(theirs[emotion][key]) for emotion in summary["emotions"])
                rows.append([f"Paper: {paper['row']}", *figures])
        yield Table(f"Test {title} of each emotion, in percent.", rows)


def _tests(tests: Summary | None) -> list[str]:
    if not tests:
        return [_NONE] * 2
    p, drawn = tests["t_test"]["weighted_f1"], tests["bootstrap"]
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
