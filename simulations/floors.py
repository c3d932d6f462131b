"""The coverage study's part for `--fail-under` and `--fail-over`, and for `pass^K`."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import numpy as np
from scipy.special import comb

import howsure
from howsure.core.scores import Scores
from howsure.metrics.checks import checks
from howsure.metrics.pass_at_k import pass_all_k
from howsure.metrics.usage import latency
from simulations.experiments import comparing, t_limits

MOST_PASSING = 0.05
SIZES = (30, 60, 100, 1000)
_POPULATION = 2_000_000


@dataclass(frozen=True)
class System:
    draw: Callable
    """Gives n items' scores, for a system whose failures or time are cut to some share."""
    metric: Callable = checks
    cluster_size: int = 1
    exempt_up_to: int = 0

    @cached_property
    def truth(self):
        return float(self.draw(np.random.default_rng(0), _POPULATION, 1.0).mean())

    @property
    def is_ceiling(self):
        return self.metric is latency


def _marks(rate):
    return lambda rng, n, cut: (rng.random(n) >= cut * (1 - rate)).astype(float)


def _flaky(rng, n, cut):
    """Most items nearly always pass, and a few seldom do."""
    return 1 - cut * rng.beta(0.2, 1.8, n)


def _broken(rng, n, cut):
    """A sample may hold none of the few that always fail."""
    return np.where(rng.random(n) < 0.04 * cut, 0, 1 - 0.03 * cut)


def _evenly(rng, n, cut):
    return np.full(n, 1 - 0.1 * cut)


def _sampled(rates, samples, k=1):
    return lambda rng, n, cut: comb(rng.binomial(samples, rates(rng, n, cut)), k) / comb(samples, k)


def _clustered(rng, n, cut):
    return (rng.random(n) < np.repeat(_flaky(rng, n // 2, cut), 2)).astype(float)


def _broken_clusters(size):
    def draw(rng, n, cut):
        return (rng.random(n) < np.repeat(_broken(rng, n // size, cut), size)).astype(float)

    return draw


def _seconds(stalls):
    def draw(rng, n, cut):
        return (1 + cut) / 2 * rng.lognormal(0, 0.5, n) * np.where(rng.random(n) < stalls, 10, 1)

    return draw


SCENARIOS = {
    **{f"0/1 at {rate}": System(_marks(rate)) for rate in (0.1, 0.5, 0.8, 0.9, 0.95, 0.99)},
    "5 samples, some items flaky": System(_sampled(_flaky, 5)),
    "5 samples, all items flaky": System(_sampled(_evenly, 5)),
    "5 samples, 4% of items broken": System(_sampled(_broken, 5)),
    "32 samples, 4% of items broken": System(_sampled(_broken, 32)),
    "`pass^3` of 5 samples": System(_sampled(_flaky, 5, 3), lambda: pass_all_k(k=3)),
    "0/1 in clusters of 2": System(_clustered, cluster_size=2),
    "0/1 in clusters of 5, 4% of them broken": System(_broken_clusters(5), cluster_size=5),
    "latency, log-normal, σ = 0.5": System(_seconds(0), latency),
    "latency, the same with 2% stalls": System(_seconds(0.02), latency, exempt_up_to=100),
}


def _gated(system, values, **options):
    metric, size = system.metric(), system.cluster_size
    labels = {"group": (np.arange(len(values)) // size).astype(np.dtypes.StringDType())}
    scores = Scores(system="a", task="t", metric=metric, rows=values[None, :, None], labels=labels)
    limit = {"fail_over" if system.is_ceiling else "fail_under": {metric.name: system.truth}}
    cluster = "group" if size > 1 else None
    result = howsure.compare(
        howsure.Result(evidence=(scores,)), cluster=cluster, **limit, **options
    )
    return result.gate.floors[0]


def _textbook_passes(system, values):
    if not values.std():
        return (values[0] < system.truth) == system.is_ceiling
    low, high = t_limits(values)
    return high < system.truth if system.is_ceiling else low > system.truth


def simulate(name, n, replications):
    """The limit is the true score of one system, and another has half its failures."""
    system, rng = SCENARIOS[name], np.random.default_rng([zlib.crc32(name.encode()), n])
    seen = []
    for _ in range(replications):
        at_limit, better = system.draw(rng, n, 1.0), system.draw(rng, n, 0.5)
        outcome = _gated(system, at_limit)
        seen.append(
            {
                "passes": outcome.passed,
                "textbook": _textbook_passes(system, at_limit),
                "by_score": _gated(system, at_limit, gate_by="score").passed,
                "power": _gated(system, better).passed,
                "textbook_power": _textbook_passes(system, better),
            }
        )
    return {key: fmean(row[key] for row in seen) for key in seen[0]}


def broken_promises(name, n, shares, slack=0.0):
    is_broken = shares["passes"] > MOST_PASSING + slack and n > SCENARIOS[name].exempt_up_to
    return [f"floors, {name}, n = {n}: passes {shares['passes']:.1%}"] if is_broken else []


ALL_OF_K = {
    "`pass^3` of 5 samples": (5, 3),
    "`pass^5` of 5 samples": (5, 5),
    "`pass^4` of 16 samples": (16, 4),
}


def simulate_all_of_k(name, n, replications):
    """Two systems on the same flaky items, of which the second fails less."""
    (samples, k), rng = ALL_OF_K[name], np.random.default_rng([zlib.crc32(name.encode()), n])
    cut, metric, seen = 1 - min(0.9, 3.5 / math.sqrt(n)), pass_all_k(k=k), []
    failing = np.random.default_rng(0).beta(0.2, 1.8, _POPULATION)
    old, new = (float(((1 - share * failing) ** k).mean()) for share in (1, cut))
    for _ in range(replications):
        rates = 1 - np.outer([1, cut, 1], rng.beta(0.2, 1.8, n))
        a, b, twin = (comb(rng.binomial(samples, rates), k) / comb(samples, k))[:, None, :, None]
        result = comparing((a, b), metric=metric)()
        e, c, gaps = result.estimates[0], result.comparisons[0], (b - a).ravel()
        null = comparing((a, twin), metric=metric)().comparisons[0]
        seen.append(
            {
                "score": e.low <= old <= e.high,
                "difference": c.low <= new - old <= c.high,
                "power": c.verdict == "better",
                "textbook_power": bool(gaps.std()) and t_limits(gaps)[0] > 0,
                "false_verdicts": null.verdict != "inconclusive",
            }
        )
    return {key: fmean(row[key] for row in seen) for key in seen[0]}
