"""The coverage study's part for whole runs: how often one says something that is not so.

Each scenario stands where an error is likeliest: the systems are equal, or just a margin apart.
"""

import zlib
from statistics import fmean

import numpy as np

import howsure
from simulations import draws, populations
from simulations.experiments import comparing, swapped
from simulations.study import CLOSE, MOST_FALSE, TIMES_AS_MANY

MARGIN = 0.05


def _marks(rng, slices, size, gap=0.0, **options):
    subject, rate = np.arange(slices).repeat(size), rng.uniform(0.3, 0.85, slices)
    pair = draws.marks(rng, np.array([rate, rate + gap]), subject)
    return comparing(pair, {"subject": subject}, by="subject" if slices > 1 else None, **options)()


def _similarities(rng, slices, size, gap=0.0, **options):
    population = populations.similarities(0)
    pair = population[:, rng.integers(population.shape[1], size=slices * size)]
    pair = swapped(pair, rng, True) + np.array([[0], [gap]])
    labels = {"subject": np.arange(slices).repeat(size)}
    return comparing(pair, labels, by="subject" if slices > 1 else None, **options)()


def _tasks(rng, tasks, metrics):
    system, task, metric, item = np.indices((2, tasks, metrics, 100)).reshape(4, -1)
    table = {"system": system, "task": task, "metric": metric, "item": item}
    return howsure.compare({**table, "score": rng.normal(50, 10, len(item))}, fail_on="worse")


def _lone_items(rng):
    subject = np.append(np.arange(5).repeat(38), np.arange(5, 15))
    pair = swapped(
        populations.ratings(10, 0)[:, rng.integers(populations.SIZE, size=200)], rng, True
    )
    result = comparing(pair, {"subject": subject}, by="subject", bounds=(1, 10))()
    return any(c.average and c.verdict != "inconclusive" for c in result.comparisons)


def _any_equivalent(result):
    """Of the slices, which are one family."""
    return any(c.verdict == "equivalent" and "=" in (c.slice or "") for c in result.comparisons)


def _lost_failures(rng):
    pair = draws.marks(rng, np.full((2, 1), 0.7), np.zeros(500, dtype=int))
    pair[1, (pair[1] == 0) & (rng.random(500) < 0.3)] = np.nan
    (c,) = comparing(pair)().comparisons
    return c.verdict == "better" and c.details["survives_missing"]


SCENARIOS = {
    "`worse` fails equal systems: 57 slices of 100, 0/1": lambda rng: (
        not _marks(rng, 57, 100, fail_on="worse").gate.passed
    ),
    "`worse` fails equal systems: 20 slices of 30 similarities": lambda rng: (
        not _similarities(rng, 20, 30, fail_on="worse").gate.passed
    ),
    "`worse` fails equal systems: 5 tasks with 3 metrics": lambda rng: (
        not _tasks(rng, 5, 3).gate.passed
    ),
    "`worse` fails a loss of just the margin: 10 slices of 200, 0/1": lambda rng: (
        not _marks(rng, 10, 200, -MARGIN, fail_on="worse", margin=MARGIN).gate.passed
    ),
    "`unproven` passes a loss of just the margin: 500 items, 0/1": lambda rng: (
        _marks(rng, 1, 500, -MARGIN, fail_on="unproven", margin=MARGIN).gate.passed
    ),
    "`unproven` passes a loss of just the margin: 50 similarities": lambda rng: (
        _similarities(rng, 1, 50, -0.01, fail_on="unproven", margin=0.01).gate.passed
    ),
    "`unproven` passes a loss of just the margin: 5 similarities": lambda rng: (
        _similarities(rng, 1, 5, -0.05, fail_on="unproven", margin=0.05).gate.passed
    ),
    "equal systems' macro average differs: 15 slices, 10 of one rating": _lone_items,
    "a slice is `equivalent` at just the margin: 10 of 200, 0/1": lambda rng: _any_equivalent(
        _marks(rng, 10, 200, MARGIN, margin=MARGIN)
    ),
    "a slice is `equivalent` at just the margin: 20 of 50 similarities": lambda rng: (
        _any_equivalent(_similarities(rng, 20, 50, 0.01, margin=0.01))
    ),
    "an equal that lost 30% of its failures is `better`, and that survives": _lost_failures,
}


def simulate(name, replications, *, run_on=False):
    """The share of runs that erred."""
    rng, erred = np.random.default_rng(zlib.crc32(name.encode())), []
    for total in (replications, replications * TIMES_AS_MANY):
        erred += [SCENARIOS[name](rng) for _ in range(len(erred), total)]
        if not (run_on and fmean(erred) > MOST_FALSE - CLOSE):
            break
    return fmean(erred)


def broken_promises(name, share, slack=0.0):
    return [f"{name}: {share:.1%} of runs"] * (share > MOST_FALSE + slack)
