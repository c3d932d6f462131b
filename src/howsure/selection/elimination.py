"""Successive elimination: systems take the same items in random order until the best is left.

For each ordered pair there is a bet that the first system beats the second on the whole benchmark.
A system is dropped once the mean wealth of its rivals' bets against it reaches 1/α. For the best
system that mean is a supermartingale, so it is dropped with probability at most α. A rival that has
left keeps the wealth that it had.

With a margin there are also bets that a system is less than the margin behind each other one. The
leader is chosen once each of its own has a wealth of (systems − 1)/α. That needs no more α. In the
mean for the best system, give each rival that is over the margin behind its bet with the margin,
which is never worth less: that is a supermartingale too, and either error brings it to 1/α.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from howsure.core.arrays import Bools, Floats, Ints
from howsure.stats import sequential

Outcome = Literal["best", "within margin", "tied", "undecided"]
_FEWEST_AT_ONCE, _MOST_CELLS = 4, 1 << 17
_LARGEST_LOG = 600.0


@dataclass(frozen=True)
class Race:
    outcome: Outcome
    kept: list[int]
    """The best, the one within the margin, or those that are not told apart."""
    seen: Ints
    """How many items each system had taken when it left, or when the race ended."""


class _Bets:
    """That each system's mean less each other's is over `against`."""

    def __init__(self, systems: int, against: float) -> None:
        self.against = against
        self.logs = sequential.log_gains(np.zeros((systems, systems)), 0.0)

    def paths(self, scores: Floats, totals: Floats, start: int, size: int) -> Floats:
        """Stakes × systems × rivals × items: the log wealth after each of some further items."""
        turns = np.arange(start, start + scores.shape[1], dtype=float)
        before = totals - scores
        excess = before[:, None] - before - turns * self.against
        gaps = scores[:, None] - scores
        gains = sequential.finite_log_gains(gaps, excess, size - turns, self.against)
        paths: Floats = self.logs[..., None] + gains.cumsum(axis=-1)
        return paths

    def settle(self, paths: Floats, turn: int, stay: Bools) -> None:
        self.logs = paths[..., turn][:, stay][:, :, stay]


def _wealth(paths: Floats) -> Floats:
    """Systems × rivals × items. No system bets against itself."""
    wealth: Floats = np.exp(np.minimum(paths, _LARGEST_LOG)).mean(axis=0)
    wealth[np.diag_indices(len(wealth))] = 0
    return wealth


def eliminate(scores: Floats, size: int, alpha: float, margin: float = 0.0) -> Race:
    """`scores` is systems × items, from 0 to 1 with higher better, in the order in which the items
    were drawn from `size`. A system has NaN from where its scores end."""
    systems = len(scores)
    needed, known = (systems - 1) / alpha, np.count_nonzero(~np.isnan(scores), axis=1)
    totals = np.nancumsum(scores, axis=1)
    alive, seen = np.arange(systems), np.zeros(systems, dtype=np.int64)
    beats, is_near = _Bets(systems, 0.0), _Bets(systems, sequential.inside(-margin))
    of_those_gone, shown_near = np.zeros(systems), np.eye(systems, dtype=bool)
    start, step = 0, _FEWEST_AT_ONCE
    # Items are taken several at once, but only up to the first after which anything changes.
    while len(alive) > 1 and start < (end := min(start + step, int(known[alive].min()))):
        block = scores[alive, start:end], totals[alive, start:end], start, size
        paths = beats.paths(*block)
        wealth = _wealth(paths)
        is_behind = block[1] < block[1].max(axis=0) - 1e-9  # the leader always stays
        drops = is_behind & (of_those_gone[:, None] + wealth.sum(axis=0) >= needed)
        near = np.repeat(shown_near[..., None], end - start, axis=-1)
        if margin:
            near_paths = is_near.paths(*block)
            near |= np.logical_or.accumulate(_wealth(near_paths) >= needed, axis=-1)
        chosen = near.all(axis=1) & ~is_behind
        changes = (drops | chosen).any(axis=0)
        turn = int(changes.argmax()) if changes.any() else end - start - 1
        start, stay = start + turn + 1, ~drops[:, turn]
        seen[alive] = start
        of_those_gone = (of_those_gone + wealth[~stay, :, turn].sum(axis=0))[stay]
        alive, shown_near = alive[stay], near[..., turn][stay][:, stay]
        within = alive[shown_near.all(axis=1) & ~is_behind[stay, turn]]
        beats.settle(paths, turn, stay)
        if margin:
            is_near.settle(near_paths, turn, stay)
        if len(alive) > 1 and start < size and len(within):
            return Race("within margin", [int(within[0])], seen)
        most = math.ceil(_MOST_CELLS / len(alive) ** 2)
        step = min(most, _FEWEST_AT_ONCE if changes.any() else 2 * step)
    outcome: Outcome = "best" if len(alive) == 1 else "tied" if start == size else "undecided"
    return Race(outcome, alive.tolist(), seen)
