"""Several training runs of a system."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import howsure
from howsure import HowsureError
from tests.kit import codes


def runs(counts, spread=0.3, n=30):
    rng = np.random.default_rng(3)
    items = 5 + rng.normal(size=n)
    return [items + rng.normal(0, spread, (k, 1)) + rng.normal(0, 0.5, (k, n)) for k in counts]


def table(sides):
    return pd.DataFrame(
        {"model": name, "seed": seed, "id": item, "score": score}
        for name, side in zip("ab", sides, strict=True)
        for (seed, item), score in np.ndenumerate(side)
    )


def variances(side):
    """Of the seeds' means, and the part of it that is luck on items: a two-way ANOVA's."""
    k, n = side.shape
    residuals = side - side.mean(axis=0) - side.mean(axis=1, keepdims=True) + side.mean()
    return side.mean(axis=1).var(ddof=1), (residuals**2).sum() / ((k - 1) * (n - 1)) / n


def items_reach(a, b):
    gaps = b.mean(axis=0) - a.mean(axis=0)
    return stats.t.ppf(0.975, len(gaps) - 1) * stats.sem(gaps)


def test_seeds_and_items_both_count_and_their_noise_once():
    a, b = runs((4, 4))
    result = howsure.compare(table((a, b)))
    total, noise = np.transpose([variances(a), variances(b)])
    df = total.sum() ** 2 / (total**2 / 3).sum()
    seeds = stats.t.ppf(0.975, df) * np.sqrt((total - noise).clip(0).sum() / 4)
    (found,) = result.comparisons
    assert found.high - found.value == approx(np.hypot(items_reach(a, b), seeds))
    assert (found.covers, found.p < 0.05) == ("items and seeds", not found.low <= 0 <= found.high)
    assert (result.estimates[0].sd, result.estimates[0].repeats) == (approx(total[0] ** 0.5), 4)
    with pytest.raises(HowsureError, match="no account of seeds"):
        howsure.compare(table((a, b)), test="permutation")


def test_one_run_borrows_the_variance_of_several():
    a, b = runs((1, 3), spread=0.6)
    result, (total, noise) = howsure.compare(table((a, b))), variances(b)
    t2, t3 = stats.t.ppf(0.975, [2, 3])
    seeds = np.sqrt((1 + 1 / 3) * (total * t2**2 - noise * t3**2))
    (found,) = result.comparisons
    assert found.high - found.value == approx(np.hypot(items_reach(a, b), seeds))
    assert "single-seed" in codes(result)


def test_the_share_retained_of_one_run_allows_for_its_seed_too():
    rng = np.random.default_rng(0)
    a, b = (rng.random((len(p), 20_000)) < np.c_[p] for p in ([0.4], [0.76, 0.8, 0.84]))
    (found,) = howsure.compare(table((a * 1.0, b * 1.0))).comparisons
    # Fieller's limits are the ratios r at which b − ra is t standard errors from 0.
    variance = b.mean(axis=1).var(ddof=1)
    for r in (found.retained_low, found.retained_high):
        errors = abs(b.mean() - r * a.mean()) / np.sqrt(variance / 3 + r**2 * variance)
        assert errors == approx(stats.t.ppf(0.975, 2), rel=0.02)


def test_many_items_do_not_hide_that_seeds_are_few():
    sides = runs((2, 2), n=3000)
    found, means = howsure.compare(table(sides)).estimates[0], sides[0].mean(axis=1)
    assert found.high - found.value == approx(stats.t.ppf(0.975, 1) * stats.sem(means), rel=0.01)
