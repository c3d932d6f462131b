"""The coverage study's part for groups of subtasks, and aggregations that keep items by id."""

import zlib
from dataclasses import replace
from statistics import fmean

import numpy as np

from howsure.analysis.analyse import analyse
from howsure.core.arrays import texts
from howsure.core.options import Options
from howsure.core.scores import SUBTASK, Layout, Scores
from howsure.metrics import harness
from howsure.metrics.aggregations import OwnAggregation, Value, measured
from howsure.metrics.resampled import sharing_records
from simulations.targets import missed

FIGURES = ("score", "difference", "power", "textbook_power", "false_verdicts")
SHARES, ERRORS = np.array([0.1, 0.15, 0.25, 0.5]), np.array([0.1, 0.45, 0.25, 0.35])
"""Of four subtasks: their part of the items, and how often the baseline errs on each."""
AT_BOTH_ENDS = "accuracy, one subtask nearly all wrong and three right"
OWN_ERRORS = {AT_BOTH_ENDS: np.array([0.9, 0.01, 0.01, 0.01])}
SCENARIOS = {
    "accuracy, equal weights": ("mean", "equal", (100, 1000)),
    AT_BOTH_ENDS: ("mean", "equal", (100, 1000)),
    "F1, by size": ("f1", "size", (100, 1000)),
    "TER, by size": ("ter", "size", (100, 1000)),
    "a mean that keeps items by id": ("own", None, (30, 100)),
}
POSITIVE = 0.4


def _truth(kind, errors, weighting):
    hits = POSITIVE * (1 - errors)
    values = {"f1": 2 * hits / (2 * hits + errors), "ter": errors}.get(kind, 1 - errors)
    return np.average(values, weights=None if weighting == "equal" else SHARES)


def _by_id(values):
    return fmean(dict(values).values())


class _Quick(OwnAggregation):
    """Without the seeding and the guards around a task's code, which take most of the time."""

    def value_of(self, records):
        return self.functions[""]([record.value for record in records])


def own_aggregation(function, values):
    """As a metric, with its rows."""
    records = [Value("", place, value) for place, value in enumerate(values)]
    metric, rows, _ = measured("m", records, {"": function}, options=0, higher=True)
    return _Quick(**vars(metric)), rows


def outcome(evidence, alike, truths, options, textbook_limits):
    """One experiment's `FIGURES`. The textbook finds a gap that is outside its limits."""
    result, (baseline, system) = analyse(evidence, options), truths
    e, c = result.estimates[0], result.comparisons[0]
    return (
        e.low <= baseline <= e.high,
        c.low <= system - baseline <= c.high,
        c.verdict == "better",
        not textbook_limits[0] <= c.value <= textbook_limits[1],
        analyse(alike, options).comparisons[0].verdict != "inconclusive",
    )


def _systems(kind, weighting, rng, subtasks, errors):
    """They share their luck on half of the items."""
    n = len(subtasks)
    gold, words = rng.random(n) < POSITIVE, rng.integers(5, 40, n)
    shared, is_shared, evidence = rng.random(n), rng.random(n) < 0.5, []
    for name, own in zip("ab", errors, strict=True):
        luck, rate = np.where(is_shared, shared, rng.random(n)), own[subtasks]
        is_wrong = luck < rate
        if kind == "own":
            metric, rows = own_aggregation(_by_id, enumerate((~is_wrong).astype(float).tolist()))
        else:
            metric = harness.metric_for("m", kind, 2)
            columns = {
                "f1": (gold, gold ^ is_wrong),
                "ter": (rng.binomial(words, np.minimum(1, 2 * rate * luck)), words),
            }
            rows = np.column_stack(columns.get(kind, (~is_wrong,))).astype(float)
        if kind == "mean":
            metric = replace(metric, bounds=(0.0, 1.0))
        group = {"labels": {SUBTASK: texts(map(str, subtasks))}, "layout": Layout(strata=SUBTASK)}
        scores = Scores(
            system=name,
            task="t",
            metric=metric,
            rows=rows[None],
            weighting=weighting,
            **(group if weighting else {}),
        )
        evidence.append(scores)
    return sharing_records(evidence)


def simulate(name, n, replications):
    (kind, weighting, _), seen = SCENARIOS[name], []
    rng = np.random.default_rng([zlib.crc32(name.encode()), n])
    errors = OWN_ERRORS.get(name, ERRORS)
    better = errors * (1 - (1.3 if kind == "ter" else 3.5) / np.sqrt(n))
    truths = [_truth(kind, each, weighting) for each in (errors, better)]
    for _ in range(replications):
        subtasks = np.repeat(np.arange(4), np.round(n * SHARES).astype(int))
        subtasks = subtasks if weighting else rng.choice(4, n, p=SHARES)
        evidence = _systems(kind, weighting, rng, subtasks, (errors, better))
        alike = _systems(kind, weighting, rng, subtasks, (errors, errors))
        reach = 1.96 * _textbook_error(evidence)
        seen.append(outcome(evidence, alike, truths, Options(resamples=1000), (-reach, reach)))
    return dict(zip(FIGURES, np.mean(seen, axis=0).tolist(), strict=True))


def _textbook_error(evidence):
    """Of the difference: each subtask's jackknife, added with the squares of the weights."""
    first, variance = evidence[0], 0.0
    if not first.weighting:
        a, b = ([s.metric.records[int(key)].value[1] for key in s.rows[0, :, 0]] for s in evidence)
        return np.std(np.subtract(a, b), ddof=1) / np.sqrt(len(a))
    for subtask, share in enumerate(SHARES):
        part = first.labels[SUBTASK] == str(subtask)
        weights = 1 - np.identity(part.sum())
        a, b = (s.metric.statistic(s.rows[0, part])(weights) for s in evidence)
        weight = share if first.weighting == "size" else 1 / len(SHARES)
        variance += weight**2 * (len(a) - 1) * np.var(a - b)
    return np.sqrt(variance)


def broken_promises(name, n, shares, slack=0.0):
    return [f"{name}, n = {n}: {fault}" for fault in missed(shares, FIGURES[:2], slack)]
