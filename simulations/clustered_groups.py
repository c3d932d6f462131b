"""The coverage study's part for groups that `--cluster` names: questions, and whole subtasks."""

import zlib
from dataclasses import replace
from statistics import fmean

import numpy as np
from scipy import stats

from howsure.analysis.analyse import analyse
from howsure.core.arrays import texts
from howsure.core.options import Options
from howsure.core.scores import SUBTASK, Layout, Scores
from howsure.metrics import harness
from howsure.metrics.aggregations import OwnAggregation, Value, measured
from howsure.metrics.resampled import sharing_records
from simulations.groups import FIGURES

QUESTIONS, SUBTASKS = "all 4 answers to a question right", "subtasks of 20 items as clusters"
SCENARIOS = {QUESTIONS: (30, 100), SUBTASKS: (10, 30)}
"""With their numbers of clusters."""
SIZES = {QUESTIONS: 4, SUBTASKS: 20}
WORST = 0.6
"""The baseline's rate of errors in a cluster is uniform from 0 to this."""


def _all_right(values):
    wrong = {question for question, is_right in values if not is_right}
    return 1 - len(wrong) / len({question for question, _ in values})


class _Quick(OwnAggregation):
    """Without the seeding and the guards around a task's code, which take most of the time."""

    def value_of(self, records):
        return _all_right([record.value for record in records])


def _truth(name, worst):
    return (1 - (1 - worst) ** 5) / (5 * worst) if name == QUESTIONS else 1 - worst / 2


def _systems(name, rng, clusters, worsts):
    """Their scores, and each cluster's. They share a cluster's difficulty half of the time."""
    shared, is_shared = rng.random(clusters), rng.random(clusters) < 0.5
    labels, evidence, by_cluster = np.arange(clusters).repeat(SIZES[name]), [], []
    for system, worst in zip("ab", worsts, strict=True):
        rates = worst * np.where(is_shared, shared, rng.random(clusters))
        right = rng.random((clusters, SIZES[name])) >= rates[:, None]
        if name == QUESTIONS:
            pairs = enumerate(zip(labels.tolist(), right.ravel().tolist(), strict=True))
            values = [Value("", place, pair) for place, pair in pairs]
            metric, rows, _ = measured("m", values, {"": _all_right}, options=0, higher=True)
            metric = _Quick(**vars(metric))
        else:
            metric = replace(harness.metric_for("m", "mean"), bounds=(0.0, 1.0))
            rows = right.reshape(-1, 1).astype(float)
        scores = Scores(
            system=system,
            task="t",
            metric=metric,
            rows=rows[None],
            labels={SUBTASK: texts(map(str, labels))},
            layout=Layout(cluster=SUBTASK),
            weighting=None if name == QUESTIONS else "equal",
        )
        evidence.append(scores)
        by_cluster.append(1.0 * right.all(axis=1) if name == QUESTIONS else right.mean(axis=1))
    return sharing_records(evidence), by_cluster


def simulate(name, clusters, replications):
    rng, seen = np.random.default_rng([zlib.crc32(name.encode()), clusters]), []
    better = WORST * (1 - (2.2 if name == QUESTIONS else 1.3) / np.sqrt(clusters))
    baseline, system = _truth(name, WORST), _truth(name, better)
    options = Options(resamples=500)
    for _ in range(replications):
        evidence, (theirs, ours) = _systems(name, rng, clusters, (WORST, better))
        alike, _ = _systems(name, rng, clusters, (WORST, WORST))
        result = analyse(evidence, options)
        e, c = result.estimates[0], result.comparisons[0]
        seen.append(
            (
                e.low <= baseline <= e.high,
                c.low <= system - baseline <= c.high,
                c.verdict == "better",
                fmean(ours - theirs) > stats.t.ppf(0.975, clusters - 1) * stats.sem(ours - theirs),
                analyse(alike, options).comparisons[0].verdict != "inconclusive",
            )
        )
    return dict(zip(FIGURES, np.mean(seen, axis=0).tolist(), strict=True))
