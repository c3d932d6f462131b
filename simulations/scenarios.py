"""What the coverage study simulates.

A scenario draws one experiment on systems `a` and `b`. It returns a call of a public function, and
each metric's true value for the two. In a null experiment the systems are equally good.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from scipy import special, stats
from sklearn import metrics as sklearn

import howsure
from howsure.core.scores import Scores
from howsure.metrics import registry
from howsure.metrics.settings import MetricSettings
from simulations import populations

RESAMPLES = 999
ORACLES = {
    "f1": sklearn.f1_score,
    "macro_f1": partial(sklearn.f1_score, average="macro"),
    "mcc": sklearn.matthews_corrcoef,
    "spearman": lambda gold, said: stats.spearmanr(gold, said).statistic,
    "pearson": lambda gold, said: stats.pearsonr(gold, said).statistic,
}


@dataclass(frozen=True)
class Scenario:
    name: str
    draw: Callable
    textbook: str | None = "normal"
    real: bool = False
    floor: float = 0.92
    false_positives: float = 0.075
    exempt_up_to: int = 0
    """The largest n at which a note says that the interval may be too narrow."""
    slice: str | None = None


def _swapped(pair, rng, null, units=None):
    """Under the null, each item's (or cluster's) two results change places half the time."""
    if not null:
        return pair
    units = np.arange(pair.shape[1]) if units is None else units
    swap = rng.random(units.max() + 1)[units] < 0.5
    return np.where(swap.reshape(-1, *[1] * (pair.ndim - 2)), pair[::-1], pair)


def _compare(pair, **options):
    return partial(howsure.compare, {"a": pair[0], "b": pair[1]}, **options)


def _table(pair, **columns):
    return {"item": np.arange(pair.shape[1]), "a": pair[0], "b": pair[1], **columns}


def rates(lowest, highest, **options):
    """0/1 scores whose true rates are new in each experiment."""

    def draw(rng, n, null):
        rate = rng.uniform(lowest, highest)
        lost, gained = rng.uniform(0, 0.5, 2) * [min(rate, 1 - rate), 1 - rate]
        gained = lost if null else gained
        chances = [rate - lost, lost, gained, 1 - rate - gained]
        cells = rng.choice(4, (2, n), p=chances)
        pair = np.array([cells[0] < 2, cells[int("unpaired" in options)] % 2 == 0], dtype=float)
        return _compare(pair, **options), {"score": (rate, rate - lost + gained)}

    return draw


def means(population, **options):
    truth = cache(lambda: population().mean(axis=1))

    def draw(rng, n, null):
        samples = [
            _swapped(population()[:, rng.integers(population().shape[1], size=n)], rng, null)
            for _ in "ab"
        ]
        pair = samples[0][0], samples[int("unpaired" in options)][1]
        return _compare(pair, **options), {"score": truth()}

    return draw


def _redrawn(result, index, cluster, rng, null):
    """A result of `score` with only some items, so that a population is measured just once."""
    evidence, shared = [], {"ids": None, "labels": {"doc": cluster}, "content": {}}
    for name in dict.fromkeys(scores.metric.name for scores in result.evidence):
        both = [scores for scores in result.evidence if scores.metric.name == name]
        pair = _swapped(np.array([scores.rows[0, index] for scores in both]), rng, null, cluster)
        for scores, system, rows in zip(both, "ab", pair, strict=True):
            evidence.append(replace(scores, system=system, rows=rows[None], **shared))
    return replace(result, evidence=tuple(evidence))


def predictions(population, *names):
    @cache
    def measured():
        a, b, gold = population()
        truth = {name: [ORACLES[name](gold, said) for said in (a, b)] for name in names}
        return howsure.score({"a": a, "b": b}, references=gold, metric=names, resamples=80), truth

    def draw(rng, n, null):
        result, truth = measured()
        drawn = _redrawn(
            result, rng.integers(result.evidence[0].n, size=n), np.arange(n), rng, null
        )
        resamples = RESAMPLES // 2 if "spearman" in names else RESAMPLES
        return partial(howsure.compare, drawn, resamples=resamples), truth

    return draw


@cache
def _members(which):
    codes = (populations.squad() if which == "articles" else populations.translations())[1]
    return [np.flatnonzero(codes == code) for code in range(codes.max() + 1)]


def articles(rng, n, null):
    """n of SQuAD's articles, each with a sixtieth of its questions."""
    scores, members = populations.squad()[0], _members("articles")
    sizes = np.array([round(len(own) / 60) + 1 for own in members])
    chosen = rng.integers(len(members), size=n)
    cluster = np.arange(n).repeat(sizes[chosen])
    starts = np.cumsum([0, *map(len, members)])
    places = rng.integers(starts[chosen][cluster], starts[chosen + 1][cluster])
    pair = _swapped(scores[:, np.concatenate(members)[places]], rng, null, cluster)
    truth = np.average([scores[:, own].mean(axis=1) for own in members], axis=0, weights=sizes)
    return partial(howsure.compare, _table(pair, doc=cluster), cluster="doc"), {"score": truth}


def clustered_rates(few):
    """0/1 scores with a cluster effect for each system: n clusters of 1 to 6, or 8 of n items."""

    def draw(rng, n, null):
        shares = np.array([16, 8, 4, 2, 1, 1, 1, 1]) / 34
        sizes = 1 + rng.multinomial(n - 8, shares) if few else rng.integers(1, 7, n)
        cluster = np.arange(len(sizes)).repeat(sizes)
        centres = rng.uniform(0, 1.8) + np.array([[0], [0 if null else 0.3]])
        effects = rng.normal(0, 0.5, (2, len(sizes))) + rng.normal(0, 0.5, len(sizes))
        pair = (centres + effects[:, cluster] + rng.normal(size=len(cluster)) > 0) * 1.0
        truth = special.ndtr(centres[:, 0] / np.sqrt(1.5))
        return partial(howsure.compare, _table(pair, doc=cluster), cluster="doc"), {"score": truth}

    return draw


def translations(documents):
    """n lines, or n whole documents."""

    def draw(rng, n, null):
        result, members = populations.translations()[0], _members("documents")
        index, cluster = rng.integers(result.evidence[0].n, size=n), np.arange(n)
        if documents:
            chosen = [members[at] for at in rng.integers(len(members), size=n)]
            index, cluster = np.concatenate(chosen), cluster.repeat(list(map(len, chosen)))
        drawn = _redrawn(result, index, cluster, rng, null)
        truth = {m: [e.value for e in result.estimates if e.metric == m] for m in ("bleu", "chrf")}
        return partial(howsure.compare, drawn, cluster="doc" if documents else None), truth

    return draw


def seeds(rng, n, null, count=3):
    """Items differ in difficulty for each system, and each training run has its own luck."""
    centres = np.array([0.8, 0.8 if null else 1.0])
    items = rng.normal(size=n) + rng.normal(0, 0.3, (2, 1, n))
    skill = centres[:, None, None] + rng.normal(0, 0.15, (2, count, 1))
    right = skill + items + rng.normal(0, 0.4, (2, count, n)) > 0
    system, seed, item = np.indices(right.shape).reshape(3, -1)
    table = {
        "system": np.array(["a", "b"])[system],
        "seed": seed,
        "item": item,
        "score": right.ravel(),
    }
    spread = np.sqrt(1 + 0.3**2 + 0.15**2 + 0.4**2)
    return partial(howsure.compare, table), {"score": special.ndtr(centres / spread)}


def whole_runs(rng, n, null):
    """A score for each of n/10 seeds a system, with unequal spreads."""
    count, centres = n // 10, np.array([84.0, 84.0 if null else 84.5])
    scores = rng.normal(centres[:, None], [[0.2], [0.5]], (2, count))
    table = {
        "system": ["a"] * count + ["b"] * count,
        "seed": [*range(count)] * 2,
        "score": scores.ravel(),
    }
    return partial(howsure.compare, table), {"score": centres}


def strata(rng, n, null):
    """Five subjects of unequal size, with high rates that are new in each experiment."""
    subject = np.arange(5).repeat(np.array([4, 3, 1, 1, 1]) * n // 10)
    rate = rng.uniform(0.6, 0.99, 5)
    rate = np.array([rate, rate if null else rate**0.6])
    luck = np.where(
        rng.random((2, len(subject))) < 0.7, rng.random(len(subject)), rng.random((2, len(subject)))
    )
    table = _table((luck < rate[:, subject]) * 1.0, subject=subject)
    return partial(howsure.compare, table, by="subject"), {"score": rate.mean(axis=1)}


def documents(rng, n, null):
    """Log-normal lengths, and losses that are lower in longer documents. No model is run."""
    tokens, losses = populations.document_losses()
    index = rng.integers(len(tokens), size=n)
    (metric,) = registry.build(["perplexity"], MetricSettings())
    evidence = [
        Scores(
            system=name,
            task="text",
            metric=metric,
            rows=np.column_stack([own, tokens[index]])[None],
        )
        for name, own in zip("ab", _swapped(losses[:, index], rng, null), strict=True)
    ]
    truth = np.exp(losses.sum(axis=1) / tokens.sum())
    return partial(howsure.compare, howsure.Result(evidence=tuple(evidence))), {"perplexity": truth}


def _squad():
    return populations.squad()[0]


_IMBALANCED = partial(populations.classes, (0.85, 0.15), (0.88, 0.93))
_FOUR = partial(populations.classes, (0.5, 0.25, 0.15, 0.1), (0.75, 0.85))
_CLUSTERS = {"floor": 0.915}
_STRICT = {"textbook": None, "false_positives": 0.06}

SCENARIOS = (
    Scenario("0/1, rates 0.02 to 0.98", rates(0.02, 0.98)),
    Scenario("0/1, rates 0.9 to 0.995", rates(0.9, 0.995)),
    Scenario("0/1, MMLU", means(populations.mmlu), real=True),
    Scenario("0/1, unpaired", rates(0.02, 0.98, unpaired=True)),
    Scenario("bounded, SQuAD F1", means(_squad, bounds=(0, 1)), real=True),
    Scenario("bounded, SummEval ratings", means(populations.consistency, bounds=(1, 5)), real=True),
    Scenario("bounded, rare failures", means(populations.rare_failures)),
    Scenario("bounded, unpaired", means(populations.rare_failures, unpaired=True)),
    Scenario("unbounded, mild skew", means(populations.mildly_skewed)),
    Scenario("unbounded, log-normal", means(populations.log_normal), exempt_up_to=100),
    Scenario("n clusters, SQuAD articles", articles, real=True, **_CLUSTERS),
    Scenario("n clusters, 0/1", clustered_rates(few=False), **_CLUSTERS),
    Scenario("8 unequal clusters", clustered_rates(few=True), exempt_up_to=1000),
    Scenario("15% positives", predictions(_IMBALANCED, "f1", "mcc"), "bootstrap"),
    Scenario(
        "SQuAD 2.0 abstentions",
        predictions(populations.abstentions, "f1", "mcc"),
        "bootstrap",
        real=True,
    ),
    Scenario("four unequal classes", predictions(_FOUR, "macro_f1", "mcc"), "bootstrap"),
    Scenario(
        "SummEval qualities, values", predictions(populations.qualities, "pearson"), real=True
    ),
    Scenario("gross outliers, values", predictions(populations.with_outliers, "pearson")),
    Scenario(
        "SummEval qualities, ranks",
        predictions(populations.qualities, "spearman"),
        None,
        real=True,
        exempt_up_to=100,
    ),
    Scenario(
        "gross outliers, ranks",
        predictions(populations.with_outliers, "spearman"),
        None,
        exempt_up_to=100,
    ),
    Scenario("WMT22 lines", translations(documents=False), real=True),
    Scenario("n clusters, WMT22 documents", translations(documents=True), real=True, **_CLUSTERS),
    Scenario("documents of unequal length", documents),
    Scenario("macro average of 5 strata", strata, slice="macro over subject", textbook=None),
    Scenario("3 seeds and items", seeds, **_STRICT),
    Scenario("n/10 whole runs", whole_runs, **_STRICT),
    Scenario("stopping early, 0/1", rates(0.3, 0.9, until_decided=True), **_STRICT),
    Scenario("stopping early, SQuAD F1", means(_squad, until_decided=True), real=True, **_STRICT),
)
