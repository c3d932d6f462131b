"""The choice of method, the verdict and the gate, on scores given in memory."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import howsure
from howsure import HowsureError
from tests.kit import codes, only, paired

RNG = np.random.default_rng(3)
A = RNG.normal(10, 2, 40)
B = A + RNG.normal(0.4, 1, 40)


def gap(*sources, **options):
    return only(howsure.compare(*sources, **options).comparisons)


def test_no_interval_is_a_point():
    for scores, limits in (([0] * 18, (0, 0.1759)), ([1] * 30, (0.8865, 1))):
        (found,) = howsure.compare(scores).estimates
        assert (found.low, found.high) == approx(limits, abs=5e-5)
    clustered = howsure.compare({"score": [1] * 60, "doc": list(range(30)) * 2}, cluster="doc")
    assert clustered.estimates[0].low == approx(0.025 ** (1 / 30))
    constant = howsure.compare([7.0] * 10)
    assert constant.estimates[0].low is None
    assert "undefined" in codes(constant)


@pytest.mark.parametrize(
    "test", [None, "mcnemar", "mcnemar-chi2", "wilcoxon", "t", "permutation", "bootstrap"]
)
def test_a_system_against_itself(test):
    samples = [[1, 0, 1, 1, 0] * 8] + ([] if test and "mcnemar" in test else [A, A / 20])
    for scores in samples:
        found = gap({"a": scores, "b": scores}, test=test)
        assert (found.value, found.p, found.verdict) == (0, 1, "inconclusive")
        assert found.low < 0 < found.high


@pytest.mark.parametrize("test", [None, "t", "mann-whitney", "permutation", "bootstrap"])
def test_a_system_against_itself_unpaired(test):
    assert gap({"a": A, "b": A}, unpaired=True, test=test).p == 1


def test_paired_and_unpaired_rates():
    scores = paired(60, 9, 1, 30)
    exact = gap(scores)
    assert (exact.p, exact.test, exact.verdict) == (
        approx(0.021484, abs=1e-6),
        "exact McNemar",
        "worse",
    )
    assert gap(scores, test="mcnemar-chi2").p == approx(0.011412, abs=1e-6)
    assert gap(scores, unpaired=True).p == approx(0.236, abs=5e-4)
    a, b = map(np.array, scores.values())
    assert exact.pairing_gain == approx((a.var() + b.var()) / (a - b).var())


def test_wilcoxon_ties_equal_differences():
    scores = {"a": [0.3, 0.2, 0.8, 0.6, 0.9, 0.4], "b": [0.2, 0.3, 0.7, 0.4, 0.6, 0.5]}
    assert gap(scores, test="wilcoxon").p == 0.375


def test_named_tests_are_scipys():
    scores, default = {"a": A, "b": B}, stats.ttest_rel(B, A)
    found = gap(scores)
    assert (found.low, found.high, found.p) == approx(
        (*default.confidence_interval(), default.pvalue)
    )
    assert gap(scores, test="t").p == approx(default.pvalue)
    unequal = {"a": A, "b": B[:25]}
    assert gap(unequal, unpaired=True, test="t").p == approx(
        stats.ttest_ind(B[:25], A, equal_var=False).pvalue
    )
    assert gap(unequal, unpaired=True, test="mann-whitney").p == approx(
        stats.mannwhitneyu(B[:25], A).pvalue
    )


@pytest.mark.parametrize(
    ("n", "kind", "tolerance"),
    [(10, "samples", 1e-12), (40, "samples", 0.01), (12, "independent", 0.025)],
)
def test_permutation_is_scipys(n, kind, tolerance):
    def statistic(x, y, axis):
        return abs(x.mean(axis) - y.mean(axis))

    expected = stats.permutation_test(
        (A[:n], B[:n]), statistic, permutation_type=kind, alternative="greater", rng=0
    )
    found = gap({"a": A[:n], "b": B[:n]}, test="permutation", unpaired=kind == "independent")
    assert found.p == approx(expected.pvalue, abs=tolerance)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test": "mcnemar"}, "0 or 1"),
        ({"test": "mann-whitney"}, "add --unpaired"),
        ({"test": "wilcoxon", "cluster": "doc"}, "no account of clusters"),
        ({"test": "wilcoxn"}, "did you mean wilcoxon"),
        ({"until_decided": True}, "--bounds"),
        ({"bounds": (0, 1)}, "outside its range"),
        ({"level": 95}, "such as 0.95"),
        ({"margin": "-1"}, "no margin"),
        ({"baseline": "c"}, "choose from a, b"),
        ({"by": "topic"}, "no topic"),
        ({"margn": 1}, "did you mean margin"),
    ],
)
def test_unsuitable_options_are_refused(options, message):
    table = {"item": range(40), "a": A, "b": B, "doc": list("wxyz") * 10}
    with pytest.raises(HowsureError, match=message):
        howsure.compare(table, **options)


def test_micro_and_macro_averages():
    table = {"score": [1] * 5 + [0] * 5 + [1] * 171 + [0] * 19, "subject": ["x"] * 10 + ["y"] * 190}
    found = howsure.compare(table, by="subject").estimates
    assert only(found).value == approx(0.88)
    macro = only(found, slice="macro over subject")
    assert (macro.value, macro.se) == approx((0.70, np.sqrt(0.25 / 9 + 0.09 / 189) / 2))
    assert only(found, slice="subject=y").n == 190


def test_clustered_difference_is_the_cluster_jackknife():
    doc = np.repeat(np.arange(8), [2, 3, 4, 5, 5, 6, 7, 8])
    b = B + RNG.normal(0, 2, 8)[doc]
    left_out = np.array([(b - A)[doc != own].mean() for own in range(8)])
    se, worth = np.sqrt(7 * left_out.var()), 40**2 / (np.bincount(doc) ** 2).sum()
    result = howsure.compare({"item": range(40), "a": A, "b": b, "doc": doc}, cluster="doc")
    (found,) = result.comparisons
    assert (found.se, found.clusters) == (approx(se), 8)
    assert (found.low, found.high) == approx(stats.t.interval(0.95, worth - 1, (b - A).mean(), se))
    assert "few-clusters" in codes(result)


def test_a_macro_average_allows_for_clusters_that_cross_slices():
    table = {"score": A.repeat(2), "doc": np.arange(40).repeat(2), "half": ["x", "y"] * 40}
    macro = only(
        howsure.compare(table, cluster="doc", by="half").estimates, slice="macro over half"
    )
    assert macro.se == approx(stats.sem(A))


def test_samples_of_an_item_are_not_more_items():
    table = {
        "item": np.arange(40).repeat(2),
        "sample": [0, 1] * 40,
        "score": np.column_stack([A, B]).ravel(),
    }
    (found,) = howsure.compare(table).estimates
    assert (found.n, found.se) == (40, approx(stats.sem((A + B) / 2)))


@given(
    st.randoms(use_true_random=False),
    st.sampled_from([{}, {"method": "bca", "resamples": 200}, {"until_decided": True}]),
)
def test_row_order_changes_nothing(random, options):
    rows = [
        {"system": s, "item": f"q{i}", "score": x[i] / 20}
        for s, x in (("a", A), ("b", B))
        for i in range(40)
    ]
    expected = howsure.compare(rows, baseline="a", **options).comparisons
    random.shuffle(rows)
    assert howsure.compare(rows, baseline="a", **options).comparisons == expected


def test_slices_are_corrected_apart_from_whole_tasks():
    table = {
        "item": range(40),
        "a": A,
        "b": B,
        "c": B + RNG.normal(0, 0.1, 40),
        "half": ["x", "y"] * 20,
    }
    found = howsure.compare(table, by="half").comparisons
    for places in ({None}, {"half=x", "half=y"}, {"macro over half"}):
        family = [c for c in found if c.slice in places]
        least = min(family, key=lambda c: c.p)
        assert least.p_adjusted == approx(min(1, least.p * len(family)))
    assert [(c.system, c.baseline) for c in howsure.compare(table, baseline="b").comparisons] == [
        ("a", "b"),
        ("c", "b"),
    ]


@pytest.mark.parametrize(
    ("counts", "margin", "verdict", "worse", "unproven"),
    [
        ((800, 60, 5, 135), None, "worse", "is worse", "is worse"),
        ((800, 60, 5, 135), 0.05, "worse", None, "too few"),
        ((800, 60, 5, 135), "10%", "equivalent", None, None),
        ((800, 5, 60, 135), None, "better", None, None),
        ((20, 2, 2, 6), 0.01, "inconclusive", None, "too few"),
        ((20, 0, 5, 5), None, "inconclusive", None, "too few"),
    ],
)
def test_verdicts_and_gates(counts, margin, verdict, worse, unproven):
    for fail_on, reason in (("worse", worse), ("unproven", unproven)):
        result = howsure.compare(paired(*counts), margin=margin, fail_on=fail_on, task="qa")
        assert result.comparisons[0].verdict == verdict
        assert result.gate.passed == (reason is None)
        assert all(
            failure.startswith("qa") and reason in failure for failure in result.gate.failures
        )


def test_lower_can_be_better():
    scores = {"a": A, "b": A + 2 + RNG.normal(0, 0.1, 40)}
    assert gap(scores).verdict == "better"
    for options in ({"lower_is_better": True}, {"metric": "loss"}):
        result = howsure.compare(scores, fail_on="worse", **options)
        assert (result.comparisons[0].verdict, result.gate.passed) == ("worse", False)


def test_a_missing_task_proves_nothing():
    rows = [
        {"system": s, "task": t, "item": i, "score": 1}
        for s, t in ("ax", "ay", "bx")
        for i in range(500)
    ]
    result = howsure.compare(rows, margin=0.05, fail_on="unproven")
    assert "not-compared" in codes(result)
    assert [failure.split()[0] for failure in result.gate.failures] == ["y"]


def test_an_inconclusive_verdict_says_what_would_settle_it():
    found = gap(paired(400, 40, 50, 510))
    per_item = 0.09 - 0.01**2
    assert found.items_needed == approx(2.8016**2 * per_item / 0.01**2, rel=0.05)
    assert found.detectable == approx(2.8016 * np.sqrt(per_item / 1000), rel=0.03)


def test_stopping_early():
    decided = howsure.compare(paired(500, 50, 250, 200), until_decided=True)
    (found,) = decided.comparisons
    assert (found.verdict, found.n < 300, found.low > 0) == ("better", True, True)
    assert {estimate.n for estimate in decided.estimates} == {found.n}
    assert "stopped-early" in codes(decided)
    level = gap(paired(2000, 20, 20, 1000), until_decided=True)
    assert (level.verdict, level.n) == ("inconclusive", 3040)
    same = gap(paired(2000, 20, 20, 1000), until_decided=True, margin=0.03)
    assert (same.verdict, same.n < 1000) == ("equivalent", True)


def test_a_source_with_no_ids_pairs_by_position_as_given():
    scores = [1, 0] * 30
    result = howsure.compare({"a": dict(enumerate(scores)), "b": scores})
    assert (result.comparisons[0].details["system_only"], codes(result)) == (
        0,
        {"paired-by-position"},
    )
    series = pd.Series(scores)
    with pytest.raises(HowsureError, match="may pair either way"):
        howsure.compare({"a": series, "b": series.sample(frac=1, random_state=0)})


@pytest.mark.parametrize("seed", range(5))
def test_stopping_early_settles_the_gates_own_question(seed):
    options = {"until_decided": True, "seed": seed}
    assert not howsure.compare(
        paired(1200, 400, 0, 400), margin=0.02, fail_on="worse", **options
    ).gate.passed
    assert gap(paired(1470, 30, 30, 1470), margin="10%", **options).verdict == "equivalent"


def test_a_gate_never_passes_on_what_it_cannot_see():
    collapsed = howsure.score(
        {"a": B, "b": [1.0] * 40}, references=A, metric="spearman", fail_on="worse"
    )
    assert "cannot be judged" in collapsed.gate.failures[0]
    options = {"margin": 0.05, "fail_on": "unproven"}
    assert (
        "lacks 700"
        in howsure.compare(
            {"a": [1] * 1000, "b": [1] * 300 + [None] * 700}, **options
        ).gate.failures[0]
    )
    sources = {
        "a": pd.DataFrame({"accuracy": [1] * 500}),
        "b": pd.DataFrame({"accuracy": [1] * 500, "f1": 1}),
    }
    assert (
        "no f1 for a"
        in howsure.compare(sources, metric=["accuracy", "f1"], **options).gate.failures[0]
    )
    with pytest.raises(HowsureError, match=r"100 points.*such as 0.01"):
        howsure.compare(paired(60, 20, 0, 20), margin=1)


@pytest.mark.parametrize("name", ["loss", "mae", "RMSE", "error"])
def test_a_metrics_name_gives_its_direction_to_every_source(name):
    assert gap({"a": A, "b": pd.DataFrame({name: B + 2})}).verdict == "worse"
    assert gap(pd.DataFrame({f"old_{name}": A, f"new_{name}": B + 2})).verdict == "worse"


def test_lower_is_better_leaves_accuracy_alone():
    with pytest.raises(HowsureError, match="higher is better for accuracy"):
        howsure.compare(paired(5, 5, 0, 0), metric="accuracy", lower_is_better=True)
    assert gap(paired(1, 0, 4, 25), metric="error_rate").p == 0.125


def test_ranks_and_mean_that_disagree_give_no_verdict():
    found = gap({"a": [10.0] * 100, "b": [9.0] * 90 + [20.0] * 10}, test="wilcoxon")
    assert (found.value > 0, found.p < 1e-6, found.verdict) == (True, True, "inconclusive")


def test_a_papers_row_leaves_other_systems_their_clusters():
    ours = pd.DataFrame({"accuracy": [1] * 140 + [0] * 60, "doc": np.arange(200) // 20})
    paper = [{"system": "paper", "metric": "accuracy", "score": 70, "n": 200}]
    alone, beside = (
        howsure.compare({"ours": ours}, *more, cluster="doc").estimates[0] for more in ([], [paper])
    )
    assert beside == alone


def test_ties_and_constants():
    tied = gap({"system": list("aabb"), "seed": [1, 2, 1, 2], "score": [70, 70, 71, 71]})
    assert (tied.low, tied.p, tied.verdict) == (None, None, "inconclusive")
    varied = [1, 2, 3, 2] * 25
    found = gap({"a": [5] * 100, "b": varied}, unpaired=True)
    assert (found.low, found.high) == approx(stats.t.interval(0.95, 99, -3, stats.sem(varied)))


def test_an_unpaired_macro_average_allows_for_clusters():
    frames = {
        n: pd.DataFrame(
            {"score": x.repeat(3), "doc": np.arange(40).repeat(3), "kind": list("xyz") * 40}
        )
        for n, x in (("a", A), ("b", B))
    }
    found = only(
        howsure.compare(frames, unpaired=True, cluster="doc", by="kind").comparisons,
        slice="macro over kind",
    )
    assert found.se == approx(np.hypot(stats.sem(A), stats.sem(B)))
