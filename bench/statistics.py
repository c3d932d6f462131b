"""Resampling, and comparing at scale."""

import tracemalloc
from functools import partial

import numpy as np
from scipy import stats

import howsure
from bench.measuring import DATA, Row, best_of, command, ratio, timed
from howsure.analysis.measurement import measure
from howsure.core.options import Options

ITEMS, RESAMPLES = 40_000, 10_000


def _f1(said, gold, axis):
    return 2 * (said & gold).sum(axis) / (said.sum(axis) + gold.sum(axis))


def _mcc(said, gold, axis):
    p, g = said.mean(axis), gold.mean(axis)
    return ((said & gold).mean(axis) - p * g) / np.sqrt(p * (1 - p) * g * (1 - g))


def _spearman(said, gold, axis):
    return stats.pearsonr(
        stats.rankdata(said, axis=axis), stats.rankdata(gold, axis=axis), axis=axis
    ).statistic


def bootstraps(folder):
    """From per-item values in memory to a percentile interval, on both sides."""
    rng = np.random.default_rng(0)
    gold = rng.random(ITEMS) < 0.4
    said = gold ^ (rng.random(ITEMS) < 0.1)
    similarity = rng.integers(26, size=ITEMS) / 5
    guess = similarity + rng.normal(size=ITEMS)
    for name, pair, data, statistic, least in (
        ("accuracy", (said, gold), (said == gold,), np.mean, 300),
        ("f1", (said, gold), (said, gold), _f1, 300),
        ("mcc", (said, gold), (said, gold), _mcc, 300),
        ("spearman", (guess, similarity), (guess, similarity), _spearman, 15),
    ):
        (scores,) = howsure.score(pair[0], references=pair[1], metric=name, resamples=80).evidence
        call = partial(measure, scores, Options(method="bootstrap", resamples=RESAMPLES))
        (ours,) = best_of(2 if name == "spearman" else 20, call)
        settings = {"paired": True, "vectorized": True, "batch": 50, "method": "percentile"}
        peer, theirs = timed(
            partial(stats.bootstrap, data, statistic, n_resamples=RESAMPLES, rng=0, **settings)
        )
        interval = call().items
        np.testing.assert_allclose(
            (interval.low, interval.high), theirs.confidence_interval, atol=5e-4
        )
        yield ratio(f"Bootstrap of `{name}`, 40,000 items × 10,000", ours, "SciPy", peer, least)


def resample_memory(folder):
    scores, peaks = np.random.default_rng(0).random(ITEMS), []
    for resamples in (100, 1000, 10_000):  # the first call loads modules
        tracemalloc.start()
        howsure.compare(scores, method="bootstrap", resamples=resamples)
        peaks.append(tracemalloc.get_traced_memory()[1] / 2**20)
        tracemalloc.stop()
    growth = peaks[2] / peaks[1]
    ours = f"{peaks[1]:.1f} MB, {peaks[2]:.1f} MB"
    yield Row(
        "Memory at 1,000 and 10,000 resamples",
        ours,
        "",
        f"{growth:.2f}×",
        "no growth",
        growth < 1.1,
    )


def leaderboard(folder):
    path = DATA / "humaneval/per_problem_results_humaneval.jsonl.gz"
    (ours,) = best_of(3, lambda: howsure.compare(path))
    yield Row("49 HumanEval models, 1,176 pairs", f"{ours:.2f} s", "", "", "under 2 s", ours < 2)


def large_table(folder):
    rng, path = np.random.default_rng(0), folder / "large.csv"
    with path.open("w") as stream:
        stream.write("system,item,score\n")
        for system in ("baseline", "candidate"):
            rows = zip(
                rng.permutation(2_500_000).tolist(), rng.random(2_500_000).tolist(), strict=True
            )
            stream.writelines(f"{system},item-{item},{score:.6f}\n" for item, score in rows)
    seconds, (_, peak) = timed(lambda: command("howsure", "compare", path))
    yield Row(
        "A CSV of 5 million scores", f"{seconds:.0f} s, {peak:,.0f} MB", "", "", "2 GB", peak < 2000
    )
