import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import howsure
from howsure.stats.winners_curse import lower_critical, room
from tests.kit import codes, note, only


def board(rates, n=200, seed=0):
    rng = np.random.default_rng(seed)
    return {f"s{at}": (rng.random(n) < rate).astype(float) for at, rate in enumerate(rates)}


def wilson(scores):
    return stats.binomtest(int(scores.sum()), len(scores)).proportion_ci(method="wilson")


def ranks(result):
    return {e.system: (e.details["rank_low"], e.details["rank_high"]) for e in result.estimates}


@pytest.mark.parametrize("free", [0.05, 0.5, 2.0])
def test_the_limit_is_a_quantile_of_the_truncated_normal(free):
    z, cap = lower_critical(free, 20, 0.95), stats.norm.isf(0.0025 / 20)
    assert stats.truncnorm.sf(z, z - free, cap) == approx(0.0225 / 0.9975)


def test_it_runs_from_nearly_the_plain_limit_to_bonferronis():
    assert lower_critical(np.inf, 20, 0.95) == approx(2.0, abs=0.01)
    assert lower_critical(0, 20, 0.95) == approx(stats.norm.isf(0.0025 / 20))


def test_a_rival_that_moves_with_the_winner_leaves_more_room():
    assert room(1, [(0.5, 1, np.sqrt(2))]) == approx(0.5)
    assert room(1, [(0.5, 1, np.sqrt(2 * (1 - 0.9)))]) == approx(5)
    assert room(1, [(0, 1, 0)]) == np.inf


def test_only_the_winners_worse_limit_moves():
    scores = board([0.6] * 20)
    result = howsure.compare(scores)
    name = max(scores, key=lambda system: scores[system].sum())
    top, plain = only(result.estimates, system=name), wilson(scores[name])
    assert top.low < plain.low - 0.02
    assert (top.details["plain_low"], top.high) == approx(tuple(plain))
    assert f"{name} is the top of 20 systems" in note(result, "selected-best")
    for e in (e for e in result.estimates if e is not top):
        assert (e.low, e.high) == approx(tuple(wilson(scores[e.system])))
    errors = howsure.compare({s: 1 - own for s, own in scores.items()}, lower_is_better=True)
    assert only(errors.estimates, system=name).high == approx(1 - top.low)
    assert ranks(errors) == ranks(result)


@pytest.mark.parametrize("scores", [board([0.85] + [0.6] * 19), board([0.6] * 2)])
def test_a_clear_winner_and_one_of_few_keep_the_plain_interval(scores):
    result = howsure.compare(scores)
    assert "selected-best" not in codes(result)
    assert all((e.low, e.high) == approx(tuple(wilson(scores[e.system]))) for e in result.estimates)


def test_copies_of_one_system_are_no_choice():
    assert "selected-best" not in codes(
        howsure.compare({**dict.fromkeys("abcde", [1, 0, 1] * 20), "f": [0] * 60})
    )


def test_ranks_with_and_without_a_baseline():
    scores = board([0.9, 0.6, 0.6, 0.2])
    result = howsure.compare(scores)
    assert ranks(result) == {"s0": (1, 1), "s1": (2, 3), "s2": (2, 3), "s3": (4, 4)}
    assert ranks(howsure.compare(scores, baseline="s3")) == ranks(result)
    assert [line.split()[4] for line in str(result).splitlines()[3:7]] == ["1", "2-3", "2-3", "4"]
    assert "| rank |" in result.to_markdown()
    assert result.to_latex().count("2-3") == 2


def test_among_very_many_beside_a_baseline_ranks_come_from_the_intervals():
    result = howsure.compare(board([0.95] + [0.5] * 100 + [0.05]), baseline="s1")
    found = ranks(result)
    assert (found.pop("s0"), found.pop("s101"), set(found.values())) == (
        (1, 1),
        (102, 102),
        {(2, 101)},
    )


@given(st.lists(st.floats(0.05, 0.95), min_size=3, max_size=6), st.integers(0, 1000))
def test_a_range_holds_the_rank_that_was_seen(rates, seed):
    result = howsure.compare(board(rates, 60, seed))
    for e in result.estimates:
        seen = 1 + sum(other.value > e.value for other in result.estimates)
        assert e.details["rank_low"] <= seen <= e.details["rank_high"]
        assert 0 <= e.low <= e.value <= e.high <= 1


def test_ratings_judges_and_audits_allow_for_the_choice_too():
    rng = np.random.default_rng(1)
    pairs = [rng.choice(list("abcdef"), 2, replace=False) for _ in range(600)]
    votes = [{"a": a, "b": b, "winner": rng.choice(["a", "b"])} for a, b in pairs]
    rows = [
        {"item": item, "system": system, "rating": int(rng.integers(1, 11))}
        for item in range(40)
        for system in "abcdef"
    ]
    audit = howsure.audit(board([0.6] * 12))
    for result in (howsure.rank(votes), howsure.judge_rate(rows), audit):
        scores = [e for e in result.estimates if "rank_low" in e.details]
        top = max(scores, key=lambda e: e.value)
        assert top.low < top.details["plain_low"]
        assert "selected-best" in codes(result)
