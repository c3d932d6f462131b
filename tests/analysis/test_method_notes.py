"""What is said of missing items, of skew, and of the items that a verdict would take."""

import math

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import howsure
from tests.kit import codes, only, paired


def with_losses(counts, lost, *, of="b", as_rows=False):
    """System `of` has no score for the last items on which it alone failed."""
    scores = paired(*counts)
    rival = scores["a" if of == "b" else "b"]
    failed = [at for at, own in enumerate(scores[of]) if own < rival[at]][:lost]
    return [
        {"system": name, "item": at, "score": None if name == of and at in failed else mark}
        for name, marks in scores.items()
        for at, mark in enumerate(marks)
        if not (as_rows and name == of and at in failed)
    ]


def said(result, code):
    return " ".join(note.message for note in result.notes if note.code == code)


@pytest.mark.parametrize("as_rows", [False, True])
@pytest.mark.parametrize(("of", "verdict"), [("b", "better"), ("a", "worse")])
def test_a_win_that_missing_items_made(of, verdict, as_rows):
    result = howsure.compare(with_losses((100, 40, 40, 20), 25, of=of, as_rows=as_rows))
    (found,) = result.comparisons
    assert (found.verdict, found.details["survives_missing"]) == (verdict, False)
    assert f"{of} lacks 25 items" in said(result, "missing-items")
    assert "does not survive" in said(result, "missing-items")
    assert "Missing items may have made this result" in " ".join(str(result).split())


def test_a_win_that_survives_them():
    result = howsure.compare(with_losses((100, 10, 60, 20), 3))
    assert result.to_dict()["comparisons"][0]["survives_missing"] is True
    assert "verdict survives" in said(result, "missing-items")


def test_missing_items_that_could_not_have_helped():
    assert "missing-items" not in codes(howsure.compare(with_losses((100, 60, 10, 20), 3)))


def test_a_gate_that_missing_items_passed():
    result = howsure.compare(with_losses((100, 45, 15, 20), 30), fail_on="worse")
    assert (result.gate.passed, "gate would fail" in said(result, "missing-items")) == (True, True)


def test_an_unpaired_gate_that_missing_items_passed():
    scores = with_losses((240, 60, 0, 100), 60)
    result = howsure.compare(scores, unpaired=True, fail_on="unproven", margin=0.12)
    assert (result.gate.passed, "gate would fail" in said(result, "missing-items")) == (True, True)


def test_an_average_that_missing_items_made():
    small = [{**row, "part": "small"} for row in with_losses((20, 30, 30, 20), 25)]
    large = [
        {**row, "part": "large", "item": 100 + row["item"]}
        for row in with_losses((300, 150, 150, 300), 0)
    ]
    result = howsure.compare(small + large, by="part")
    found = only(result.comparisons, slice="macro over part")
    assert only(result.comparisons).verdict == "inconclusive"
    assert (found.verdict, found.details["survives_missing"]) == ("better", False)
    assert "macro over part" in said(result, "missing-items")


def test_the_worst_of_a_lower_is_better_score_is_its_highest():
    old = np.random.default_rng(0).uniform(100, 200, 60)
    new = np.where(np.arange(60) < 10, np.nan, old - 3 + np.sin(np.arange(60)))
    (found,) = howsure.compare({"item": range(60), "old_ms": old, "new_ms": new}).comparisons
    assert (found.verdict, found.details["survives_missing"]) == ("better", False)


@pytest.mark.parametrize(("n", "noted"), [(200, True), (1000, True), (20_000, False)])
def test_skew_is_noted_while_the_items_are_few_for_it(n, noted):
    tokens = np.where(np.arange(n) % 100 == 0, 8192, 200 + np.arange(n) % 200)
    assert stats.skew(tokens) > 9
    assert ("skewed-scores" in codes(howsure.compare(tokens))) == noted
    assert "skewed-scores" not in codes(howsure.compare(tokens, bounds=(0, 8192)))


def _gap_of(mean, n=100):
    rng = np.random.default_rng(0)
    old, noise = rng.normal(50, 5, n), stats.zscore(rng.normal(size=n), ddof=1)
    return {"a": old, "b": old + mean + noise}


def test_the_items_needed_are_a_range():
    result = howsure.compare(_gap_of(0.1))
    (found,) = result.comparisons
    z = stats.norm.ppf(0.975) + stats.norm.ppf(0.8)
    assert found.items_needed == approx((z / 0.1) ** 2, rel=0.03)
    assert (found.items_needed_low, found.items_needed_high) == (101, None)
    assert "from a few more items to any number" in " ".join(str(result).split())


def test_the_items_needed_for_a_margin_do_not_hang_on_the_gap_seen():
    z = stats.norm.ppf(0.975) + stats.norm.ppf(0.9)
    for gap in (0.001, 0.15):
        result = howsure.compare(_gap_of(gap), margin=0.1)
        assert result.comparisons[0].items_for_margin == approx(math.ceil((z / 0.1) ** 2), rel=0.03)
        assert "as large as the margin" in " ".join(str(result).split())


def test_the_items_needed_allow_for_padding_that_fades():
    def scores(n):
        table = _gap_of(0.3, n)
        return {name: own / 100 for name, own in table.items()}

    needed = howsure.compare(scores(100), method="padded").comparisons[0].items_needed
    planned = howsure.power(scores(100), effect=0.003, method="padded").extra["power"]["n"]
    assert planned < needed < 1.5 * planned
