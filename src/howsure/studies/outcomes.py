"""Supported, refuted or inconclusive, with α shared among a study's hypotheses."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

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


def outcome_of(h: Hypothesis, c: Comparison) -> str:
    """A gain that is real, but shown to be less than what matters, refutes the claim."""
    if c.low is None or c.high is None:
        return "inconclusive"
    turned = c.higher_is_better == (h.direction == "worse")
    low, high = (-c.high, -c.low) if turned else (c.low, c.high)
    margin = c.margin or 0.0
    if h.direction == "equivalent":
        supported, refuted = -margin < low and high < margin, high < -margin or margin < low
    elif h.direction == "not_worse":
        supported, refuted = -margin < low, high < -margin
    else:
        supported, refuted = c.verdict == h.direction, high < (h.smallest_effect or 0.0)
    return "refuted" if refuted else "supported" if supported else "inconclusive"


def decide(plan: Plan, measures: Mapping[str, Measure]) -> dict[str, Outcome]:
    """Holm's steps: the open hypotheses share α equally, and each that is decided frees its share.

    One that has no evidence yet stays open.
    """
    waiting = [h for h in plan.hypotheses if h.name in measures]
    nominal = {h.name: measures[h.name](level=round(1 - plan.alpha, 12)) for h in waiting}
    found: dict[str, Outcome] = {}
    shares = plan.family
    while waiting:
        for h in waiting:
            level = round(1 - plan.alpha / shares, 12)
            c = _comparison(h, nominal[h.name] if shares == 1 else measures[h.name](level=level))
            c = replace(c, p_adjusted=None if c.p is None else min(1.0, c.p * shares))
            found[h.name] = Outcome(outcome_of(h, c), c, nominal[h.name])
        still = [h for h in waiting if found[h.name].word == "inconclusive"]
        if len(still) == len(waiting) or plan.correction == "none":
            break
        shares, waiting = shares - len(waiting) + len(still), still
    return found


def _comparison(h: Hypothesis, result: Result) -> Comparison:
    metric = f"calibrated_{h.metric}" if h.judge and h.human_labels else None
    for c in result.comparisons:
        if c.main and c.system == h.system and metric in (None, c.metric):
            return c
    why = " ".join(note.message for note in result.notes if note.code.startswith("not-"))
    raise HowsureError(f"{h.name}: {h.system} cannot be compared with {h.baseline}. {why}".strip())
