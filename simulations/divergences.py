"""The coverage study's part for `kl` and `top1_agreement`."""

import zlib

import numpy as np
from scipy import stats

from howsure.analysis.analyse import analyse
from howsure.core.options import Options
from howsure.core.scores import Scores
from howsure.metrics import registry
from howsure.metrics.context import MetricContext

FIGURES = ("score", "difference", "power", "textbook_power", "false_verdicts")
SCENARIOS = {
    "kl, one domain": ("kl", 0.06, 0.2),
    "kl, mixed domains": ("kl", 0.06, 0.7),
    "top-1, 15% differ": ("top1_agreement", 0.15, 0.2),
    "top-1, 0.2% differ": ("top1_agreement", 0.002, 0.5),
}
"""The mean divergence or disagreement, and the spread of its logarithm over the documents."""
_LOG_TOKENS = 4.8, 0.5
"""As in WikiText's paragraphs. A spread of 0.2 is that of SmolLM2's GGUF weights on them."""


def _drawn(rng, name, n, factors):
    """The predictions of systems whose mean is each factor times the scenario's."""
    _, mean, spread = SCENARIOS[name]
    tokens = np.ceil(rng.lognormal(*_LOG_TOKENS, size=n)).astype(int)
    logs = np.sqrt(0.7) * rng.normal(size=n) + np.sqrt(0.3) * rng.normal(size=(len(factors), n))
    rates = np.array(factors)[:, None] * mean * np.exp(spread * logs - spread**2 / 2)
    agreed = rng.binomial(tokens, 1 - rates.clip(max=1))
    return [
        np.column_stack([tokens, tokens, rate * tokens, same])
        for rate, same in zip(rates, agreed, strict=True)
    ]


def _factor(name, n):
    """For the better system, so that the textbook's power is middling."""
    metric, mean, spread = SCENARIOS[name]
    variance = 0.6 * spread**2 + (0 if metric == "kl" else 2 / (mean * 130))
    return np.exp(-2.4 * np.sqrt(variance / n))


def simulate(name, n, replications):
    (which, mean, _), factor = SCENARIOS[name], _factor(name, n)
    (metric,) = registry.build(registry.choose(which), MetricContext())
    truth, gap = (mean, mean * (factor - 1)) if which == "kl" else (1 - mean, mean * (1 - factor))
    rng, seen = np.random.default_rng([zlib.crc32(name.encode()), n]), []

    def compared(*sides):
        pairs = zip("ab", sides, strict=True)
        evidence = [Scores(system=s, task="t", metric=metric, rows=r[None]) for s, r in pairs]
        return analyse(evidence, Options())

    for _ in range(replications):
        a, twin, b = (
            metric.measure(own.tolist(), []) for own in _drawn(rng, name, n, (1, 1, factor))
        )
        result = compared(a, b)
        e, c = result.estimates[0], result.comparisons[0]
        by_document = stats.ttest_rel(b[:, 0] / b[:, 1], a[:, 0] / a[:, 1])
        seen.append(
            (
                e.low <= truth <= e.high,
                c.low <= gap <= c.high,
                c.verdict == "better",
                by_document.pvalue < 0.05 and by_document.statistic * gap > 0,
                compared(a, twin).comparisons[0].verdict != "inconclusive",
            )
        )
    return dict(zip(FIGURES, np.mean(seen, axis=0).tolist(), strict=True))
