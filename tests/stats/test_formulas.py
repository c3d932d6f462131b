"""Each routine against a reference tool, a published figure or a plain calculation."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import optimize, stats
from statsmodels.stats import contingency_tables, multitest, proportion

from howsure.power_analysis import noise
from howsure.stats import (
    combining,
    corrections,
    distributions,
    means,
    proportions,
    rank_tests,
    sequential,
)
from howsure.stats.inference import student


@given(st.integers(1, 500), st.floats(0, 1), st.sampled_from([0.8, 0.95, 0.999]))
def test_wilson_is_statsmodels(n, share, level):
    right = round(n * share)
    found = proportions.wilson(right / n, n, level)
    assert (found.low, found.high) == approx(
        proportion.proportion_confint(right, n, 1 - level, "wilson"), abs=1e-9
    )


@given(st.integers(0, 80), st.integers(1, 80))
def test_mcnemar_is_statsmodels(wins, losses):
    table = [[0, wins], [losses, 0]]
    assert proportions.mcnemar(wins, losses) == approx(contingency_tables.mcnemar(table).pvalue)
    plain = contingency_tables.mcnemar(table, exact=False, correction=False).pvalue
    assert proportions.mcnemar_chi2(wins, losses) == approx(plain)


@pytest.mark.parametrize(
    ("wins", "losses", "n"), [(40, 20, 160), (9, 1, 100), (12, 10, 277), (30, 2, 32)]
)
def test_tango_limits_are_where_the_score_test_turns(wins, losses, n):
    def score(delta):
        def unlikeliness(q):
            cells = np.maximum([q + delta, q, 1 - 2 * q - delta], 1e-300)
            return -np.log(cells) @ [wins, losses, n - wins - losses]

        limits = (max(0, -delta), (1 - delta) / 2)
        q = optimize.minimize_scalar(unlikeliness, bounds=limits, options={"xatol": 1e-12}).x
        return (wins - losses - n * delta) / math.sqrt(n * (2 * q + delta * (1 - delta)))

    found = proportions.paired_rates(wins, losses, n, 0.95)
    assert (score(found.low), score(found.high)) == approx((1.959964, -1.959964), abs=1e-4)


@given(
    st.integers(0, 40),
    st.integers(0, 40),
    st.integers(1, 200),
    st.sampled_from([0.9, 0.95, 0.9999]),
)
def test_a_paired_interval_never_contradicts_its_p(wins, losses, agreed, level):
    found = proportions.paired_rates(wins, losses, wins + losses + agreed, level)
    assert (found.p < round(1 - level, 9)) == (not found.low <= 0 <= found.high)
    assert found.low <= found.value <= found.high


def test_unpaired_rates_match_newcombes_examples():
    # Newcombe (1998), "Interval estimation for the difference between independent proportions",
    # table II, Mee's method.
    for counts, limits in [
        ((56, 70, 48, 80), (0.0533, 0.3377)),
        ((9, 10, 3, 10), (0.1821, 0.8370)),
    ]:
        found = proportions.unpaired_rates(
            counts[0] / counts[1], counts[1], counts[2] / counts[3], counts[3], 0.95
        )
        assert (found.low, found.high) == approx(limits, abs=1e-4)
        assert found.p == approx(proportion.proportions_ztest(counts[::2], counts[1::2])[1])


def test_thirty_perfect_scores():
    found = means.padded_beta(means.Moments.of(np.ones(30)), (0, 1), 0.95)
    assert (found.low, found.high) == approx((0.919, 1), abs=5e-4)


def test_padded_beta_follows_its_definition():
    values = np.random.default_rng(0).beta(4, 0.5, 25)
    n, m, v, limits = 25, values.mean(), values.var(), []
    for b, tail in ((0, 0.025), (1, 0.975)):
        mu = (n * m + b / 2) / (n + 0.5)
        variance = ((n * (v + m * m) + b / 2) / (n + 0.5) - mu * mu) / (n + 1.5)
        k = mu * (1 - mu) / variance - 1
        limits.append(1 + 9 * stats.beta.ppf(tail, mu * k, (1 - mu) * k))
    found = means.padded_beta(means.Moments.of(1 + 9 * values), (1, 10), 0.95)
    assert [found.low, found.high] == approx(limits)


@given(st.floats(1, 1e6), st.floats(1e-7, 1 - 1e-7))
def test_t_quantile_is_scipys(df, probability):
    assert distributions.quantile(probability, df) == approx(
        stats.t.ppf(probability, df), rel=1e-8, abs=1e-8
    )


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_corrections_are_statsmodels(monkeypatch, p):
    # statsmodels collects garbage on each call, which takes a second once torch is loaded.
    monkeypatch.setattr("gc.collect", lambda: 0)
    for ours, theirs in (("holm", "holm"), ("bh", "fdr_bh")):
        assert corrections.adjust(np.array(p), ours) == approx(
            multitest.multipletests(p, method=theirs)[1]
        )


@pytest.mark.parametrize("n", [9, 400])
def test_wilcoxon_is_scipys_with_ties(n):
    a, b = np.random.default_rng(n).integers(0, 6, (2, n)).astype(float)
    method = stats.PermutationMethod() if n < 20 else "asymptotic"
    assert rank_tests.wilcoxon(a, b) == approx(stats.wilcoxon(a, b, method=method).pvalue)


def test_wealth_is_the_mean_of_the_bets():
    values = np.random.default_rng(1).uniform(-0.5, 1, 40)
    for side, against in ((1, 0.0), (1, -0.2), (-1, 0.3)):
        stakes = (0.8, 0.4, 0.2, 0.1, 0.05, 0.025)
        plain = np.mean(
            [
                math.prod(1 + s * side * (d - against) / (1 + side * against) for d in values)
                for s in stakes
            ]
        )
        assert sequential.log_wealth(values, against, side)[-1] == approx(math.log(plain))


def test_mcnemar_power_is_a_sum_over_outcomes():
    n, wins, losses = 40, 0.25, 0.05
    plain = sum(
        stats.multinomial.pmf([b, c, n - b - c], n, [wins, losses, 1 - wins - losses])
        for b in range(1, n + 1)
        for c in range(min(b, n - b + 1))
        if 2 * stats.binom.cdf(c, b + c, 0.5) < 0.05
    )
    assert noise.mcnemar_power(n, wins - losses, wins + losses, 0.05) == approx(plain)


def test_share_retained_is_fiellers_interval():
    base, gap, rho = (
        student(0.8, 0.02, math.inf, 0.95, ""),
        student(-0.05, 0.01, math.inf, 0.95, ""),
        -0.3,
    )
    value, *limits = combining.share_retained(base, gap, rho)
    assert value == approx(0.75 / 0.8)
    for r in np.array(limits) - 1:
        se = math.sqrt(0.01**2 - 2 * r * rho * 0.01 * 0.02 + r * r * 0.02**2)
        assert abs(-0.05 - r * 0.8) / se == approx(1.959964)
    assert combining.share_retained(student(0.02, 0.02, math.inf, 0.95, ""), gap, 0) is None
