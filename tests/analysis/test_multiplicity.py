"""Averages, gates and `equivalent` among many comparisons."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from statsmodels.stats.multitest import multipletests

import howsure
from tests.kit import only


def sliced(gaps, size=50):
    """Unbounded scores whose slices differ by just these gaps, each with a standard error of 1."""
    rng, table = np.random.default_rng(0), {"part": [], "a": [], "b": []}
    for at, gap in enumerate(gaps):
        a, noise = rng.normal(100, 10, size), stats.zscore(rng.normal(size=size), ddof=1)
        table["part"] += [f"p{at:02}"] * size
        table["a"] += list(a)
        table["b"] += list(a + gap + noise * size**0.5)
    return {"item": range(len(gaps) * size), **table}


def test_an_average_has_a_family_of_its_own():
    found = howsure.compare(sliced([0.6] * 20), by="part").comparisons
    macro, slices = only(found, slice="macro over part"), [c for c in found if "=" in str(c.slice)]
    assert (macro.p_adjusted, macro.verdict) == (approx(macro.p), "better")
    assert macro.p == approx(2 * stats.t.sf(0.6 * 20**0.5, 20 * 49))
    assert [c.p_adjusted for c in slices] == approx(
        multipletests([c.p for c in slices], method="holm")[1]
    )


def test_an_average_of_small_slices_is_padded_once():
    marks = (np.random.default_rng(0).random((2, 57, 10)) < 0.6) * 1
    table = {"subject": np.arange(57).repeat(10), "a": marks[0].ravel(), "b": marks[1].ravel()}
    result = howsure.compare({"item": range(570), **table}, by="subject", system=["a", "b"])
    found = only(result.comparisons, slice="macro over subject")
    error = np.sqrt(((marks[1] - marks[0]).var(axis=1, ddof=1) / 10).sum()) / 57
    assert 1 <= (found.high - found.low) / (2 * 1.96 * error) < 1.05


@pytest.mark.parametrize(
    ("loss", "correction", "passes"),
    [(2.5, "holm", True), (2.5, "none", False), (4, "holm", False)],
)
def test_one_slice_of_many_fails_a_gate_only_if_it_survives_the_correction(
    loss, correction, passes
):
    table = sliced([-loss] + [0] * 19)
    for margin in (None, 0.1):
        options = {"fail_on": "worse", "margin": margin, "correction": correction}
        assert howsure.compare(table, by="part", **options).gate.passed == passes


def test_equivalent_allows_for_its_number():
    table = sliced([0] + [2.4] * 19)
    for correction, verdict in (("none", "equivalent"), ("holm", "inconclusive")):
        result = howsure.compare(table, by="part", margin=2.5, correction=correction)
        found = only(result.comparisons, slice="part=p00")
        assert (found.high < 2.5, found.verdict) == (True, verdict)


def test_the_text_says_when_an_interval_is_not_adjusted():
    def text(gap):
        result = howsure.compare(sliced([gap] + [0] * 4), by="part")
        return " ".join(result.to_text(verbose=True).split())

    assert "not adjusted for the number of comparisons" in text(2.2)
    assert "not adjusted" not in text(1.5) + text(5)


def test_slices_that_are_safely_within_a_margin_do_not_ease_the_correction():
    table = sliced([-3.0] + [0] * 19)
    table["b"][50:] = np.add(table["a"][50:], np.tile([1e-3, -1e-3], 475))
    for margin in (None, 0.01):
        result = howsure.compare(table, by="part", fail_on="worse", margin=margin)
        assert not [failure for failure in result.gate.failures if "part=" in failure]


@pytest.mark.parametrize("bounds", [None, (0, 200)])
def test_an_average_of_lone_items_is_no_surer_than_their_mean(bounds):
    table = {
        "item": range(6),
        "part": list("uvwxyz"),
        "a": [100, 110, 90, 105, 95, 120],
        "b": [103, 112, 94, 103, 100, 121],
    }
    found = howsure.compare(table, by="part", bounds=bounds).comparisons
    assert only(found, slice="macro over part").verdict == only(found).verdict == "inconclusive"
