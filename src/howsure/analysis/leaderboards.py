"""What a leaderboard adds to its scores: each one's range of ranks, and the winner's interval."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from howsure.core.findings import OWN_ITEMS, Comparison, Estimate, Interval
from howsure.core.grouping import grouped
from howsure.core.metric import Bounds, Metric
from howsure.core.notes import Note, Subject
from howsure.report.result import Result
from howsure.report.wording import Scale
from howsure.stats import winners_curse
from howsure.stats.distributions import critical

MANY = 3
"""Of two systems the verdict gives the ranks, and the top one's interval keeps its coverage."""
MOST_RANKED_BY_PAIRS = 100
"""Beside a baseline, all pairs are tested for the ranks up to so many systems."""
_NOTABLE = 1.1
"""A limit is moved only if it then lies so many times as far from the score."""
TOO_GOOD = (
    "The top score of many is partly luck, and tends to be too good. Its interval allows for that"
)


@dataclass(frozen=True)
class Board:
    """Several systems' scores on one task and metric, with whichever pairs were compared."""

    estimates: Sequence[Estimate]
    comparisons: Sequence[Comparison]
    higher_is_better: bool = True
    bounds: Bounds | None = None
    percent: bool = False

    @property
    def _sign(self) -> int:
        return 1 if self.higher_is_better else -1

    @cached_property
    def _scored(self) -> list[Estimate]:
        return [e for e in self.estimates if e.value is not None]

    def ranks(self) -> dict[str, dict[str, int]]:
        """By system. A rank is ruled out by the systems that are shown to be ahead, or behind."""
        size = len(self._scored)
        has_all_pairs = len(self.comparisons) == math.comb(len(self.estimates), 2)
        ahead, behind = self._by_verdicts() if has_all_pairs else self._by_intervals()
        return {
            e.system: {"rank_low": 1 + ahead[e.system], "rank_high": size - behind[e.system]}
            for e in self._scored
        }

    def _by_verdicts(self) -> tuple[Counter[str], Counter[str]]:
        """For each system, how many are ahead of it, and how many behind."""
        wins = [
            (c.system, c.baseline) if self._sign * c.value > 0 else (c.baseline, c.system)
            for c in self.comparisons
            if c.value and c.significant and "ranks_disagree" not in c.details
        ]
        return Counter(loser for _, loser in wins), Counter(winner for winner, _ in wins)

    def _by_intervals(self) -> tuple[Counter[str], Counter[str]]:
        """The same from intervals that are widened to hold for all at once, and do not overlap."""
        limited = [e for e in self._scored if e.low is not None]
        if not limited:
            return Counter(), Counter()
        level = limited[0].level
        times = critical(1 - (1 - level) / len(limited)) / critical(level)
        values, *limits = self._sign * np.array([(e.value, e.low, e.high) for e in limited]).T
        worst, best = np.sort(values + times * (np.array(limits) - values), axis=0)
        worsts, bests, ahead, behind = sorted(worst), sorted(best), Counter[str](), Counter[str]()
        for e, own_worst, own_best in zip(limited, worst, best, strict=True):
            ahead[e.system] = len(limited) - bisect_right(worsts, own_best)
            behind[e.system] = bisect_left(bests, own_worst)
        return ahead, behind

    def winners(self) -> dict[str, Estimate]:
        """Those with the top score, by system, if their having been chosen moves a limit."""
        if len(self._scored) < MANY:
            return {}
        top = max(self._sign * (e.value or 0.0) for e in self._scored)
        tops = [e for e in self._scored if math.isclose(self._sign * (e.value or 0.0), top)]
        if len(tops) == len(self._scored):
            return {}
        return {e.system: widened for e in tops if (widened := self._widened(e))}

    def _widened(self, top: Estimate) -> Estimate | None:
        if top.value is None or top.low is None or top.high is None or top.low == top.high:
            return None
        if top.covers == OWN_ITEMS and top.se == 0:  # only missing items make it uncertain
            return None
        size = len(self._scored)
        times = winners_curse.lower_critical(self._room(top), size, top.level) / critical(top.level)
        if times < _NOTABLE:
            return None
        least, most = self.bounds or (-math.inf, math.inf)
        plain = {"plain_low": top.low, "plain_high": top.high, "chosen_from": size}
        chosen = replace(top, details={**top.details, **plain})
        if self.higher_is_better:
            return replace(chosen, low=max(least, top.value - times * (top.value - top.low)))
        return replace(chosen, high=min(most, top.value + times * (top.high - top.value)))

    def _room(self, top: Estimate) -> float:
        """A rival that was not compared with it counts as independent, which leaves less room."""
        leads = {
            c.baseline if c.system == top.system else c.system: c
            for c in self.comparisons
            if top.system in (c.system, c.baseline) and c.paired and c.low is not None
        }
        rivals = []
        for e in (e for e in self._scored if e is not top):
            lead_se = math.hypot(_error(top), _error(e))
            if lead := leads.get(e.system):
                lead_se = 0.0 if lead.se == lead.value == 0 else _error(lead)
            rivals.append((abs((top.value or 0.0) - (e.value or 0.0)), _error(e), lead_se))
        return winners_curse.room(_error(top), rivals)

    def note(self, winner: Estimate) -> Note:
        scale = Scale.fitting([winner], self.percent)
        plain = scale.limits(winner.details["plain_low"], winner.details["plain_high"])
        return Note(
            "selected-best",
            f"{winner.system} is the top of {len(self._scored):,} systems, which is partly luck. "
            f"Its interval allows for that; the plain one is {plain}.",
            Subject(f"{TOO_GOOD}: {{}}.", winner.system, winner.task),
        )

    def completed(self, *, with_ranks: bool = True) -> tuple[list[Estimate], list[Note]]:
        """Its estimates in their order, with their ranks and with any winner's interval."""
        winners = self.winners()
        ranks = self.ranks() if with_ranks and len(self.estimates) >= MANY else {}
        estimates = [winners.get(e.system, e) for e in self.estimates]
        return (
            [replace(e, details={**e.details, **ranks.get(e.system, {})}) for e in estimates],
            list(map(self.note, winners.values())),
        )


def _error(interval: Interval) -> float:
    """The standard error that an interval's width implies."""
    if interval.low is None or interval.high is None:
        return 0.0
    return (interval.high - interval.low) / 2 / critical(interval.level)


def completed(
    estimates: Sequence[Estimate],
    comparisons: Sequence[Comparison],
    metrics: Mapping[tuple[str, str], Metric],
    *,
    with_ranks: bool = True,
) -> tuple[list[Estimate], list[Note]]:
    """Each whole task's scores by each metric are a board. `metrics` are by task and name."""
    tested = grouped((c for c in comparisons if c.slice is None), lambda c: c.place)
    whole = (e for e in estimates if e.slice is None and "of" not in e.details)
    changed, notes = dict[int, Estimate](), list[Note]()
    for place, group in grouped(whole, lambda e: e.place).items():
        board = Board(group, tested.get(place, []), percent=True)  # as a suite's average is
        if metric := metrics.get(place):
            facts = metric.higher_is_better, metric.bounds, metric.percent
            board = Board(group, board.comparisons, *facts)
        ranked, own_notes = board.completed(with_ranks=with_ranks)
        changed |= zip(map(id, group), ranked, strict=True)
        notes += own_notes
    return [changed.get(id(e), e) for e in estimates], notes


def with_leaderboards(result: Result) -> Result:
    is_few = len({e.system for e in result.estimates}) <= MOST_RANKED_BY_PAIRS
    pairs = (result.rivals() if result.rivals and is_few else ()) or result.comparisons
    metrics = {(e.task, e.metric.name): e.metric for e in reversed(result.evidence)}
    estimates, notes = completed(result.estimates, pairs, metrics)
    return replace(result, estimates=tuple(estimates), notes=(*result.notes, *notes))
