"""The coverage study's part for `judge`: calibration, length control, and false alarms."""

import csv
from collections import defaultdict
from functools import cache, partial
from statistics import fmean

import numpy as np
from scipy.special import expit

import howsure
from howsure.judging.calibration import calibrate
from howsure.judging.length_control import at_equal_length
from howsure.stats.means import Moments, bounded_mean
from simulations import populations
from simulations.populations import DATA

FLOOR, ALPHA = 0.93, 0.05
BIASES = {"position-bias", "length-bias", "self-preference"}
_SHARES = {"left": 1.0, "tie": 0.5, "right": 0.0}


@cache
def llmfao():
    """For each of 2,139 pairs, the left answer's share of the win: by GPT-4, and by the crowd."""
    shares = []
    for name in ("gpt4-crowd-comparisons.csv", "crowd-comparisons.csv"):
        votes = defaultdict(list)
        with (DATA / "llmfao" / name).open() as stream:
            for row in csv.DictReader(stream):
                votes[int(row["id"])].append(_SHARES[row["winner"]])
        shares.append([fmean(votes[pair]) for pair in sorted(votes)])
    return np.array(shares)


@cache
def good_judge():
    """A system that people prefer 85% of the time, and a judge that errs on one pair in ten."""
    rng = np.random.default_rng(0)
    human = rng.random(100_000) < 0.85
    return np.array([human ^ (rng.random(len(human)) < 0.1), human], dtype=float)


@cache
def _rated(error, wild=0.0):
    """A judge's and people's ratings of two systems. A share of the judge's is `wild`."""
    rng, human = np.random.default_rng(0), populations.ratings(10, 0.3)
    judge = (human + 0.5 + rng.normal(0, error, human.shape)).round().clip(1, 10)
    lost = rng.random(human.shape) < wild
    return np.array([np.where(lost, rng.integers(1, 11, human.shape), judge), human])


def _score(*options):
    return _rated(*options)[:, 1]


def _difference(*options):
    return np.diff(_rated(*options), axis=1)[:, 0]


def _consistency():
    """SummEval's ratings of fluency, which stand for a judge of its ratings of consistency."""
    return np.array([populations.summeval("M8", own) for own in ("fluency", "consistency")])


JUDGES = {
    "Wins, GPT-4 on LLMFAO": (llmfao, (0, 1)),
    "Wins, a judge right on 90%": (good_judge, (0, 1)),
    "Ratings of 1 to 10": (partial(_score, 0.7), (1, 10)),
    "Their difference": (partial(_difference, 0.7), (-9, 9)),
    "Ratings, 3% of the judge's at random": (partial(_score, 0.7, 0.03), (1, 10)),
    "Difference, 3% at random": (partial(_difference, 0.7, 0.03), (-9, 9)),
    "SummEval, fluency as a judge of consistency": (_consistency, (1, 5)),
}
REAL = {"Wins, GPT-4 on LLMFAO", "SummEval, fluency as a judge of consistency"}
LABELS = (30, 50, 200)


def textbook_ppi(judge, human):
    """PPI++ as published: the normal interval. The first of the judge's items are the labelled."""
    said, rest = judge[: len(human)], judge[len(human) :]
    trust = np.cov(human, said)[0, 1] / (1 + len(said) / len(rest)) / judge.var(ddof=1)
    errors = human - (trust := np.clip(trust, 0, 1)) * said
    value = trust * rest.mean() + errors.mean()
    reach = 1.96 * np.sqrt(errors.var() / len(said) + trust**2 * rest.var() / len(rest))
    return value - reach, value + reach


def calibration(name, labels, replications, items=2139):
    """Coverage and mean width: the default's, the textbook's, `padded`, and each source's alone."""
    population, bounds = JUDGES[name]
    rng, (judge, human) = np.random.default_rng(labels), population()
    truth, found = human.mean(), []
    for _ in range(replications):
        drawn = rng.integers(len(judge), size=items)
        known = np.where(np.arange(items) < labels, human[drawn], np.nan)
        ppi, padded = (
            calibrate(judge[drawn], known, bounds, 1 - ALPHA, whole=whole)
            for whole in (False, True)
        )
        unchecked = bounded_mean(Moments.of(judge[drawn]), bounds, 1 - ALPHA)
        each = [(own.low, own.high) for own in (ppi.found, padded.found, ppi.alone, unchecked)]
        each.insert(1, textbook_ppi(judge[drawn], known[:labels]))
        found.append([(low <= truth <= high, high - low) for low, high in each])
    return np.mean(found, axis=0)


def length_control(n, replications):
    """A system that writes more, before a judge that likes that. At equal length it wins 40%."""
    rng, held = np.random.default_rng(n), 0
    for _ in range(replications):
        a, b = np.exp(rng.normal([[6.3], [6]], 0.4, (2, n)))
        # Not in the form that is fitted, as no real judge's is.
        wins = (rng.random(n) < expit(np.log(0.4 / 0.6) + 3 * (a - b) / (a + b))).astype(float)
        found = at_equal_length(wins, a - b, np.arange(n), 1 - ALPHA)
        held += found.low <= 0.4 <= found.high
    return held / replications


def verdicts(rng, n, first=0.0, longer=0.0, own=0.0):
    """Judge `acme-judge` has these leanings, in log-odds, and `other` has none."""
    quality, lengths = rng.normal(size=n), rng.integers(50, 500, (2, n))
    rows = defaultdict(list)
    for judge, weight in (("acme-judge", 1), ("other", 0)):
        lead = quality + weight * (own + longer * np.sign(lengths[0] - lengths[1]))
        for sign in (1, -1):
            a, b = ("acme-chat", "rival")[::sign]
            won = rng.random(n) < expit(sign * lead + weight * first)
            columns = {
                "item": range(n),
                "judge": [judge] * n,
                "a": [a] * n,
                "b": [b] * n,
                "winner": np.where(won, "a", "b"),
                "length_a": lengths[::sign][0],
                "length_b": lengths[::sign][1],
            }
            for name, cells in columns.items():
                rows[name].extend(cells)
    return dict(rows)


def flagged(n, replications, **leanings):
    """How often each bias gets its note, and how often any does."""
    rng = np.random.default_rng(n)
    notes = [
        {note.code for note in howsure.judge_audit(verdicts(rng, n, **leanings)).notes} & BIASES
        for _ in range(replications)
    ]
    return {
        **{code: fmean(code in own for own in notes) for code in BIASES},
        "any": fmean(map(bool, notes)),
    }
