"""Supported, refuted or inconclusive, with α shared among a study's hypotheses."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache

from howsure.core.errors import HowsureError
from howsure.core.findings import Comparison
from howsure.report.result import Result
from howsure.studies.experiment import Measure
from howsure.studies.plan import Hypothesis, Plan


@dataclass(frozen=True)
class Outcome:
    word: str
    comparison: Comparison
    result: Result
    """At the study's own level, for the two systems' scores."""


def _shown(h: Hypothesis, c: Comparison) -> set[str]:
    """Both can hold: a gain may be real, and yet shown to be less than what matters."""
    if c.low is None or c.high is None:
        return set()
    turned = c.higher_is_better == (h.direction == "worse")
    low, high = (-c.high, -c.low) if turned else (c.low, c.high)
    margin = c.margin or 0.0
    if h.direction == "equivalent":
        supported, refuted = -margin < low and high < margin, high < -margin or margin < low
    elif h.direction == "not_worse":
        supported, refuted = -margin < low, high < -margin
    else:
        supported, refuted = c.verdict == h.direction, high < (h.smallest_effect or 0.0)
    return {word for word, holds in (("supported", supported), ("refuted", refuted)) if holds}


def decide(plan: Plan, measures: Mapping[str, Measure]) -> dict[str, Outcome]:
    """Holm's steps, once for supporting and once for refuting, each with one tail of α.

    In one set of steps, the claims that stayed open would be those whose luck was best, and they
    would get the shares of those refuted. One that has no evidence yet keeps its share.
    """
    measured = {h.name: h for h in plan.hypotheses if h.name in measures}
    nominal = {name: measures[name](level=round(1 - plan.alpha, 12)) for name in measured}

    @cache
    def at(name: str, shares: int) -> Comparison:
        level = round(1 - plan.alpha / shares, 12)
        c = _comparison(
            measured[name], measures[name](level=level) if shares > 1 else nominal[name]
        )
        return replace(c, p_adjusted=None if c.p is None else min(1.0, c.p * shares))

    def shown(name: str, shares: int) -> set[str]:
        return _shown(measured[name], at(name, shares))

    def steps(word: str) -> dict[str, int]:
        """For each hypothesis, how many shared α when it was last tried."""
        tried: dict[str, int] = {}
        shares, waiting = plan.family, list(measured)
        while True:
            tried |= dict.fromkeys(waiting, shares)
            still = [name for name in waiting if word not in shown(name, shares)]
            if len(still) in (0, len(waiting)) or plan.correction == "none":
                return tried
            shares, waiting = shares - len(waiting) + len(still), still

    found, supporting, refuting = {}, steps("supported"), steps("refuted")
    for name in measured:
        # The interval that is reported shows no more than the steps allow.
        shares, word = refuting[name], "refuted"
        if word not in shown(name, shares):
            clear = shown(name, supporting[name]) == {"supported"}
            shares = supporting[name] if clear else max(supporting[name], shares)
            word = "supported" if "supported" in shown(name, shares) else "inconclusive"
        found[name] = Outcome(word, at(name, shares), nominal[name])
    return found


def _comparison(h: Hypothesis, result: Result) -> Comparison:
    metric = f"calibrated_{h.metric}" if h.judge and h.human_labels else None
    for c in result.comparisons:
        if c.main and c.system == h.system and metric in (None, c.metric):
            return c
    why = " ".join(note.message for note in result.notes if note.code.startswith("not-"))
    raise HowsureError(f"{h.name}: {h.system} cannot be compared with {h.baseline}. {why}".strip())
