"""One leaderboard: the ratings of connected systems, their differences, and their ranks."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from howsure.analysis.multiplicity import p_edges
from howsure.analysis.sample_size import NO_FORECAST, forecast
from howsure.analysis.verdicts import finite_or_none, interval_fields, verdict_of
from howsure.core import defaults
from howsure.core.arrays import Floats, Ints
from howsure.core.errors import HowsureError
from howsure.core.findings import Comparison, Estimate
from howsure.core.options import Options
from howsure.ranking.bradley_terry import Contests, NoFitError, chance, styles_are_apart
from howsure.ranking.gaps import Gaps
from howsure.ranking.strengths import Strengths, Tally, of_differences
from howsure.ranking.votes import POSITION, Votes
from howsure.stats import bootstrap_intervals
from howsure.stats.corrections import adjust
from howsure.stats.distributions import quantile
from howsure.stats.inference import Inference, student

METRIC = "rating"
POINTS = 400 / math.log(10)
MEAN = 1000.0

_TWICE = 1 / 3
"""The style of an answer that has twice as much as the other: (2 − 1)/(2 + 1)."""
_SUGGESTED = 5


class Leaderboard:
    """Raises NoFitError where the votes cannot part a style from the systems."""

    def __init__(self, votes: Votes, options: Options, place: str | None) -> None:
        self.votes, self.options, self.slice = votes, options, place
        self.systems, self.k = votes.systems, len(votes.systems)
        styles = np.column_stack([np.empty((len(votes.a), 0)), *votes.styles.values()])
        cluster = votes.labels.get(options.cluster or "")
        self.clusters = len(cluster.names) if cluster else None
        rows = Contests(votes.a, votes.b, styles, self.k)
        tally = Tally.of(rows, votes.outcome, votes.count, cluster.codes if cluster else None)
        if votes.styles and not styles_are_apart(tally.contests, tally.by_row(tally.count)):
            raise NoFitError
        self.fit = fit = Strengths(tally)
        self.method = "cluster sandwich" if cluster else "sandwich"
        self._covariances = [fit.sandwich()]
        self._covariances += [fit.cluster_sandwich()] if cluster else []
        self._draws: Floats | None = None
        # No resample can give an unbeaten system a loss, so those would all agree on it.
        if options.method == "bootstrap" and not fit.added.any():
            self._draws = fit.bootstrap(options.resamples, np.random.default_rng(options.seed))
            if len(self._draws) < 0.95 * options.resamples:
                raise HowsureError(
                    "too many resamples of these votes have no fit; leave out --method bootstrap"
                )
            self.method = self.method.replace("sandwich", "bootstrap")
            self._covariances.append(np.cov(self._draws.T))
        self.gaps = Gaps(fit, self._covariances, options.level)
        self._best_first = np.argsort(-fit.theta[: self.k].round(10), kind="stable")

    @cached_property
    def met(self) -> Floats:
        """The votes between each two systems."""
        contests = self.fit.contests
        return np.abs(contests.gram(self.fit.totals)[: self.k, : self.k])

    @cached_property
    def beats(self) -> Any:
        """Which system is shown to be above which, for all pairs at once (Holm)."""
        k = self.k
        upper, shown = np.triu_indices(k, 1), np.zeros((k, k), dtype=bool)
        shown[upper] = (
            adjust(np.nan_to_num(self.gaps.p[upper], nan=1.0), "holm") < self.options.alpha
        )
        return (shown | shown.T) & (self.gaps.value[:k, :k] > 0)

    def _rating(self, at: int, origin: int) -> Inference:
        """A system's gap to another, or to the mean."""
        if at == origin:
            return Inference(value=0, low=0, high=0, se=0, method="fixed by --anchor")
        fields = {
            key: POINTS * getattr(self.gaps, key)[at, origin]
            for key in ("value", "low", "high", "se")
        }
        rating = Inference(**fields, method=self.method)
        if self._draws is None:
            return rating
        drawn = POINTS * (self._draws[:, at] - (self._draws[:, origin] if origin < self.k else 0))
        return rating.widened(
            bootstrap_intervals.percentile(rating.value, drawn, self.options.level, ""),
            self.options.level,
        )

    def _shared(self) -> dict[str, Any]:
        return {
            "task": self.votes.task,
            "metric": METRIC,
            "slice": self.slice,
            "level": self.options.level,
            "clusters": self.clusters,
            "covers": self.options.cluster if self.clusters else "votes",
        }

    def estimates(self, anchor: tuple[str, float] | None) -> list[Estimate]:
        """Best first. With an anchor among them, each interval is that of the gap to it."""
        fixed, origin = self.k, MEAN
        if anchor and anchor[0] in self.systems:
            fixed, origin = self.systems.index(anchor[0]), anchor[1]
        estimates = []
        for at in self._best_first.tolist():
            rating = self._rating(at, fixed)
            ranks = {
                "rank_low": 1 + int(self.beats[:, at].sum()),
                "rank_high": self.k - int(self.beats[at].sum()),
            }
            estimates.append(
                Estimate(
                    system=self.systems[at],
                    **interval_fields(rating, origin),
                    n=round(self.met[at, at]),
                    method=rating.method,
                    details=ranks,
                    **self._shared(),
                )
            )
        return estimates

    def effects(self) -> list[dict[str, Any]]:
        """In rating points: of having twice the other answer's amount, or of coming first."""
        effects = []
        for at, name in enumerate(self.votes.styles, self.k):
            scale = POINTS * (1 if name == POSITION else _TWICE)
            se = scale * math.sqrt(max(covariance[at, at] for covariance in self._covariances))
            df = self.fit.effective_clusters[at] - 1 if self.clusters else math.inf
            effect = student(
                scale * self.fit.theta[at], se, df, self.options.level, self.method, "Wald"
            )
            fields = {**interval_fields(effect), "p": finite_or_none(effect.p)}
            effects.append({"name": name, "slice": self.slice, **fields})
        return effects

    @cached_property
    def pairs(self) -> tuple[Ints, Ints]:
        """Each comparison's system and baseline. With no `--baseline`, that is the lower rated."""
        order = self._best_first
        if self.options.baseline is None:
            higher, lower = np.triu_indices(self.k, 1)
            return order[higher], order[lower]
        chosen = np.array([name == self.options.baseline for name in self.systems])[order]
        others = order[~chosen] if chosen.any() else order[:0]
        return others, np.repeat(order[chosen], len(others))

    @property
    def p(self) -> Floats:
        p: Floats = self.gaps.p[self.pairs]
        return p

    def comparisons(
        self, adjusted: Sequence[float], family: int, *, main: bool
    ) -> list[Comparison]:
        options, shared, total = self.options, self._shared(), round(self.votes.count.sum())
        power = quantile(defaults.POWER)
        margin, method = options.margin_at(MEAN), self.method
        odds = np.array(
            [part[self.pairs] for part in (self.gaps.value, self.gaps.low, self.gaps.high)]
        )
        errors = POINTS * self.gaps.se[self.pairs]
        columns = *self.pairs, self.met[self.pairs], errors, self.p, *POINTS * odds, *chance(odds)
        comparisons = []
        for (a, b, met, error, own_p, gap, low, high, *rates), p_adjusted in zip(
            zip(*(column.tolist() for column in columns), strict=True), adjusted, strict=True
        ):
            inference = Inference(value=gap, low=low, high=high, p=own_p, method=method)
            verdict = verdict_of(inference, p_adjusted, True, options.alpha)
            needed = NO_FORECAST
            if verdict == "inconclusive" and error > 0:
                alpha = options.alpha / family
                needed = forecast(inference, total, error, margin=margin, alpha=alpha)
            rate = zip(
                ("win_rate", "win_rate_low", "win_rate_high"),
                map(finite_or_none, rates),
                strict=True,
            )
            comparisons.append(
                Comparison(
                    system=self.systems[a],
                    baseline=self.systems[b],
                    value=gap,
                    low=finite_or_none(low),
                    high=finite_or_none(high),
                    se=finite_or_none(error),
                    n=total,
                    method=method,
                    paired=False,
                    test=f"{method} z" if self.clusters is None else f"{method} t",
                    p=finite_or_none(own_p),
                    p_adjusted=finite_or_none(p_adjusted),
                    verdict=verdict,
                    detectable=finite_or_none((high - low) / 2 + power * error),
                    **needed,
                    p_edges=p_edges(inference, margin, options),
                    margin=margin,
                    main=main,
                    details={**dict(rate), "votes": round(met)},
                    **shared,
                )
            )
        return comparisons

    @cached_property
    def _unsettled(self) -> Any:
        return ~(self.beats | self.beats.T | np.identity(self.k, dtype=bool))

    @cached_property
    def gains(self) -> Floats:
        """For each pair, how far one more vote shrinks the unsettled gaps' variances, as shares."""
        k, covariance = self.k, self.fit.inverse[: self.k, : self.k]
        variances = of_differences(covariance)[:k, :k]
        weights = self._unsettled / (variances + np.identity(k))
        shrunk = of_differences(covariance @ (np.diag(weights.sum(axis=1)) - weights) @ covariance)[
            :k, :k
        ]
        gaps = self.gaps.value[:k, :k]
        information = chance(gaps) * chance(-gaps)
        gains: Floats = shrunk * information / (1 + variances * information)
        return gains[np.triu_indices(k, 1)]

    def next_pairs(self) -> list[dict[str, Any]]:
        if not self._unsettled.any():
            return []
        upper = np.triu_indices(self.k, 1)
        best = np.argsort(-np.round(self.gains / self.gains.max(), 9), kind="stable")[
            : min(_SUGGESTED, int(self._unsettled.sum()) // 2)
        ]
        return [
            {
                "a": self.systems[a],
                "b": self.systems[b],
                "slice": self.slice,
                "votes": round(self.met[a, b]),
            }
            for a, b in zip(upper[0][best].tolist(), upper[1][best].tolist(), strict=True)
        ]
