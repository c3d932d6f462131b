"""Running one scenario many times, and counting how often its promises held."""

import zlib
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

ALPHA = 0.05
TEXTBOOK_EVERY = 4
"""The textbook interval is there for contrast, and is tried on only some replications."""


@dataclass(frozen=True)
class Cell:
    """Shares of the replications, for one scenario, metric and size."""

    scenario: str
    metric: str
    n: int
    method: str
    score: float
    difference: float
    false_positives: float
    contradictions: int
    retained: float | None
    textbook_score: float | None
    textbook_difference: float | None


def _covers(low, high, truth):
    """A refusal to give an interval counts as a miss."""
    return low is not None and low <= truth <= high


def _figures(result, metric, place):
    def wanted(figure):
        return figure.metric == metric and figure.slice == place and figure.system == "b"

    return next(filter(wanted, result.estimates)), next(filter(wanted, result.comparisons))


def _contradicts(c):
    return c.p is not None and c.low is not None and (c.p < ALPHA) == (c.low <= 0 <= c.high)


def simulate(scenario, n, replications):
    rng = np.random.default_rng([zlib.crc32(scenario.name.encode()), n])
    counts, methods = defaultdict(Counter), defaultdict(Counter)
    for replication in range(replications):
        call, truths = scenario.draw(rng, n, False)
        results = {"": call(seed=replication)}
        if scenario.textbook and replication % TEXTBOOK_EVERY == 0:
            results["textbook_"] = call(seed=replication, method=scenario.textbook)
        null = scenario.draw(rng, n, True)[0](seed=replication)
        for metric, (a, b) in truths.items():
            count = counts[metric]
            for kind, result in results.items():
                estimate, comparison = _figures(result, metric, scenario.slice)
                count[f"{kind}score"] += _covers(estimate.low, estimate.high, b)
                count[f"{kind}difference"] += _covers(comparison.low, comparison.high, b - a)
            estimate, comparison = _figures(results[""], metric, scenario.slice)
            unfounded = _figures(null, metric, scenario.slice)[1]
            methods[metric][estimate.method] += 1
            count["false_positives"] += unfounded.p is not None and unfounded.p < ALPHA
            count["contradictions"] += _contradicts(comparison) + _contradicts(unfounded)
            count["shares"] += comparison.retained is not None
            count["retained"] += _covers(comparison.retained_low, comparison.retained_high, b / a)
    return [
        Cell(
            scenario.name,
            metric,
            n,
            methods[metric].most_common(1)[0][0],
            *(
                float(count[key] / replications)
                for key in ("score", "difference", "false_positives")
            ),
            int(count["contradictions"]),
            float(count["retained"] / count["shares"])
            if 2 * count["shares"] > replications
            else None,
            *(
                float(count[key] / len(range(0, replications, TEXTBOOK_EVERY)))
                if scenario.textbook
                else None
                for key in ("textbook_score", "textbook_difference")
            ),
        )
        for metric, count in counts.items()
    ]


def broken_promises(cell, scenario, slack=0.0):
    """`slack` allows for the chance error of a short run."""
    faults = [f"{cell.contradictions} intervals contradict their p"] * (cell.contradictions > 0)
    if cell.n > scenario.exempt_up_to:
        for name in ("score", "difference", "retained"):
            if (covered := getattr(cell, name)) is not None and covered < scenario.floor - slack:
                faults.append(f"the {name} interval covers {covered:.1%}")
        if cell.false_positives > scenario.false_positives + slack:
            faults.append(f"{cell.false_positives:.1%} false positives")
    return [f"{cell.scenario}, {cell.metric}, n = {cell.n}: {fault}" for fault in faults]
