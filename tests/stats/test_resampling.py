import tracemalloc

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import howsure
from howsure.metrics.mean import Mean
from howsure.stats.resampling import Design, bootstrap, collapse
from tests.kit import codes

RNG = np.random.default_rng(0)
SKEWED = RNG.lognormal(size=60) + 1


@pytest.mark.parametrize(("ours", "theirs"), [("bootstrap", "percentile"), ("bca", "BCa")])
def test_bootstraps_agree_with_scipy(ours, theirs):
    expected = stats.bootstrap(
        [SKEWED], np.mean, method=theirs, n_resamples=40_000, rng=1
    ).confidence_interval
    for result in (
        howsure.compare(SKEWED, method=ours, resamples=40_000),
        howsure.bootstrap(np.mean, SKEWED, method=ours, resamples=20_000),
    ):
        assert (result.estimates[0].low, result.estimates[0].high) == approx(expected, abs=0.015)


def test_the_normal_interval_is_the_mean_and_196_errors():
    (found,) = howsure.compare(SKEWED, method="normal").estimates
    assert (found.low, found.high) == approx(
        stats.norm.interval(0.95, SKEWED.mean(), stats.sem(SKEWED))
    )


def test_collapsed_rows_draw_like_a_binomial():
    rows = (np.arange(5000) < 1000).astype(float)[:, None]
    draws = bootstrap(Mean(name="m").statistic(rows), Design(), 20_000, np.random.default_rng(0))
    assert (draws.mean(), draws.std()) == approx((0.2, (0.2 * 0.8 / 5000) ** 0.5), rel=0.02)


def test_collapse_counts_distinct_rows():
    rows = RNG.integers(3, size=(500, 3)).astype(float)
    distinct, counts = collapse(rows)
    plain, plain_counts = np.unique(rows, axis=0, return_counts=True)
    assert dict(zip(map(tuple, distinct), counts, strict=True)) == dict(
        zip(map(tuple, plain), plain_counts, strict=True)
    )


@pytest.mark.parametrize("method", ["bootstrap", "bca", "normal"])
def test_copies_within_a_cluster_are_no_more_evidence(method):
    alone = howsure.compare(SKEWED, method=method).estimates[0]
    frame = pd.DataFrame({"score": SKEWED.repeat(5), "doc": np.arange(60).repeat(5)})
    for result in (
        howsure.compare(frame, cluster="doc", method=method),
        howsure.bootstrap(
            lambda f: f["score"].mean(), frame, cluster="doc", method=method, resamples=1000
        ),
    ):
        assert result.estimates[0].se == approx(alone.se, rel=0.08)
        assert result.estimates[0].clusters == 60


def test_strata_keep_their_sizes():
    noise, group = RNG.normal(size=400), np.arange(400) % 2
    expected = approx(noise.std() / 20, rel=0.06)
    table = {"item": range(400), "score": 100 * group + noise, "kind": group}
    assert howsure.compare(table, strata="kind", method="bootstrap").estimates[0].se == expected
    assert (
        howsure.bootstrap(np.mean, table["score"], strata=group, resamples=2000).estimates[0].se
        == expected
    )


def test_a_function_gets_its_data_together_and_in_their_own_types():
    def agreement(left, right):
        assert isinstance(left, list)
        assert isinstance(right, np.ndarray)
        return np.mean([a == str(b) for a, b in zip(left, right, strict=True)])

    result = howsure.bootstrap(agreement, list("0123456789"), np.arange(10), resamples=200)
    assert (result.estimates[0].metric, result.estimates[0].low) == ("agreement", 1)
    assert codes(result) == {"small-sample", "zero-width"}


def test_bootstrap_refuses_what_it_cannot_use():
    with pytest.raises(howsure.HowsureError, match="lengths are 3, 2"):
        howsure.bootstrap(max, [1, 2, 3], [1, 2])
    with pytest.raises(howsure.HowsureError, match="one number"):
        howsure.bootstrap(sorted, [1, 2, 3])


def test_memory_does_not_grow_with_resamples():
    statistic = Mean(name="m").statistic(RNG.random((2000, 1)))
    peaks = []
    for resamples in (200, 4000):
        tracemalloc.start()
        bootstrap(statistic, Design(), resamples, np.random.default_rng(0))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]
