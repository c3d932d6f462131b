import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import howsure
from howsure import HowsureError
from tests import tiny
from tests.kit import codes, note, only, paired, write


def quiz(n=200, **more):
    frame = pd.DataFrame({"question": range(n), "reference": "yes", **more})
    return write("quiz.csv", frame.to_csv(index=False))


def often(question):
    return "yes" if int(question) % 4 else "no"


def seldom(question):
    return "yes" if int(question) % 2 else "no"


def test_all_items_give_exact_scores_and_gaps():
    result = howsure.compare(paired(60, 2, 1, 37), finite=True)
    (c,) = result.comparisons
    assert [(e.low, e.high) for e in result.estimates] == [(0.62, 0.62), (0.61, 0.61)]
    assert (c.low, c.high, c.p, c.verdict) == (approx(-0.01), approx(-0.01), 0, "worse")
    assert codes(result) == {"finite"}
    assert "b is worse than a by 1.0 points on these 100 items" in str(result)
    tied = howsure.compare(paired(60, 2, 2, 36), finite=True)
    assert tied.comparisons[0].p == 1
    assert "tie exactly" in str(tied)


def test_a_limit_gets_the_finite_population_correction():
    options = {"model": [often, seldom], "metric": "exact_match", "limit": 150}
    usual, finite = howsure.run(quiz(), **options), howsure.run(quiz(), finite=True, **options)
    e = finite.estimates[0]
    plain = stats.binomtest(round(150 * e.value), 150).proportion_ci(method="wilson")
    assert (e.value - e.low, e.high - e.value) == approx(
        ((e.value - plain.low) / 2, (plain.high - e.value) / 2)
    )
    assert finite.comparisons[0].se == approx(usual.comparisons[0].se / 2)
    assert e.covers == "this benchmark's items"
    assert "the 200 items" in note(finite, "finite")
    again = howsure.compare("runs", finite=True)
    assert (again.estimates[0].low, again.comparisons[0].p) == (e.low, finite.comparisons[0].p)


def test_after_a_date_the_items_are_those_from_then_on():
    task = quiz(date=["2020-01-01", "2024-01-01"] * 100)
    options = {"model": often, "metric": "exact_match", "after": "2022-01-01", "finite": True}
    for result in (howsure.run(task, **options), howsure.compare("runs", finite=True)):
        assert (result.estimates[0].low, result.estimates[0].n) == (1, 100)


def test_seeds_still_give_an_interval():
    scores = np.random.default_rng(0).random((4, 300)) < 0.6
    rows = pd.DataFrame(scores).stack().rename_axis(["seed", "item"]).reset_index(name="score")
    (e,) = howsure.compare(rows, finite=True).estimates
    by_t = stats.ttest_1samp(scores.mean(axis=1), 0).confidence_interval()
    assert (e.low, e.high) == approx(tuple(by_t))


def test_a_suites_average_of_exact_scores_is_exact():
    model = {"first": lambda *texts: 1, "second": lambda *texts: len(texts[0]) % 2}
    result = howsure.run("glue", data=tiny.glue("glue"), model=model, finite=True)
    average = only(result.estimates, system="second", metric="average")
    assert average.low == average.value == average.high
    assert "zero-width" not in codes(result)


def test_it_decides_sooner_and_at_the_latest_on_the_last_item():
    scores = paired(200, 10, 40, 150)
    usual, finite = (
        howsure.compare(scores, until_decided=True, finite=is_finite).comparisons[0]
        for is_finite in (False, True)
    )
    assert (finite.verdict, finite.n < usual.n) == ("better", True)
    assert finite.low <= 30 / 400 <= finite.high
    close = howsure.compare(paired(200, 20, 21, 159), until_decided=True, finite=True)
    assert close.comparisons[0].verdict == "better"


def test_over_every_order_of_a_tie_it_errs_no_more_than_allowed():
    verdicts = []
    for wins in combinations(range(10), 5):
        gaps = np.where(np.isin(range(10), wins), 1.0, -1.0)
        both = {"a": np.maximum(0, gaps), "b": np.maximum(0, -gaps)}
        result = howsure.compare(both, until_decided=True, finite=True, level=0.5)
        verdicts.append(result.comparisons[0].verdict)
    assert 0 < sum(verdict != "inconclusive" for verdict in verdicts) <= 0.5 * math.comb(10, 5)


def test_a_run_that_stops_equals_the_replay_of_a_whole_one():
    options = {"model": [seldom, often], "metric": "exact_match"}
    stopped = howsure.run(quiz(), until_decided=True, finite=True, **options).comparisons[0]
    whole = howsure.run(quiz(), **options)
    replayed = howsure.compare(whole, until_decided=True, finite=True).comparisons[0]
    assert (stopped.n, stopped.low, stopped.verdict) == (replayed.n, replayed.low, "better")


@pytest.mark.parametrize(
    "options", [{"unpaired": True}, {"test": "t"}, {"fail_under": "score=0.5"}]
)
def test_refusals(options):
    with pytest.raises(HowsureError, match="--finite"):
        howsure.compare(paired(5, 1, 2, 2), finite=True, **options)


@pytest.mark.parametrize("how", ["blank", "absent", "failed"])
def test_missing_items_may_have_had_any_score(how):
    def flaky(question):
        return "yes" if int(question) % 4 and 1 / (int(question) > 9) else "no"

    scores = pd.DataFrame({"item": range(200), "all": np.arange(200) % 4 > 0}).astype(int)
    lacking = (scores["item"] < 10) & (scores["all"] == 1)
    scores["flaky"] = scores["all"].mask(lacking)
    if how == "failed":
        result = howsure.run(quiz(), model=flaky, metric="exact_match", failed="skip", finite=True)
    else:
        long = scores.melt("item", var_name="system", value_name="score")
        result = howsure.compare(long if how == "blank" else long.dropna(), finite=True)
    e = only(result.estimates, system="flaky")
    assert (e.low, e.high) == approx((143 / 200, 150 / 200))
    assert "7 of 200" in note(result, "missing-items")
    assert all(c.verdict == "inconclusive" for c in result.comparisons)


def test_a_slice_of_a_sample_is_not_narrowed_and_one_of_the_whole_is_exact():
    task = quiz(topic=["a", "b", "b", "a", "a"] * 40)
    options = {"model": often, "metric": "exact_match", "by": "topic"}
    usual, finite, whole = (
        only(howsure.run(task, **options, **more).estimates, slice="topic=b")
        for more in ({"limit": 150}, {"limit": 150, "finite": True}, {"finite": True})
    )
    assert (finite.low, finite.high) == (usual.low, usual.high)
    assert whole.low == whole.high == 0.75


def test_a_slice_may_hold_all_the_missing_items():
    scores = np.where(np.arange(400) < 120, np.nan, np.arange(400) % 10 > 0)
    table = pd.DataFrame({"item": range(400), "topic": ["a", "b"] * 200, "score": scores})
    result = howsure.compare(table, finite=True, by="topic")
    for e in result.estimates:
        known = table["score"][(table["topic"] == str(e.slice)[-1]) | ("=" not in str(e.slice))]
        assert e.low <= known.fillna(0).mean() + 1e-12
        assert e.high >= known.fillna(1).mean() - 1e-12


@pytest.mark.parametrize("log", ["inspect-logs/arc_sonnet.json", "lm-eval-logs/gsm8k-gemma3"])
def test_a_log_of_the_first_items_says_how_many_it_lacks(data, log):
    assert "nothing is claimed of the rest" in note(
        howsure.compare(data / log, finite=True), "partial-log"
    )
