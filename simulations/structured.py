"""The coverage study's part for tagging, speech, retrieval, probabilities and several labels.

A population is two systems' rows on many items, and its own value is the truth.
"""

import gzip
import json
import zlib
from functools import cache, partial

import numpy as np
from rapidfuzz.distance import Levenshtein
from scipy.special import expit, softmax

from howsure.analysis.analyse import analyse
from howsure.core.classes import Classes
from howsure.core.options import Options
from howsure.core.scores import Layout, Scores
from howsure.io.conll import read_conll
from howsure.io.files import File
from howsure.metrics import registry
from howsure.metrics.context import MetricContext
from simulations.experiments import Experiment, comparing, swapped
from simulations.populations import DATA
from simulations.targets import missed

FIGURES = ("score", "difference", "power", "textbook_power", "false_verdicts")
_USEFUL_POWER = 0.4
_SIZE, _PER_CLUSTER = 200_000, 5


def _metric(name, classes=(), kind="class"):
    spec = registry.parse_metric(name).for_predictions(kind)
    return spec.build(MetricContext(classes=Classes(tuple(map(str, classes)))))


def _measured(metric, gold, *systems):
    return metric, np.array([metric.measure(said, [(own,) for own in gold]) for said in systems])


def _wnut(name, only=None):
    """mic-cis and uh_ritual; with `only`, on one type of entity."""
    files = ["emerging.test.annotated", "submissions/mic-cis.txt", "submissions/uh_ritual.txt.gz"]
    tags = [read_conll(File.at(DATA / "wnut17" / file), ("tags",)).values("tags") for file in files]
    if only:
        tags = [[[t if t.endswith(only) else "O" for t in own] for own in side] for side in tags]
    return _measured(_metric(name), *tags)


def _good_taggers(name):
    """As on CoNLL-2003: F1 near 0.9, 1.6 entities a sentence, and errors that come together."""
    rng = np.random.default_rng(1)
    gold, hard = rng.negative_binomial(3, 0.65, _SIZE), rng.beta(0.5, 6, _SIZE)
    shared, sides = rng.binomial(gold, hard), []
    for rate in (0.05, 0.025):
        missed = shared + rng.binomial(gold - shared, rate)
        spurious = rng.binomial(missed, 0.7) + rng.poisson(rate / 2, _SIZE)
        sides.append(np.column_stack([gold, gold - missed + spurious, gold - missed]))
    return _metric(name), np.array(sides, dtype=float)


def _earnings(name):
    """Google and Amazon on utterances of 5 to 30 words, cut where both agree with the truth."""
    rng, texts = np.random.default_rng(2), [[], [], []]
    for line in gzip.decompress((DATA / "earnings21/eval10.jsonl.gz").read_bytes()).splitlines():
        sides = [json.loads(line)[key].lower().split() for key in ("reference", "google", "amazon")]
        blocks = (Levenshtein.opcodes(sides[0], side).as_matching_blocks() for side in sides[1:])
        a, b = ({m.a + i: m.b + i for m in own for i in range(m.size)} for own in blocks)
        start = (0, 0, 0)
        for place in sorted(a.keys() & b.keys()):
            if place - start[0] >= rng.integers(5, 60):
                end = place, a[place], b[place]
                for own, side, first, last in zip(texts, sides, start, end, strict=True):
                    own.append(" ".join(side[first:last]))
                start = end
    return _measured(_metric(name), *texts)


def _clean_speech():
    """As on LibriSpeech: WER near 3%, and most utterances right."""
    rng = np.random.default_rng(3)
    words, hard = np.ceil(rng.lognormal(2.8, 0.6, _SIZE)).astype(int), rng.beta(0.6, 25, _SIZE)
    shared, zeros = rng.binomial(words, hard), np.zeros(_SIZE)
    edits = [shared + rng.binomial(words, hard * share) for share in (0.6, 0.3)]
    return _metric("wer"), np.array([np.column_stack([e, zeros, zeros, words]) for e in edits])


def _rankings(name):
    """100 documents, a few of them relevant, on topics of unlike difficulty."""
    rng, size = np.random.default_rng(4), 20_000
    grades = (rng.random((size, 100)) < rng.beta(1, 30, (size, 1))) * rng.integers(
        1, 4, (size, 100)
    )
    grades[:, 0] = 1
    signal = (grades > 0) * rng.gamma(3, 0.6, (size, 1))
    shared = rng.normal(size=grades.shape)
    noises = (0.8 * shared + 0.6 * rng.normal(size=grades.shape) for _ in range(2))
    orders = (np.argsort(-(k * signal + e)).tolist() for k, e in zip((1, 1.1), noises, strict=True))
    judged = [{at: grade for at, grade in enumerate(row) if grade} for row in grades.tolist()]
    return _measured(_metric(name), judged, *orders)


def _real_chances(file, name):
    """A real classifier, and first a copy of it with noise in its logits."""
    table = np.loadtxt(DATA / "probabilities" / file, delimiter=",", skiprows=1)
    gold, chances = table[:, 1].astype(int), table[:, 2:] / table[:, 2:].sum(axis=1, keepdims=True)
    noise = np.random.default_rng(5).normal(0, 0.8, chances.shape)
    noisy = softmax(np.log(chances + 1e-300) + noise, axis=1)
    metric = _metric(name, range(chances.shape[1]))
    if name == "log_loss":  # as the analysis learns from a run's probabilities
        metric = metric.given_least(np.median(chances.min(axis=1)))
    return _measured(metric, gold.astype(str), noisy, chances)


def _two_classes(name, share=0.5, gaps=(1.3, 1.6), heats=(1, 1)):
    """Normal scores whose means are a gap apart. At a heat of 1 a system is calibrated."""
    rng = np.random.default_rng(6)
    gold, shared, systems = rng.random(_SIZE) < share, rng.normal(size=_SIZE), []
    for gap, heat in zip(gaps, heats, strict=True):
        scores = gap * (gold - 0.5) + 0.8 * shared + 0.6 * rng.normal(size=_SIZE)
        chance = expit((gap * scores + np.log(share / (1 - share))) / heat)
        systems.append(np.column_stack([1 - chance, chance]))
    return _measured(_metric(name, range(2)), gold.astype(int).astype(str), *systems)


def _rare_positives():
    """One item in fifty. The second system is as good, but blind to 15% of them."""
    rng = np.random.default_rng(9)
    gold = rng.random(_SIZE) < 0.02
    noticed = gold, gold & (rng.random(_SIZE) > 0.15)
    chances = (expit(rng.normal(size=_SIZE) + 4 * own - 4) for own in noticed)
    systems = (np.column_stack([1 - chance, chance]) for chance in chances)
    return _measured(_metric("auroc", range(2)), gold.astype(int).astype(str), *systems)


def _label_sets(name, size=12, gaps=(2.0, 2.2)):
    """The kth label is on 40/k% of the items. The rare ones are the harder."""
    rng, shares = np.random.default_rng(7), 0.4 / np.arange(1, size + 1)
    gold, shared, systems = rng.random((50_000, size)) < shares, rng.normal(size=(50_000, size)), []
    for gap in gaps:
        scores = gap * (gold - 0.5) + 0.8 * shared + 0.6 * rng.normal(size=gold.shape)
        systems.append(gap * scores + np.log(shares / (1 - shares)) > 0)
    lists = ([list(map(str, np.flatnonzero(row))) for row in own] for own in (gold, *systems))
    return _measured(_metric(name, range(size), "labels"), *lists)


_OF_CHANCES = ("auroc", "log_loss", "brier", "ece")
REAL = {
    **{f"{n}, WNUT17": partial(_wnut, n) for n in ("span_f1", "span_precision", "span_recall")},
    "span_f1, WNUT17's groups": partial(_wnut, "span_f1", "group"),
    **{f"{name}, Earnings-21": partial(_earnings, name) for name in ("wer", "cer")},
    **{f"{name}, IMDB": partial(_real_chances, "imdb.csv.gz", name) for name in _OF_CHANCES},
    **{f"{n}, 20 Newsgroups": partial(_real_chances, "20news.csv.gz", n) for n in _OF_CHANCES},
}
MADE_UP = {
    "span_f1, near 0.9": partial(_good_taggers, "span_f1"),
    "span_f1, in clusters": partial(_good_taggers, "span_f1"),
    "wer, near 3%": _clean_speech,
    **{n: partial(_rankings, n) for n in ("map", "mrr", "ndcg@10", "precision@10", "recall@10")},
    "auroc, near 0.85": partial(_two_classes, "auroc"),
    "auroc, in clusters": partial(_two_classes, "auroc"),
    "auroc, 20% positive": partial(_two_classes, "auroc", 0.2, (2.0, 2.4)),
    "auroc, 2% positive": _rare_positives,
    "log_loss, calibrated": partial(_two_classes, "log_loss"),
    "ece, both calibrated": partial(_two_classes, "ece", 0.5, (0.8, 3.0)),
    "ece, one overconfident": partial(_two_classes, "ece", 0.5, (1.6, 1.6), (0.3, 1)),
    **{f"{n}, 12 labels": partial(_label_sets, n) for n in ("micro_f1", "macro_f1", "exact_match")},
    "macro_f1, 50 labels": partial(_label_sets, "macro_f1", 50, (3.0, 3.6)),
}
SCENARIOS = REAL | MADE_UP
OWN_SIZES = {"auroc, 2% positive": (300, 1000, 3000)}
"""With fewer items, many samples have no positive one, and so no value."""


@cache
def _population(name):
    metric, pair = SCENARIOS[name]()
    if name.endswith("in clusters"):  # of items that are alike in how well the first system does
        statistic = metric.statistic(pair[0])
        pull = statistic.left_out(None) if statistic.left_out else pair[0, :, 0] - pair[0, :, 2]
        noise = np.random.default_rng(8).normal(0, pull.std(), len(pull))
        pair = pair[:, np.argsort(pull + noise)]
    return metric, pair, [metric.statistic(rows).value() for rows in pair]


def _sample(name, rng, n):
    """Both systems' rows, and any clusters. Then `n` counts those, of five items each."""
    pair = _population(name)[1]
    items = rng.integers(pair.shape[1], size=n)
    if not name.endswith("in clusters"):
        return pair[:, items], None
    items = (items // _PER_CLUSTER * _PER_CLUSTER)[:, None] + np.arange(_PER_CLUSTER)
    return pair[:, items.ravel()], np.arange(n).repeat(_PER_CLUSTER)


def experiment(name, rng, n, null):
    """For the study of `power`, to which the higher truth is the better."""
    (metric, _, truths), (sample, clusters) = _population(name), _sample(name, rng, n)
    grouping = {} if clusters is None else {"labels": {"doc": clusters}, "cluster": "doc"}
    call = comparing(swapped(sample, rng, null, clusters)[:, None], metric=metric, **grouping)
    return Experiment(call, {"score": [t if metric.higher_is_better else -t for t in truths]})


def _compared(metric, pair, clusters, **options):
    grouping = {}
    if clusters is not None:
        grouping = {"labels": {"doc": clusters.astype(str)}, "layout": Layout(cluster="doc")}
    sides = zip("ab", pair, strict=True)
    evidence = [
        Scores(system=s, task="t", metric=metric, rows=r[None], **grouping) for s, r in sides
    ]
    result = analyse(evidence, Options(**options))
    return result.estimates[1], result.comparisons[0]


def broken_promises(name, n, shares, slack=0.0):
    """The systems are fixed, so power is held to its target only where they can be told apart."""
    floor_slack = slack + (0.01 if name.endswith("in clusters") else 0)
    has_power = shares["textbook_power"] >= _USEFUL_POWER
    faults = missed(shares | {"textbook_power": 0}, FIGURES[:2], floor_slack)
    faults += missed(shares, (), slack) if has_power else []
    return [f"{name}, n = {n}: {fault}" for fault in dict.fromkeys(faults)]


def simulate(name, n, replications):
    """No interval counts as a miss."""
    metric, _, (a, b) = _population(name)
    rng, seen = np.random.default_rng([zlib.crc32(name.encode()), n]), []

    def covers(figure, truth):
        return figure.low is not None and figure.low <= truth <= figure.high

    def is_shown(figure):
        return figure.low is not None and (figure.low > 0 if b > a else figure.high < 0)

    for _ in range(replications):
        sample, clusters = _sample(name, rng, n)
        e, c = _compared(metric, sample, clusters)
        textbook = _compared(metric, sample, clusters, method="normal")[1]
        null = _compared(metric, swapped(sample, rng, True, clusters), clusters)[1]
        shown = c.verdict != "inconclusive" and is_shown(c)
        figures = covers(e, b), covers(c, b - a), shown, is_shown(textbook)
        seen.append((*figures, null.verdict != "inconclusive"))
    return dict(zip(FIGURES, np.mean(seen, axis=0).tolist(), strict=True))
