"""The coverage study's part for `rank` and `agree`.

A scenario draws one experiment of size n, and says which figures' intervals held the truth. The
truths are planted, or come from scikit-learn, statsmodels and krippendorff on the whole population.
"""

import json
import zlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from statistics import fmean

import krippendorff
import numpy as np
from scipy.special import expit, roots_hermitenorm
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

import howsure
from simulations.populations import DATA
from simulations.study import CLOSE, TIMES_AS_MANY

POINTS = 400 / np.log(10)


@dataclass(frozen=True)
class Scenario:
    name: str
    draw: Callable
    real: bool = False


def simulate(scenario, n, replications, *, run_on=False):
    """Each figure's coverage."""
    rng, held = np.random.default_rng([zlib.crc32(scenario.name.encode()), n]), defaultdict(list)
    for more in (replications, replications * (TIMES_AS_MANY - 1)):
        for _ in range(more):
            for figure, share in scenario.draw(rng, n).items():
                held[figure].append(share)
        found = {figure: fmean(shares) for figure, shares in held.items()}
        if not (run_on and broken_promises(scenario.name, n, found, -CLOSE)):
            break
    return found


def broken_promises(name, n, shares, slack=0.0):
    floor = 0.92 if "clusters" in name else 0.93
    low = {figure: share for figure, share in shares.items() if share < floor - slack}
    return [f"{name}, n = {n}: {figure} covers {share:.1%}" for figure, share in low.items()]


def _covers(low, high, truth):
    """A refusal to give an interval counts as a miss."""
    return low is not None and low <= truth <= high


def _board(votes, strengths, **options):
    """Systems are named by their places in `strengths`. Groups that never met stand alone."""
    result = howsure.rank(votes, **options)
    ratings, ranks = [], []
    for e in result.estimates:
        rivals = strengths[[int(x.system) for x in result.estimates if x.slice == e.slice]]
        own = strengths[int(e.system)]
        ratings.append(_covers(e.low, e.high, 1000 + POINTS * (own - rivals.mean())))
        # Equal systems may stand in any order, so each must have all their ranks.
        best, worst = 1 + (rivals > own).sum(), (rivals >= own).sum()
        ranks.append(e.details["rank_low"] <= best and worst <= e.details["rank_high"])
    gaps = [
        _covers(c.low, c.high, POINTS * (strengths[int(c.system)] - strengths[int(c.baseline)]))
        for c in result.comparisons
    ]
    return {"ratings": fmean(ratings), "differences": fmean(gaps), "all ranks": all(ranks)}, result


def _pairs(rng, n, systems):
    a = rng.integers(systems, size=n)
    return a, (a + rng.integers(1, systems, n)) % systems


def _votes(rng, a, b, p, ties):
    """A tie is half a win, so it takes equally from both sides' chances."""
    tie, luck = ties * 2 * np.minimum(p, 1 - p), rng.random(len(p))
    return {
        "a": a,
        "b": b,
        "winner": np.where(luck < tie, "tie", np.where(luck < p + tie / 2, "a", "b")),
    }


def planted(rng, n, systems, spread, ties):
    strengths = spread * rng.normal(size=systems)
    a, b = _pairs(rng, n, systems)
    return _board(_votes(rng, a, b, expit(strengths[a] - strengths[b]), ties), strengths)[0]


def lengths(rng, n):
    """Some systems write more, and twice the length is worth 87 points."""
    strengths, wordiness = rng.normal(0, 0.5, (2, 3))
    a, b = _pairs(rng, n, 3)
    x, y = (np.exp(wordiness[side] + rng.normal(0, 0.6, n)) for side in (a, b))
    votes = _votes(rng, a, b, expit(strengths[a] - strengths[b] + 1.5 * (x - y) / (x + y)), 0.3)
    try:
        found, result = _board({**votes, "length_a": x, "length_b": y}, strengths, control="length")
    except howsure.HowsureError:
        return dict.fromkeys(("ratings", "differences", "all ranks", "length's effect"), False)
    effect = result.extra["controls"][0]
    return {**found, "length's effect": _covers(effect["low"], effect["high"], POINTS * 0.5)}


@cache
def _prompted():
    """Five systems whose strengths differ by prompt, and the fit to all prompts together."""
    strengths, (x, w) = np.linspace(-0.6, 0.6, 5), roots_hermitenorm(40)
    a, b = np.triu_indices(5, 1)
    p = expit((strengths[a] - strengths[b])[:, None] + 2**0.5 * x) @ w / w.sum()
    return strengths, _logistic(a, b, p, 1 - p)


def _logistic(a, b, wins, losses):
    rows = np.identity(max(a.max(), b.max()) + 1)
    x, y = np.tile(rows[a] - rows[b], (2, 1)), np.repeat([1, 0], len(a))
    model = LogisticRegression(C=np.inf, fit_intercept=False, tol=1e-10, max_iter=1000)
    return model.fit(x, y, np.concatenate([wins, losses])).coef_[0]


def prompts(rng, n):
    strengths, truth = _prompted()
    prompt = np.arange(n).repeat(rng.geometric(1 / 8, n))
    own = strengths + rng.normal(size=(n, 5))
    a, b = _pairs(rng, len(prompt), 5)
    votes = _votes(rng, a, b, expit(own[prompt, a] - own[prompt, b]), 0.3)
    return _board({**votes, "prompt": prompt}, truth, cluster="prompt")[0]


@cache
def _arena():
    """The votes among the eight systems that have most."""
    given = json.loads((DATA / "chatbot-arena/chatbotarena_20240814.json").read_text())
    pairs, counts = np.array(given["X"]), np.array(given["Y"])
    chosen = np.argsort(-np.bincount(pairs.ravel(), counts.sum(axis=1).repeat(2)))[:8]
    kept = np.isin(pairs, chosen).all(axis=1)
    (a, b), counts = np.searchsorted(np.sort(chosen), pairs[kept]).T, counts[kept]
    halves = counts[:, 2:].sum(axis=1) / 2
    return a, b, counts, _logistic(a, b, counts[:, 0] + halves, counts[:, 1] + halves)


def arena(rng, n):
    a, b, counts, truth = _arena()
    pair, kind = np.divmod(rng.choice(counts.size, n, p=counts.ravel() / counts.sum()), 4)
    return _board(
        {"a": a[pair], "b": b[pair], "winner": np.array(["a", "b", "tie", "tie"])[kind]}, truth
    )[0]


def _classes(shares, right, raters, size=50_000):
    """Items by raters. Each rater names the true class, or else guesses."""
    rng = np.random.default_rng(0)
    truth, guesses = (rng.choice(len(shares), (size, width), p=shares) for width in (1, raters))
    return np.where(rng.random(guesses.shape) < right, truth, guesses).astype(float)


def _stars(raters, size=50_000):
    """Ratings of 1 to 5 that crowd at the top, from raters of unequal strictness."""
    rng = np.random.default_rng(0)
    felt = rng.normal(size=(size, 1)) + rng.normal(np.linspace(0, 0.4, raters), 0.6, (size, raters))
    return 1.0 + np.digitize(felt, [-2, -1.2, -0.4, 0.5])


def _close(wild, size=50_000):
    """Two raters of 1 to 10 who are seldom more than a step apart, but for a `wild` share."""
    rng = np.random.default_rng(0)
    felt = (rng.normal(6.5, 1.6, (size, 1)) + rng.normal(0, 0.4, (size, 2))).round().clip(1, 10)
    return np.where(rng.random((size, 2)) < wild / 2, rng.integers(1, 11, (size, 2)), felt)


def _cebab():
    given = json.loads((DATA / "agreement/cebab_stars_human_annotations.json").read_text())
    items = sorted({item for own in given.values() for item in own})
    table = np.array([[own.get(item, np.nan) for own in given.values()] for item in items])
    return np.tile(table, (20, 1))  # so that drawing without replacement is as good as with


def _alpha(table, scale):
    return krippendorff.alpha(table.T, level_of_measurement=scale)


ORACLES = {
    "cohen_kappa": lambda table: cohen_kappa_score(*table.T),
    "cohen_kappa_linear": lambda table: cohen_kappa_score(*table.T, weights="linear"),
    "cohen_kappa_quadratic": lambda table: cohen_kappa_score(*table.T, weights="quadratic"),
    "fleiss_kappa": lambda table: fleiss_kappa(aggregate_raters(table)[0]),
    **{
        f"krippendorff_alpha_{scale}": partial(_alpha, scale=scale)
        for scale in ("nominal", "ordinal", "interval", "ratio")
    },
}


def labels(population, *metrics, together=1):
    """With `together`, items come in clusters of that many, each with a difficulty of its own."""

    @cache
    def known():
        table = population()
        hard = np.nanstd(table, axis=1) + np.random.default_rng(0).normal(0, 0.3, len(table))
        return table[np.argsort(hard)].reshape(-1, together, table.shape[1]), {
            m: ORACLES[m](table) for m in metrics
        }

    def draw(rng, n):
        clusters, truth = known()
        table = clusters[rng.integers(len(clusters), size=n)].reshape(n * together, -1)
        item, rater = np.nonzero(~np.isnan(table))
        long = {
            "item": item,
            "rater": rater,
            "label": table[item, rater].astype(int),
            "doc": item // together,
        }
        result = howsure.agree(long, metric=metrics, cluster="doc" if together > 1 else None)
        # Where every rating is the same, the coefficient is rightly called undefined.
        found = (e for e in result.estimates if e.slice is None and e.value is not None)
        return {f"`{e.metric}`": _covers(e.low, e.high, truth[e.metric]) for e in found}

    return draw


NOMINAL, ORDINAL = "krippendorff_alpha_nominal", "krippendorff_alpha_ordinal"
SCENARIOS = (
    Scenario("rank: 5 systems, many ties", partial(planted, systems=5, spread=0.5, ties=0.5)),
    Scenario("rank: 5 systems far apart", partial(planted, systems=5, spread=1.5, ties=0)),
    Scenario("rank: 8 equal systems", partial(planted, systems=8, spread=0, ties=0.3)),
    Scenario("rank: a length effect", lengths),
    Scenario("rank: n prompts as clusters", prompts),
    Scenario("rank: Chatbot Arena, 8 systems", arena, real=True),
    Scenario(
        "agree: 2 raters, 2 classes",
        labels(partial(_classes, [0.5, 0.5], 0.9, 2), "cohen_kappa", NOMINAL),
    ),
    Scenario(
        "agree: 2 raters, 10% in one class",
        labels(partial(_classes, [0.9, 0.1], 0.8, 2), "cohen_kappa", NOMINAL),
    ),
    Scenario(
        "agree: 2 raters, 1 to 5",
        labels(partial(_stars, 2), "cohen_kappa", "cohen_kappa_linear", "cohen_kappa_quadratic"),
    ),
    Scenario(
        "agree: 2 close raters, 1 to 10",
        labels(partial(_close, 0), "cohen_kappa_quadratic", ORDINAL),
    ),
    Scenario(
        "agree: 2 close raters, 5% slips",
        labels(partial(_close, 0.05), "cohen_kappa_quadratic", ORDINAL),
    ),
    Scenario(
        "agree: 2 raters, 12 classes",
        labels(partial(_classes, np.arange(1, 13) / 78, 0.9, 2), "cohen_kappa"),
    ),
    Scenario(
        "agree: 3 raters, 12 classes",
        labels(partial(_classes, np.arange(1, 13) / 78, 0.9, 3), "fleiss_kappa", NOMINAL),
    ),
    Scenario(
        "agree: 3 raters, 1 to 5",
        labels(
            partial(_stars, 3),
            "fleiss_kappa",
            ORDINAL,
            "krippendorff_alpha_interval",
            "krippendorff_alpha_ratio",
        ),
    ),
    Scenario(
        "agree: 10 raters, 5% in one class",
        labels(partial(_classes, [0.95, 0.05], 0.85, 10), NOMINAL),
    ),
    Scenario(
        "agree: n clusters of 5", labels(partial(_stars, 2), "cohen_kappa", ORDINAL, together=5)
    ),
    Scenario("agree: CEBaB", labels(_cebab, NOMINAL, ORDINAL), real=True),
)
BY_NAME = {scenario.name: scenario for scenario in SCENARIOS}
