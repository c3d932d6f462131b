from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from howsure.selection.elimination import eliminate
from howsure.selection.rounds import round_end

STAKES = (0.8, 0.4, 0.2, 0.1, 0.05, 0.025)


def wealth(gaps, size, against):
    """Of the bet that the mean of all `size` gaps is over `against`, one item at a time."""
    if sum(gaps) - (size - len(gaps)) > size * against + 1e-9:
        return np.inf
    total = 0
    for stake in STAKES:
        money = 1
        for turn, gap in enumerate(gaps):
            rest = np.clip((size * against - sum(gaps[:turn])) / (size - turn), -1 + 1e-9, 1 - 1e-9)
            money *= 1 + stake * (gap - rest) / (1 + rest)
        total += money / len(STAKES)
    return total


def plainly(scores, size, alpha, margin):
    systems, n = scores.shape
    alive, seen, near, needed = list(range(systems)), [0] * systems, set(), (systems - 1) / alpha
    for turn in range(1, n + 1):
        for system in alive:
            seen[system] = turn
        totals = {system: scores[system, :turn].sum() for system in alive}
        near |= {
            (a, b)
            for a, b in permutations(alive, 2)
            if margin and wealth((scores[a] - scores[b])[:turn], size, -margin) >= needed
        }
        evidence = {
            system: sum(
                wealth((scores[rival] - scores[system])[: seen[rival]], size, 0)
                for rival in range(systems)
                if rival != system
            )
            for system in alive
        }
        alive = [s for s in alive if evidence[s] < needed or totals[s] == max(totals.values())]
        if len(alive) == 1:
            break
        within = [a for a in alive if all((a, b) in near for b in alive if b != a)]
        if (leaders := [a for a in within if totals[a] == max(totals.values())]) and turn < size:
            return leaders[:1], seen
    return alive, seen


@given(
    st.integers(0, 10**6),
    st.lists(st.sampled_from([0.1, 0.5, 0.6, 0.9]), min_size=2, max_size=4),
    st.sampled_from([0, 0.25]),
    st.sampled_from([24, 60]),
)
def test_it_equals_a_loop_over_single_items(seed, rates, margin, size):
    scores = np.random.default_rng(seed).binomial(2, np.array(rates)[:, None], (len(rates), 24)) / 2
    race = eliminate(scores, size, 0.2, margin)
    assert (race.kept, race.seen.tolist()) == plainly(scores, size, 0.2, margin)


def test_over_every_order_a_best_system_is_dropped_at_most_as_often_as_allowed():
    scores = np.array([[1, 1, 1, 0, 0, 0, 0.1], [0, 0, 0, 1, 1, 1, 0], [0, 1, 0, 1, 0, 1, 0]])
    orders = list(permutations(range(7)))[::7]
    dropped = np.mean([0 not in eliminate(scores[:, order], 7, 0.45).kept for order in orders])
    assert 0 < dropped <= 0.45


def test_it_ends_where_a_system_that_is_still_in_has_no_more_scores():
    scores = np.array([[1, 0, 1, np.nan], [0, 1, 1, 1]])
    race = eliminate(scores, 4, 0.05)
    assert (race.outcome, race.seen.tolist()) == ("undecided", [3, 3])


@pytest.mark.parametrize("items", [1, 64, 65, 872, 2048, 2561, 14_042, 10**6])
def test_a_model_that_takes_turns_is_loaded_at_most_six_times(items):
    ends = [0]
    while ends[-1] < items:
        ends.append(round_end(ends[-1], items, reloads=True))
    assert ends[-1] == items
    assert len(ends) - 1 <= 6
