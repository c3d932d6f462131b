"""The coverage study's part for groups that `--cluster` names: questions, and whole subtasks."""

import zlib
from dataclasses import replace

import numpy as np
from scipy import stats

from howsure.core.arrays import texts
from howsure.core.options import Options
from howsure.core.scores import SUBTASK, Layout, Scores
from howsure.metrics import harness
from howsure.metrics.resampled import sharing_records
from simulations.groups import FIGURES, outcome, own_aggregation

QUESTIONS, SUBTASKS = "all 4 answers to a question right", "subtasks of 20 items as clusters"
SCENARIOS = {QUESTIONS: (30, 100), SUBTASKS: (10, 30)}
"""With their numbers of clusters."""
SIZES = {QUESTIONS: 4, SUBTASKS: 20}
WORST = 0.6
"""The baseline's rate of errors in a cluster is uniform from 0 to this."""


def _all_right(values):
    wrong = {question for question, is_right in values if not is_right}
    return 1 - len(wrong) / len({question for question, _ in values})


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
            pairs = zip(labels.tolist(), right.ravel().tolist(), strict=True)
            metric, rows = own_aggregation(_all_right, pairs)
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
    truths = _truth(name, WORST), _truth(name, better)
    for _ in range(replications):
        evidence, (theirs, ours) = _systems(name, rng, clusters, (WORST, better))
        alike, _ = _systems(name, rng, clusters, (WORST, WORST))
        reach = stats.t.ppf(0.975, clusters - 1) * stats.sem(ours - theirs)
        seen.append(outcome(evidence, alike, truths, Options(resamples=500), (-np.inf, reach)))
    return dict(zip(FIGURES, np.mean(seen, axis=0).tolist(), strict=True))
