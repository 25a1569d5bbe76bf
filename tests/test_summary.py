"""A sweep's statistics and tables, from invented results."""

import numpy as np
import pytest
import scipy.stats
from sklearn.metrics import f1_score

from scfa_jax.config import load_settings
from scfa_jax.experiments import summary as summary_module
from scfa_jax.experiments.published import EMOTIONS, paper_figures
from scfa_jax.experiments.summary import Result
from scfa_jax.metrics import score
from scfa_jax.reports.tables import latex, markdown


def result(right, seed, config="iemocap", emotions=EMOTIONS, talks=40, copies=1, **data):
    """Each conversation has one turn, `copies` times over."""
    fold = data.get("fold", 0)
    labels = np.random.default_rng(fold).integers(len(emotions), size=talks)
    is_right = np.random.default_rng([seed, fold]).random(talks) < right
    labels, guesses = np.repeat([labels, (labels + ~is_right) % len(emotions)], copies, 1)
    shares = 0.5 * np.eye(len(emotions))[guesses] + 0.5 / len(emotions)
    records = [
        {
            "conversation": f"{fold}_{i // copies}",
            "label": emotions[label],
            "emotion": emotions[guess],
        }
        | {"probabilities": dict(zip(emotions, shares[i], strict=True))}
        for i, (label, guess) in enumerate(zip(labels, guesses, strict=True))
    ]
    settings = load_settings(config, {"seed": str(seed)}).updated("data", **data)
    both = (
        dict.fromkeys(("validation", "test"), x) for x in (score(labels, shares, emotions), records)
    )
    return Result(f"seed{seed}", settings, *both)


def summarise(results, partial=""):
    return summary_module.rank(results, partial) | summary_module.summarise(results)


def pooled_f1(runs):
    records = [record for run in runs for record in run.records["test"]]
    return f1_score(
        *([r[key] for r in records] for key in ("label", "emotion")), average="weighted"
    )


def test_an_ensemble_takes_the_seeds_mean_probabilities():
    runs = [result(0.7, seed, talks=200) for seed in range(3)]
    votes = np.sum([[r["label"] == r["emotion"] for r in run.records["test"]] for run in runs], 0)
    summary = summarise({"full": runs})
    assert summary["variants"]["full"]["ensemble"]["accuracy"] == np.mean(votes >= 2)
    assert f"| {100 * summary['ranking'][0]['ensemble']:.2f} |" in markdown(summary)
    assert "Ensemble" not in markdown(summarise({"full": runs[:1]}))


def test_every_table_from_part_of_a_corpus_says_so():
    runs = {"full": [result(0.5, 0)]}
    assert markdown(summarise(runs, "3 dialogues instead of 151")).count("on part of") == 3
    assert "part of" not in markdown(summarise(runs))


def test_dailydialogs_tables_give_micro_f1_without_neutral():
    run = result(0.6, 0, "dailydialog")
    labels, guesses = ([r[key] for r in run.records["test"]] for key in ("label", "emotion"))
    expected = f1_score(labels, guesses, labels=list({*EMOTIONS} - {"neutral"}), average="micro")
    summary = summarise({"full": [run]})
    assert summary["ranking"][0]["validation"]["mean"] == pytest.approx(expected)
    assert f"| {100 * expected:.2f} |" in markdown(summary)


def test_seeds_give_means_deviations_and_a_one_tailed_test():
    good, bad = ([result(right, seed) for seed in range(3)] for right in (0.9, 0.4))
    variants = summarise({"good": good, "bad": bad, "twin": good})["variants"]
    high, low = ([pooled_f1([run]) for run in runs] for runs in (good, bad))
    assert variants["bad"]["weighted_f1"]["mean"] == pytest.approx(np.mean(low))
    assert variants["bad"]["weighted_f1"]["deviation"] == pytest.approx(np.std(low, ddof=1))
    tests = variants["bad"]["against_first"]
    two_tailed = scipy.stats.ttest_ind(high, low, equal_var=False).pvalue
    assert tests["t_test"]["weighted_f1"] == pytest.approx(two_tailed / 2)
    difference, least, most = tests["bootstrap"].values()
    assert difference == pytest.approx(np.mean(low) - np.mean(high))
    assert least < difference < most < 0
    assert set(variants["twin"]["against_first"]["bootstrap"].values()) == {0}, "draws are paired"


def test_the_bootstrap_draws_conversations_and_not_turns():
    def interval(copies):
        runs = {name: [result(p, 0, copies=copies)] for name, p in (("a", 0.8), ("b", 0.6))}
        return summarise(runs)["variants"]["b"]["against_first"]["bootstrap"]

    assert interval(20) == pytest.approx(interval(1))


def test_folds_are_paired_in_the_test_and_pooled_in_the_bootstrap():
    good, bad = ([result(p, 0, folds=4, fold=fold) for fold in range(4)] for p in (0.8, 0.6))
    summary = summarise({"good": good, "bad": bad})
    tests = summary["variants"]["bad"]["against_first"]
    assert f"| {100 * pooled_f1(bad):.2f} |" in markdown(summary)
    gaps = [pooled_f1([a]) - pooled_f1([b]) for a, b in zip(good, bad, strict=True)]
    assert tests["t_test"]["weighted_f1"] == pytest.approx(scipy.stats.ttest_1samp(gaps, 0)[1] / 2)
    difference = tests["bootstrap"]["weighted_f1_difference"]
    assert difference == pytest.approx(pooled_f1(bad) - pooled_f1(good))


def test_seeds_that_all_score_alike_give_no_p_value():
    summary = summarise({name: [result(p, 0), result(p, 0)] for name, p in (("a", 1), ("b", 0))})
    assert summary["variants"]["b"]["against_first"]["t_test"]["accuracy"] is None


def test_one_run_on_one_conversation_claims_no_spread():
    summary = summarise({name: [result(0.5, 0, talks=1)] for name in "ab"})
    tests = summary["variants"]["b"]["against_first"]
    assert (tests["t_test"]["accuracy"], tests["bootstrap"]["low"]) == (None, None)
    assert "nan" not in markdown(summary) + latex(summary)


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ("meld", ("SCFA", 0.6369)),
        ("meld:text_only", ("T", 0.5776)),
        ("meld:text_only,clstm", ("c-LSTM+att", 0.5571)),
        ("meld:text_only,no_speaker", ("w/o SaTr, with speech and text", 0.6021)),
        ("iemocap:no_cfa", ("w/o CFA", 0.6288)),
        ("iemocap:no_cfa,no_context", None),
        ("iemocap:mm_dfn", ("MM-DFN", 0.6541)),
        ("meld:no_conversation", None),
        ("meld:pretrained", None),
        ("manifest", None),
    ],
)
def test_a_run_stands_beside_the_papers_own_row(config, expected):
    figures = paper_figures(load_settings(config, {}))
    assert (figures and (figures["row"], figures["weighted_f1"])) == expected


def test_iemocaps_tables_have_the_papers_figure_for_each_emotion():
    table = markdown(summarise({"full": [result(0.5, 0)]}))
    assert "| Paper: SCFA | 47.61 | 81.30 | 59.08 | 68.52 | 74.63 | 64.29 |" in table


def test_users_names_stay_text_in_the_tables():
    emotions = ["a|b\n<i>", r"\input{x}&50%"]
    summary = summarise({"no_cfa": [result(0.5, 0, "manifest", emotions)]})
    assert r"| Variant | a\|b \<i> | \\input{x}\&50% |" in markdown(summary)
    assert r"a$|$b $<$i$>$ & \textbackslash{}input\{x\}\&50\%" in latex(summary)
    assert r"no\_cfa & " in latex(summary)
