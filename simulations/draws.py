"""Ways of drawing an experiment of size n. In a null one the systems are equally good."""

import statistics
from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy import special, stats
from sklearn import metrics as sklearn

import howsure
from howsure.core.scores import Scores
from howsure.metrics import registry
from howsure.metrics.context import MetricContext
from simulations import populations
from simulations.experiments import Experiment, comparing, swapped, t_limits, t_tests

RESAMPLES = 999
ORACLES = {
    "f1": sklearn.f1_score,
    "macro_f1": partial(sklearn.f1_score, average="macro"),
    "mcc": sklearn.matthews_corrcoef,
    "spearman": lambda gold, said: stats.spearmanr(gold, said).statistic,
    "pearson": lambda gold, said: stats.pearsonr(gold, said).statistic,
}


def of_means(pair, truth, **options):
    textbook = partial(t_tests, *pair, unpaired="unpaired" in options)
    return Experiment(comparing(pair, **options), {"score": truth}, textbook)


def rates(lowest, highest, **options):
    """0/1 scores whose true rates are new in each experiment."""

    def draw(rng, n, null):
        rate = rng.uniform(lowest, highest)
        lost, gained = rng.uniform(0, 0.5, 2) * [min(rate, 1 - rate), 1 - rate]
        gained = lost if null else gained
        chances = [rate - lost, lost, gained, 1 - rate - gained]
        cells = rng.choice(4, (2, n), p=chances)
        pair = np.array([cells[0] < 2, cells[int("unpaired" in options)] % 2 == 0], dtype=float)
        return of_means(pair, (rate, rate - lost + gained), **options)

    return draw


def means(population, **options):
    truth = cache(lambda: population().mean(axis=1))

    def draw(rng, n, null):
        samples = [
            swapped(population()[:, rng.integers(population().shape[1], size=n)], rng, null)
            for _ in "ab"
        ]
        pair = samples[0][0], samples[int("unpaired" in options)][1]
        return of_means(pair, truth(), **options)

    return draw


def _redrawn(result, index, cluster, rng, null):
    """A result of `score` with only some items, so that a population is measured just once."""
    evidence, shared = [], {"ids": None, "labels": {"doc": cluster}, "content": {}}
    for name in dict.fromkeys(scores.metric.name for scores in result.evidence):
        both = [scores for scores in result.evidence if scores.metric.name == name]
        pair = swapped(np.array([scores.rows[0, index] for scores in both]), rng, null, cluster)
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
        return Experiment(partial(howsure.compare, drawn, resamples=resamples), truth)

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
    pair = swapped(scores[:, np.concatenate(members)[places]], rng, null, cluster)
    truth = np.average([scores[:, own].mean(axis=1) for own in members], axis=0, weights=sizes)
    return Experiment(comparing(pair, {"doc": cluster}, cluster="doc"), {"score": truth})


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
        return Experiment(comparing(pair, {"doc": cluster}, cluster="doc"), {"score": truth})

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
        return Experiment(
            partial(howsure.compare, drawn, cluster="doc" if documents else None), truth
        )

    return draw


def seeds(counts, spreads=(0.15, 0.15), *, mcc=False):
    """Items differ in difficulty for each system, and each training run has its own luck.

    The textbook ignores the seeds. With one run of each system, the truth is that of those runs.
    """

    def draw(rng, n, null):
        spread = np.array(spreads) * (counts != (1, 1))
        rates = np.array([0.77, 0.77 if null else 0.82])
        centres = special.ndtri(rates) * np.sqrt(1 + 0.3**2 + 0.4**2 + spread**2)
        shared = rng.normal(size=n)
        runs = [
            centre + shared + rng.normal(0, 0.3, n) + rng.normal(0, own, (k, 1)) + luck > 0
            for centre, own, k in zip(centres, spread, counts, strict=True)
            for luck in [rng.normal(0, 0.4, (k, n))]
        ]
        if not mcc:
            textbook = partial(t_tests, *(own.mean(axis=0) for own in runs))
            return Experiment(comparing(runs), {"score": rates}, textbook)
        gold = rng.random(n) < 0.5  # so the true MCC is twice the accuracy, less 1
        rows = [np.stack(np.broadcast_arrays(gold, own == gold), axis=2) * 1.0 for own in runs]
        call = comparing(rows, metric=_mcc(), resamples=RESAMPLES)
        return Experiment(call, {"mcc": 2 * rates - 1})

    return draw


@cache
def _mcc():
    return howsure.score([0, 1], references=[0, 1], metric="mcc").evidence[0].metric


def whole_runs(rng, n, null):
    """A score for each of n/10 seeds a system, with unequal spreads."""
    count, centres = n // 10, np.array([84.0, 84.0 if null else 84.5])
    scores = rng.normal(centres[:, None], [[0.2], [0.5]], (2, count))
    table = {
        "system": ["a"] * count + ["b"] * count,
        "seed": [*range(count)] * 2,
        "score": scores.ravel(),
    }
    return Experiment(
        partial(howsure.compare, table),
        {"score": centres},
        partial(t_tests, *scores, unpaired=True),
    )


def _macro(pair, subject, truth, **options):
    def textbook():
        own = [subject == at for at in range(subject.max() + 1)]
        return [
            t_limits(*(values[at] for at in own), weights=[1 / len(own)] * len(own))
            for values in (pair[1], pair[1] - pair[0])
        ]

    call = comparing(pair, {"subject": subject}, by="subject", **options)
    return Experiment(call, {"score": truth}, textbook)


def marks(rng, rates, subject):
    """0/1 scores at two systems' rates for each subject. Most luck is the item's own."""
    size = len(subject)
    luck = np.where(rng.random((2, size)) < 0.7, rng.random(size), rng.random((2, size)))
    return (luck < rates[:, subject]) * 1.0


def strata(rng, n, null):
    """Five subjects of unequal size, with high rates that are new in each experiment."""
    subject = np.arange(5).repeat(np.array([4, 3, 1, 1, 1]) * n // 10)
    rate = rng.uniform(0.6, 0.99, 5)
    rate = np.array([rate, rate if null else rate**0.6])
    return _macro(marks(rng, rate, subject), subject, rate.mean(axis=1))


def subjects(rng, n, null):
    """57 subjects of n/57 items, as in a sample of MMLU."""
    subject, rate = np.arange(57).repeat(n // 57), rng.uniform(0.3, 0.85, 57)
    rate = np.array([rate, rate if null else rate + 0.063])
    return _macro(marks(rng, rate, subject), subject, rate.mean(axis=1))


def rated_subjects(rng, n, null):
    """Ten subjects of n/10 ratings from 1 to 10."""
    population = populations.ratings(10, 0.25)
    pair = swapped(population[:, rng.integers(population.shape[1], size=n)], rng, null)
    return _macro(pair, np.arange(n) % 10, population.mean(axis=1), bounds=(1, 10))


def documents(rng, n, null):
    """Log-normal lengths, and losses that are lower in longer documents. No model is run."""
    tokens, losses = populations.document_losses()
    index = rng.integers(len(tokens), size=n)
    (metric,) = registry.build(registry.choose("perplexity"), MetricContext())
    evidence = [
        Scores(
            system=name,
            task="text",
            metric=metric,
            rows=np.column_stack([own, tokens[index]])[None],
        )
        for name, own in zip("ab", swapped(losses[:, index], rng, null), strict=True)
    ]
    truth = np.exp(losses.sum(axis=1) / tokens.sum())
    call = partial(howsure.compare, howsure.Result(evidence=tuple(evidence)))
    return Experiment(call, {"perplexity": truth})


_FUNCTIONS = {
    "error_rate": lambda errors, words: sum(errors) / sum(words),
    "median": lambda errors, _: statistics.median(errors),
}


@cache
def _utterances():
    """Groups of three with one speaker: each system's word errors, and log-normal lengths."""
    rng = np.random.default_rng(19)
    words = np.ceil(rng.lognormal(2.5, 0.6, (100_000, 3)))
    rates = 0.15 * rng.gamma(6, 1 / 6, (100_000, 1)) * rng.gamma(3, 1 / 3, (2, 100_000, 3))
    return (words * rates * np.array([1, 0.8])[:, None, None]), words


def corpus_function(name, *, clustered=False):
    """A user's `corpus=True` metric, on n utterances or on n speakers' three."""
    function = _FUNCTIONS[name]
    metric = howsure.metric(function, name=name, corpus=True, higher_is_better=False)

    @cache
    def truth():
        errors, words = _utterances()
        return [function(own.ravel().tolist(), words.ravel().tolist()) for own in errors]

    def draw(rng, n, null):
        errors, words = _utterances()
        speakers, size = rng.integers(len(words), size=n), 3 if clustered else 1
        cluster = np.arange(n).repeat(size)
        pair = swapped(errors[:, speakers, :size].reshape(2, -1), rng, null, cluster)
        options = {"meta": {"speaker": cluster}, "cluster": "speaker"} if clustered else {}
        call = partial(
            howsure.score,
            dict(zip("ab", pair, strict=True)),
            references=words[speakers, :size].ravel(),
            metric=metric,
            resamples=1000,
            **options,
        )
        return Experiment(call, {name: truth()})

    return draw
