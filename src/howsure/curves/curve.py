"""A curve: some systems' scores in the order of their `x`, and what their pairs' tests show."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from howsure.analysis import multiplicity
from howsure.analysis.sample_size import NO_FORECAST
from howsure.analysis.verdicts import finite_or_none
from howsure.core.findings import Comparison, Verdict
from howsure.core.grouping import grouped
from howsure.core.options import Options


@dataclass(frozen=True, kw_only=True)
class CurvePoint:
    system: str
    x: float
    x_low: float | None = None
    x_high: float | None = None
    """Where `x` is measured on the items, as cost is."""
    value: float
    low: float | None
    high: float | None
    n: int
    frontier: bool | None = None
    """Against a cost: whether no other system is shown to be both better and cheaper."""


@dataclass(frozen=True, kw_only=True)
class Plateau:
    """The first point that no later one is shown to beat."""

    system: str
    x: float
    most_gain: float
    """The most that a later one may be better by, from the limits of their differences."""
    falls: bool
    """Whether the last is shown to be worse."""


@dataclass(frozen=True, kw_only=True)
class Curve:
    x: str
    series: str
    task: str
    metric: str
    points: list[CurvePoint]
    plateau: Plateau | None
    """None if it is shown to gain up to its last point, or is not `tested`."""
    tested: bool
    """Whether it has a second `x`, and the tests that the plateau rests on could be made."""
    paired: bool

    @property
    def is_trade_off(self) -> bool:
        return self.points[0].frontier is not None


class Verdicts:
    """Those of one task and metric, whichever way round each pair was compared."""

    def __init__(self, comparisons: Sequence[Comparison]) -> None:
        self._by_pair = {frozenset((c.system, c.baseline)): c for c in comparisons}

    def of(self, system: str, other: str) -> Comparison | None:
        return self._by_pair.get(frozenset((system, other)))

    def beats(self, system: str, other: str) -> bool:
        c = self.of(system, other)
        return c is not None and c.verdict == ("better" if c.system == system else "worse")

    def most_gain(self, system: str, other: str) -> float | None:
        if not (c := self.of(system, other)) or c.low is None or c.high is None:
            return None
        return c.high if (c.system == system) == c.higher_is_better else -c.low


def point_by_point(comparisons: Sequence[Comparison], options: Options) -> list[Comparison]:
    """With each point's comparisons with the later ones as a family of their own.

    The points are tested in order, and only up to the first that none beats. So the chance of
    passing a point after which there is no gain is that of erring in one family.
    """
    families = [(c.place, c.baseline) for c in comparisons]
    p_values = [math.nan if c.p is None else c.p for c in comparisons]
    adjusted = multiplicity.adjusted(p_values, families, options).tolist()
    decided = []
    for c, p in zip(comparisons, adjusted, strict=True):
        verdict: Verdict = "inconclusive"
        if p < options.alpha and c.value and "ranks_disagree" not in c.details:
            verdict = "better" if (c.value > 0) == c.higher_is_better else "worse"
        decided.append(replace(c, p_adjusted=finite_or_none(p), verdict=verdict, **NO_FORECAST))
    by_family = grouped(decided, lambda c: (c.place, c.baseline)).values()
    return [c for family in by_family for c in multiplicity.with_equivalence(family, options)]


def plateau_of(points: Sequence[CurvePoint], verdicts: Verdicts) -> tuple[Plateau | None, bool]:
    """And whether that was tested."""
    for point in points:
        later = [other.system for other in points if other.x > point.x]
        if later and not any(verdicts.beats(system, point.system) for system in later):
            gains = [verdicts.most_gain(system, point.system) for system in later]
            if None in gains:
                return None, False
            most_gain = max(gain or 0.0 for gain in [*gains, 0.0])
            falls = verdicts.beats(point.system, later[-1])
            return Plateau(system=point.system, x=point.x, most_gain=most_gain, falls=falls), True
    return None, points[0].x < points[-1].x
