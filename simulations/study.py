"""Running one scenario many times, and counting how often its promises held."""

import zlib
from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean, median

import numpy as np

from simulations.scenarios import KNOWN_WIDE

ALPHA = 0.05
MOST_FALSE = 0.065
WIDEST = {100: 1.15, 1000: 1.05}
"""A mean's interval over the textbook's, wherever that covers `SOUND`."""
SOUND = 0.93
LEAST_POWER = 0.8
"""As a share of the textbook's."""
METHOD_EVERY = 4
"""A textbook `--method` costs a second call, so it is tried on only some replications."""
CLOSE, TIMES_AS_MANY = 0.008, 4
"""A cell that comes so close to a limit is run on, so that chance does not decide it."""
WARNINGS = {"rare-failures", "skewed-scores", "few-clusters", "small-sample"}
PARTS = ("score", "difference")


@dataclass(frozen=True)
class Cell:
    """Shares of the replications, for one scenario, metric and size. Widths are median ratios."""

    scenario: str
    metric: str
    n: int
    replications: int
    score: float
    difference: float
    power: float
    false_verdicts: float
    contradictions: int
    warned: float
    """Of the experiments, those with a note that the interval may be too narrow."""
    retained: float | None = None
    textbook_score: float | None = None
    textbook_difference: float | None = None
    textbook_power: float | None = None
    score_width: float | None = None
    difference_width: float | None = None


def _covers(low, high, truth):
    """A refusal to give an interval counts as a miss."""
    return low is not None and low <= truth <= high


def _figures(result, metric, place):
    def wanted(figure):
        return figure.metric == metric and figure.slice == place and figure.system == "b"

    return next(filter(wanted, result.estimates)), next(filter(wanted, result.comparisons))


def _contradicts(c):
    return c.p is not None and c.low is not None and (c.p < ALPHA) == (c.low <= 0 <= c.high)


def _replication(scenario, rng, n, seed):
    """What one experiment and one null experiment show, for each metric."""
    experiment = scenario.draw(rng, n, False)
    result, named = experiment.call(seed=seed), None
    if scenario.method and seed % METHOD_EVERY == 0:
        named = experiment.call(seed=seed, method=scenario.method)
    null = scenario.draw(rng, n, True).call(seed=seed)
    for metric, (a, b) in experiment.truths.items():
        ours = _figures(result, metric, scenario.slice)
        c, unfounded = ours[1], _figures(null, metric, scenario.slice)[1]
        seen = {
            "power": c.verdict in ("better", "worse") and (c.value > 0) == (b > a),
            "false_verdicts": unfounded.verdict != "inconclusive",
            "contradictions": _contradicts(c) + _contradicts(unfounded),
            "warned": any(note.code in WARNINGS for note in result.notes),
        }
        if c.retained is not None:
            seen["retained"] = _covers(c.retained_low, c.retained_high, b / a)
        theirs = experiment.textbook() if experiment.textbook else None
        if named:
            theirs = [(f.low, f.high) for f in _figures(named, metric, scenario.slice)]
        for at, (part, truth) in enumerate(zip(PARTS, (b, b - a), strict=True)):
            seen[part] = _covers(ours[at].low, ours[at].high, truth)
            if theirs:
                low, high = theirs[at]
                seen[f"textbook_{part}"] = _covers(low, high, truth)
                if ours[at].low is not None and low is not None:
                    width = ours[at].high - ours[at].low
                    seen[f"{part}_width"] = width / (high - low) if high > low else np.inf
        if theirs:
            low, high = theirs[1]
            seen["textbook_power"] = low is not None and (low > 0 if b > a else high < 0)
        yield metric, seen


def simulate(scenario, n, replications, *, run_on=False):
    rng = np.random.default_rng([zlib.crc32(scenario.name.encode()), n])
    seen, done = defaultdict(lambda: defaultdict(list)), 0
    for total in (replications, replications * TIMES_AS_MANY):
        for seed in range(done, total):
            for metric, own in _replication(scenario, rng, n, seed):
                for key, value in own.items():
                    seen[metric][key].append(value)
        done = total
        cells = [_cell(scenario.name, metric, n, total, own) for metric, own in seen.items()]
        if not (run_on and any(_too_sure(cell, scenario, -CLOSE) for cell in cells)):
            break
    return cells


def _cell(name, metric, n, replications, seen):
    shares = {
        key: float((median if key.endswith("width") else fmean)(values))
        for key, values in seen.items()
        if key != "retained" or 2 * len(values) > replications
    }
    shares["contradictions"] = int(sum(seen["contradictions"]))
    return Cell(name, metric, n, replications, **shares)


def _too_sure(cell, scenario, slack):
    if cell.n <= scenario.exempt_up_to:
        return []
    faults = [
        f"the {name} interval covers {covered:.1%}"
        for name in (*PARTS, "retained")
        if (covered := getattr(cell, name)) is not None and covered < scenario.floor - slack
    ]
    if cell.false_verdicts > MOST_FALSE + slack:
        faults.append(f"{cell.false_verdicts:.1%} false verdicts")
    return faults


def too_wide(cell, scenario):
    """The parts that miss the target for width."""
    return [
        part
        for part in PARTS
        if scenario.mean
        and cell.n in WIDEST
        and (getattr(cell, f"textbook_{part}") or 0) >= SOUND
        and round(getattr(cell, f"{part}_width"), 2) > WIDEST[cell.n]
    ]


def broken_promises(cell, scenario, slack=0.0):
    """`slack` allows for the chance error of a short run."""
    faults = _too_sure(cell, scenario, slack)
    if cell.contradictions:
        faults.append(f"{cell.contradictions} intervals contradict their p")
    for part in too_wide(cell, scenario):
        if (cell.scenario, cell.n, part) not in KNOWN_WIDE:
            width = getattr(cell, f"{part}_width")
            faults.append(f"the {part} interval is {width:.2f} times as wide")
    if cell.n == scenario.power_at and cell.power < LEAST_POWER * cell.textbook_power - slack:
        faults.append(f"power is {cell.power:.0%}, and the textbook's {cell.textbook_power:.0%}")
    return [f"{cell.scenario}, {cell.metric}, n = {cell.n}: {fault}" for fault in faults]
