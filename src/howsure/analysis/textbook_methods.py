"""The textbook intervals and tests, which `--method` and `--test` ask for by name."""

import math
from collections.abc import Sequence

import numpy as np
import scipy

from howsure.analysis.default_methods import jackknife_t
from howsure.analysis.estimand import Estimand
from howsure.core.arrays import Floats
from howsure.core.errors import HowsureError
from howsure.core.options import Options
from howsure.metrics.probabilities import CalibrationError
from howsure.stats import bootstrap_intervals, combining, means, proportions, rank_tests, resampling
from howsure.stats.inference import Inference, student

Sample = Sequence[Estimand]
"""One quantity; or, unpaired, a system's score and its baseline's."""


def named_interval(sample: Sample, method: str, options: Options) -> Inference:
    value = _difference([quantity.statistic.value() for quantity in sample])
    if method == "normal":
        se = math.hypot(*(jackknife_t(quantity, options.level).se for quantity in sample))
        return student(value, se, math.inf, options.level, "normal")
    rng = np.random.default_rng(options.seed)
    drawn = [resampling.bootstrap(q.statistic, q.design, options.resamples, rng) for q in sample]
    combined = drawn[0] if len(drawn) == 1 else drawn[0] - drawn[1]
    if method == "bootstrap":
        return bootstrap_intervals.percentile(
            value, combined, options.level, "percentile bootstrap"
        )
    left_out: list[Floats] = []
    for sign, quantity in zip((1, -1), sample, strict=False):
        values = sign * resampling.jackknife(quantity.statistic, quantity.design)
        left_out += [values[block] for block in quantity.design.blocks(quantity.n)]
    return bootstrap_intervals.bca(value, combined, left_out, options.level)


def named_test(sample: Sample, test: str, options: Options) -> tuple[float, str]:
    """The p-value and the test's full name, or a refusal if the test does not suit the data."""
    _check(sample, test)
    first, paired = sample[0], len(sample) == 1
    if test == "mcnemar":
        return proportions.mcnemar(*first.discordant), "exact McNemar"
    if test == "mcnemar-chi2":
        return proportions.mcnemar_chi2(*first.discordant), "McNemar's chi-square"
    if test == "wilcoxon":
        return rank_tests.wilcoxon(*(side[0, :, 0] for side in first.sides)), "Wilcoxon signed-rank"
    if test == "mann-whitney":
        return rank_tests.mann_whitney(first.values, sample[1].values), "Mann-Whitney"
    if test == "bootstrap":
        return named_interval(sample, "bootstrap", options).p, "bootstrap"
    if test == "permutation":
        return _permutation(sample, options), "permutation"
    if not paired:
        parts = [(s, jackknife_t(q, options.level)) for s, q in zip((1, -1), sample, strict=True)]
        return combining.welch(parts, options.level).p, "Welch's t"
    if first.metric.kind == "mean" and first.design.clusters is None:
        inference = means.t_interval(first.values, options.level)
    else:
        inference = jackknife_t(first, options.level)
    return inference.p, inference.test


def rank_lead(sample: Sample, test: str) -> float:
    """For a rank test, a number that is positive if the ranks put the system higher."""
    if test == "wilcoxon":
        values = sample[0].values[sample[0].values != 0]
        return float(scipy.stats.rankdata(np.abs(values)) @ np.sign(values))
    if test == "mann-whitney":
        pooled = scipy.stats.rankdata(np.concatenate([quantity.values for quantity in sample]))
        return float(pooled[: sample[0].n].mean() - pooled.mean())
    return 0.0


def _difference(values: list[float]) -> float:
    value = values[0] - sum(values[1:])
    return 0.0 if len(values) > 1 and abs(value) <= 1e-13 * abs(values[0]) else value


def _check(sample: Sample, test: str) -> None:
    first, paired = sample[0], len(sample) == 1
    per_item = test in ("mcnemar", "mcnemar-chi2", "wilcoxon", "mann-whitney")
    if isinstance(first.metric, CalibrationError):
        problem = "takes no account of ECE's bias; leave it out"
    elif test != "t" and any(len(side) > 1 for quantity in sample for side in quantity.sides):
        problem = "takes no account of seeds; leave it out, or use --test t"
    elif per_item and paired == (test == "mann-whitney"):
        problem = "is for independent samples; add --unpaired" if paired else "needs pairs; use t"
    elif per_item and first.metric.kind != "mean":
        problem = f"needs a score per item, which {first.metric.name} is not; use permutation"
    elif test.startswith("mcnemar") and first.step is None:
        problem = f"needs scores of 0 or 1, which {first.metric.name}'s are not; use wilcoxon or t"
    elif per_item and first.design.clusters is not None:
        problem = "takes no account of clusters; use permutation or t, or pass --cluster none"
    else:
        return
    raise HowsureError(f"--test {test} {problem}")


def _permutation(sample: Sample, options: Options) -> float:
    first, rng = sample[0], np.random.default_rng(options.seed)
    runs = [rows for quantity in sample for rows in quantity.runs]
    pooled = first.metric.statistic(np.vstack(runs))
    if len(sample) == 1:
        return resampling.permutation_p(pooled, first.design, options.resamples, rng)
    units = first.design.units(first.n)
    ours, theirs = first.design.clusters, sample[1].design.clusters
    clusters = None if ours is None or theirs is None else np.concatenate([ours, theirs + units])
    design = resampling.Design(clusters)
    return resampling.permutation_p(pooled, design, options.resamples, rng, first=units)
