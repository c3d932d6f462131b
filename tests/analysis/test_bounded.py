"""Bounded means: the range that is padded, and that neither unit nor route decides a verdict."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import howsure
from tests.kit import codes, only, paired


def similarities(n=100, gap=0.01):
    rng = np.random.default_rng(0)
    old, new = rng.normal(0.88, 0.018, n) + rng.normal([[0], [gap]], 0.018, (2, n))
    return {"old": old, "new": new}


def beta_limits(values, low, high):
    """The formula of docs/statistics.md, written out."""
    unit, limits = (values - low) / (high - low), []
    n, m, v = len(unit), unit.mean(), unit.var()
    for b, tail in ((0, 0.025), (1, 0.975)):
        mu = (n * m + b / 2) / (n + 0.5)
        k = mu * (1 - mu) / (((n * (v + m * m) + b / 2) / (n + 0.5) - mu * mu) / (n + 1.5)) - 1
        limits.append(low + (high - low) * stats.beta.ppf(tail, mu * k, (1 - mu) * k))
    return approx(limits)


def limits(figure):
    return [figure.low, figure.high]


def test_the_range_comes_from_the_data():
    scores = similarities()
    result, gaps = howsure.compare(scores), scores["new"] - scores["old"]
    assert limits(result.comparisons[0]) == beta_limits(gaps, -abs(gaps).max(), abs(gaps).max())
    mean = scores["old"].mean()
    reach = 1.3 * abs(scores["old"] - mean).max()
    assert limits(result.estimates[0]) == beta_limits(scores["old"], mean - reach, mean + reach)
    assert result.comparisons[0].verdict == "better"


def test_padded_takes_the_whole_range():
    scores = similarities()
    result = howsure.compare(scores, method="padded")
    assert limits(result.comparisons[0]) == beta_limits(scores["new"] - scores["old"], -1, 1)
    assert limits(result.estimates[0]) == beta_limits(scores["old"], 0, 1)
    assert (result.comparisons[0].verdict, codes(result)) == ("inconclusive", set())


@pytest.mark.parametrize("values", [[7, 8, 9, 10, 8, 7] * 5, [5.0, 5.5, 5.2, 5.9, 5.4]])
def test_scores_near_a_bound_or_very_few_keep_the_whole_range(values):
    (found,) = howsure.compare(values, bounds=(1, 10)).estimates
    assert limits(found) == beta_limits(np.array(values), 1, 10)


def test_no_differences_keep_the_whole_range():
    old = similarities(40)["old"]
    (found,) = howsure.compare({"old": old, "new": old}).comparisons
    assert limits(found) == beta_limits(np.zeros(40), -1, 1)


def test_the_note_gives_the_share_of_failures_that_would_overturn_a_verdict():
    scores = similarities()
    result = howsure.compare(scores)
    gap = (scores["new"] - scores["old"]).mean()
    (note,) = result.notes
    assert note.code == "rare-failures"
    share = gap / scores["new"].mean()  # of items at 0, which leave new's mean at old's
    assert f"new got the worst possible score on {100 * share:.2g}% of items" in note.message
    assert "--method padded" in note.message


def test_the_note_is_of_the_system_that_would_have_to_fail():
    scores = similarities()
    (note,) = howsure.compare(scores, lower_is_better=True).notes
    share = (scores["new"] - scores["old"]).mean() / (1 - scores["old"].mean())
    assert f"old got the worst possible score on {100 * share:.2g}% of items" in note.message


@pytest.mark.parametrize("unpaired", [False, True])
@pytest.mark.parametrize(
    ("scores", "bounds"),
    [({"a": [120], "b": [121]}, None), ({"a": [7, 3], "b": [6, 3]}, (1, 10))],
)
def test_an_item_or_two_prove_nothing(scores, bounds, unpaired):
    options = {"margin": 1.1, "fail_on": "unproven", "bounds": bounds, "unpaired": unpaired}
    result = howsure.compare(scores, **options)
    assert (result.comparisons[0].verdict, result.gate.passed) == ("inconclusive", False)


def test_four_wins_of_four_may_be_luck():
    scores = {"a": [3, 5, 6, 8], "b": [4, 6, 7, 9]}
    assert howsure.compare(scores, bounds=(1, 10)).comparisons[0].p > 2 * 0.5**4


def test_unpaired_scores_near_a_bound_are_told_apart():
    a, b = np.random.default_rng(0).normal([[0.95], [0.965]], 0.02, (2, 100)).clip(0, 1)
    (found,) = howsure.compare({"a": a, "b": b}, unpaired=True).comparisons
    welch = stats.ttest_ind(b, a, equal_var=False).confidence_interval()
    assert 1 < (found.high - found.low) / (welch.high - welch.low) < 1.15


def test_no_note_where_the_whole_range_agrees():
    assert codes(howsure.compare(similarities(3000, 0.008))) == set()
    assert codes(howsure.compare(similarities(100, 0))) == set()


def test_the_note_for_a_gate():
    result = howsure.compare(similarities(60, 0.012), fail_on="unproven", margin=0.005)
    assert result.gate.passed
    assert (
        "the gate" in " ".join(n.message for n in result.notes if n.code == "rare-failures").lower()
    )
    padded = howsure.compare(
        similarities(60, 0.012), fail_on="unproven", margin=0.005, method="padded"
    )
    assert not padded.gate.passed


@pytest.mark.parametrize("unit", [1, 1000])
def test_latencies_are_better_in_any_unit(unit):
    rng = np.random.default_rng(0)
    old = rng.uniform(0.1, 0.2, 100)
    new = old - rng.uniform(0.002, 0.01, 100)
    table = {"item": range(100), "old_latency": unit * old, "new_latency": unit * new}
    assert howsure.compare(table).comparisons[0].verdict == "better"


def test_zeros_and_ones_get_one_test_by_every_route():
    scores = paired(30, 2, 9, 9)
    wanted = stats.binomtest(2, 11).pvalue

    def own(prediction, reference):
        return float(prediction == reference)

    texts = {name: list(map(str, marks)) for name, marks in scores.items()}
    routes = [
        howsure.compare(scores),
        howsure.compare({name: [float(mark) for mark in marks] for name, marks in scores.items()}),
        howsure.compare({name: [100 * mark for mark in marks] for name, marks in scores.items()}),
        howsure.score(texts, references=["1"] * 50, metric=own),
        howsure.score(texts, references=["1"] * 50, metric=howsure.metric(own, bounds=(0, 1))),
        howsure.score(texts, references=["1"] * 50, metric="exact_match"),
    ]
    assert [result.comparisons[0].p for result in routes] == approx([wanted] * len(routes))


@st.composite
def experiments(draw):
    """Two systems' scores in [0, 1], of several kinds, and a way to compare them."""
    rng, n = np.random.default_rng(draw(st.integers(0, 999))), draw(st.sampled_from([6, 24, 90]))
    spread, gap = draw(st.sampled_from([0.02, 0.3])), draw(st.sampled_from([-1, 0, 0.3, 1]))
    scores = 0.6 + spread * (rng.normal(size=n) + rng.normal([[0], [gap]], 0.7, (2, n)))
    if steps := draw(st.sampled_from([0, 1, 4])):
        scores = (scores * steps).round() / steps
    how = [{}, {"by": "part"}, {"cluster": "doc"}, {"unpaired": True}, {"until_decided": True}]
    options = {
        **draw(st.sampled_from([*how, {"method": "padded"}])),
        "fail_on": draw(st.sampled_from(["worse", "unproven"])),
    }
    return scores.clip(0, 1), spread * draw(st.sampled_from([0.11, 0.73])), options


@given(experiments(), st.sampled_from([1e-6, 0.01, 0.3, 7, 100, 1e9]))
def test_no_unit_changes_a_verdict_or_a_gate(experiment, factor):
    scores, margin, options = experiment
    system, item = np.indices(scores.shape).reshape(2, -1)
    table = {"system": system, "item": item, "part": item % 2, "doc": item // 2}

    def outcome(unit):
        result = howsure.compare(
            {**table, "score": unit * scores.ravel()},
            bounds=(0, unit),
            margin=unit * margin,
            **options,
        )
        return [c.verdict for c in result.comparisons], result.gate.passed

    assert outcome(factor) == outcome(1)


def test_stopping_early_sees_a_small_gap():
    scores = similarities(2000)
    ours, padded = (
        only(howsure.compare(scores, until_decided=True, method=method).comparisons)
        for method in (None, "padded")
    )
    assert (ours.verdict, padded.verdict) == ("better", "better")
    assert 50 <= ours.n < padded.n / 3
