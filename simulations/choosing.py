"""The coverage study's part for choosing among many. Each kind of cell has its own figures."""

import gzip
import json
import zlib
from dataclasses import replace
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import ndtri

import howsure
from simulations.populations import DATA
from simulations.targets import FLOOR, LEAST_POWER, MOST_FALSE

REAL = ("CRUXEval", "MBPP", "LiveCodeBench")
MOST_WORK = dict(zip(REAL, (0.15, 0.25, 0.20), strict=True))
LEAST_GAIN = dict(zip(REAL, (2.3, 1.5, 2.3), strict=True))
HAIR, BEYOND_MARGIN = "twenty rivals one item behind", "twenty just past a margin of 0.05"
NOISE, FLIPPED = "CRUXEval, with a history of noise", "one of the history, with 4% made wrong"
FAR_AHEAD = "one 20 points ahead of 19"
BOARDS = {
    "20 equal": ([0.6] * 20, 0.0),
    "20 equal, alike on the items": ([0.6] * 20, 0.7),
    "20 equal, near 0.95": ([0.95] * 20, 0.3),
    "3 equal": ([0.6] * 3, 0.0),
    "one 5 points ahead of 19": ([0.65] + [0.6] * 19, 0.3),
    FAR_AHEAD: ([0.8] + [0.6] * 19, 0.3),
}
"""Each system's true rate, and the correlation of their luck on an item."""
TIES = {
    "0/1, 60 items each way of 500": [1.0] * 60 + [-1.0] * 60 + [0.0] * 380,
    "small gains, and 5 total failures in 500": [1 / 99] * 495 + [-1.0] * 5,
}
PAIRS = {"0/1, 45 items against 25 of 400": [1.0] * 45 + [-1.0] * 25 + [0.0] * 330}


def _rng(*key):
    return np.random.default_rng(zlib.crc32(repr(key).encode()))


def _means(rows):
    return {key: float(np.mean([row[key] for row in rows])) for key in rows[0]}


def _medians(rows, *keys):
    return {key: float(np.median([row[key] for row in rows])) for key in keys}


def _holds(interval, truth):
    return interval.low - 1e-12 <= truth <= interval.high + 1e-12


@cache
def benchmark(name):
    """Systems × items, from 0 to 1."""
    if name == "LiveCodeBench":
        with gzip.open(DATA / "livecodebench/performances_generation.json.gz") as stream:
            frame = pd.DataFrame(json.load(stream)["performances"])
        return frame.pivot(index="model", columns="question_id", values="pass@1").to_numpy() / 100
    (path,) = (DATA / name.lower()).glob("per_problem_results_*")
    frame = pd.read_json(path, lines=True)
    return frame.pivot(index="model", columns="example_id", values="pass1").to_numpy(float)


def _sources(scores, items=None):
    """With `items`, each system has only those, under their ids."""
    items = np.arange(scores.shape[1]) if items is None else items
    return {f"s{at}": {"item": items, "score": row[items]} for at, row in enumerate(scores)}


def _drawn(scores, items):
    """As runs with `--limit`, which record how many items there were."""
    setup = {"data": {"items": scores.shape[1]}, "items": len(items)}
    read = howsure.compare(_sources(scores, items), baseline="s0").evidence
    return howsure.Result(evidence=tuple(replace(own, setup=setup) for own in read))


def _rights(rng, rates, n, correlation):
    luck = np.sqrt(correlation) * rng.normal(size=n)
    luck = luck + np.sqrt(1 - correlation) * rng.normal(size=(len(rates), n))
    return (luck < ndtri(rates)[:, None]).astype(float)


def pick_best(name, orders):
    rng, margin = _rng(name), 0.05 if name == BEYOND_MARGIN else None
    if name in REAL:
        scores = benchmark(name)
    else:
        rights = [300] + [274 if margin else 299] * 20
        scores = np.array([rng.permutation(500) < right for right in rights], dtype=float)
    truths, earlier, seen = scores.mean(axis=1), howsure.compare(_sources(scores)), []
    for seed in range(orders):
        result = howsure.compare(earlier, pick_best=True, margin=margin, seed=seed)
        best = result.extra["best"]
        kept = [int(system[1:]) for system in best["systems"]]
        seen.append(
            {
                "work": best["evaluations"] / best["evaluations_available"],
                "kept": int(truths.argmax()) in kept,
                "covers": _holds(result.estimates[kept[0]], truths[kept[0]]),
            }
        )
    return _means(seen) | _medians(seen, "work")


def history(name, n, replications):
    """Each system in turn, and its difference from the next best, with the others as history."""
    rng = _rng(name, n)
    scores = benchmark(name if name in REAL else "CRUXEval")
    scores, seen = scores[np.argsort(scores.mean(axis=1))], []
    size = scores.shape[1]

    @cache
    def others(*left_out):
        rest = np.delete(scores, () if name == FLIPPED else left_out, axis=0)
        rest = _rights(rng, np.full(len(rest), 0.5), size, 0.0) if name == NOISE else rest
        renamed = {f"h{system}": source for system, source in _sources(rest).items()}
        return howsure.compare(renamed, baseline="hs0")

    for turn in range(replications):
        at = turn % len(scores)
        rival, items = at - 1 if at else 1, rng.choice(size, n, replace=False)
        both = scores[[rival, at]]
        if name == FLIPPED:
            both[1, rng.choice(np.argsort(-both[1])[: size // 8], size // 25, replace=False)] = 0
        (e,) = howsure.compare(_sources(both[1:], items), history=others(at)).estimates
        (c,) = howsure.compare(_sources(both, items), history=others(at, rival)).comparisons
        (plain,) = howsure.compare(_drawn(both[1:], items), finite=True).estimates
        width = (e.high - e.low) / (plain.high - plain.low)
        seen.append(
            {
                "gain": width**-2,
                "worth": e.details["items_worth"] / n,
                "width": width,
                "covers": _holds(e, both[1].mean()),
                "difference": _holds(c, both[1].mean() - both[0].mean()),
                "difference_gain": c.details["history_gain"],
                "error": (e.value - both[1].mean()) ** 2,
                "plain_error": both[1].var(ddof=1) * (1 / n - 1 / size),
            }
        )
    found = _means(seen) | _medians(seen, "gain", "worth", "width", "difference_gain")
    true_gain = found.pop("plain_error") / found.pop("error")
    return {"gain": found["gain"], "true_gain": true_gain} | found


def winner(name, replications):
    rng, (rates, correlation), seen = _rng(name), BOARDS[name], []
    ranks = [(1 + sum(r > rate for r in rates), sum(r >= rate for r in rates)) for rate in rates]
    for _ in range(replications):
        scores = _rights(rng, np.array(rates), 200, correlation)
        estimates = howsure.compare({f"s{at}": row for at, row in enumerate(scores)}).estimates
        at = int(scores.mean(axis=1).argmax())
        top = estimates[at]
        plain = stats.binomtest(int(scores[at].sum()), 200).proportion_ci(method="wilson")
        seen.append(
            {
                "covers": _holds(top, rates[at]),
                "plain": _holds(plain, rates[at]),
                "width": (top.high - top.low) / (plain.high - plain.low),
                "ranks": all(
                    e.details["rank_low"] <= first and last <= e.details["rank_high"]
                    for e, (first, last) in zip(estimates, ranks, strict=True)
                ),
            }
        )
    return _means(seen)


def stopping(name, orders):
    gaps = np.array({**TIES, **PAIRS}[name])
    both = {"old": np.maximum(0, -gaps), "new": np.maximum(0, gaps)}
    seen = []
    for seed in range(orders):
        finite, usual = (
            howsure.compare(both, until_decided=True, finite=is_finite, seed=seed).comparisons[0]
            for is_finite in (True, False)
        )
        seen.append(
            {
                "decided": finite.verdict != "inconclusive",
                "items": finite.n,
                "covers": _holds(finite, gaps.mean()),
                "usual_decided": usual.verdict != "inconclusive",
                "usual_items": usual.n,
            }
        )
    return _means(seen) | _medians(seen, "items", "usual_items")


def sampled(rate, n, replications):
    """Of 500 items: a system, a better one, and one that ties with the first."""
    rng, size, seen = _rng(rate, n), 500, []
    error = np.sqrt(1 / n - 1 / size)
    gain = min((1 - rate) * 0.8, 2.5 * np.sqrt(rate * (1 - rate)) * error)
    for _ in range(replications):
        scores = _rights(rng, np.array([rate, rate + gain]), size, 0.7)
        swapped = rng.permuted(scores[0])
        runs = _drawn(np.array([*scores, swapped]), np.arange(n))
        truth, gaps = scores[1].mean() - scores[0].mean(), (scores[1] - scores[0])[:n]
        result = howsure.compare(runs, finite=True, baseline="s0", correction="none")
        better, tied = result.comparisons
        seen.append(
            {
                "score": _holds(result.estimates[0], scores[0].mean()),
                "difference": _holds(better, truth),
                "power": better.verdict == "better",
                "textbook_power": gaps.mean()
                > stats.t.ppf(0.975, n - 1) * gaps.std(ddof=1) * error,
                "false_verdicts": tied.verdict != "inconclusive",
            }
        )
    return _means(seen)


def plateau(replications):
    """Ten steps on 300 items, which gain 8 points at each up to the fourth."""
    rng, seen = _rng("plateau"), []
    rates = 0.4 + 0.08 * np.minimum(np.arange(10), 3)
    for _ in range(replications):
        scores = _rights(rng, rates, 300, 0.8)
        result = howsure.compare({f"step={at}": row for at, row in enumerate(scores)}, x="step")
        found = result.extra["curves"][0]["plateau"]
        at = int(found["x"]) if found else 9
        gains = (
            stats.ttest_rel(scores[b], scores[a], alternative="greater").pvalue < 0.025
            for a, b in combinations(range(3, 10), 2)
        )
        seen.append(
            {
                "late": at > 3,
                "right": at == 3,
                "covers": not found or rates[-1] - rates[at] <= found["most_gain"],
                "textbook_late": any(gains),
            }
        )
    return _means(seen)


CELLS = [
    *((("pick-best", name), name in REAL) for name in (*REAL, HAIR, BEYOND_MARGIN)),
    *((("history", name, n), True) for name in (*REAL, NOISE, FLIPPED) for n in (30, 100)),
    *((("winner", name), False) for name in BOARDS),
    *((("stopping", name), False) for name in (*TIES, *PAIRS)),
    *((("sampled", rate, n), False) for rate in (0.6, 0.95) for n in (100, 400)),
    (("plateau",), False),
]


def simulate(kind, *arguments):
    """The last argument is the replications. A real benchmark is taken in 200 orders."""
    if kind == "pick-best" and arguments[0] in REAL:
        return pick_best(arguments[0], min(200, arguments[1]))
    kinds = {"pick-best": pick_best, "history": history, "winner": winner, "stopping": stopping}
    return {**kinds, "sampled": sampled, "plateau": plateau}[kind](*arguments)


def broken_promises(cell, found, slack=0.0):
    kind, name, n = (*cell, None, None)[:3]
    least = dict.fromkeys(("covers", "score", "difference", "ranks"), FLOOR - slack)
    least["kept"] = 0.95 - slack
    most = {"false_verdicts": MOST_FALSE + slack, "late": MOST_FALSE + slack}
    if kind == "pick-best" and name in REAL:
        most["work"] = MOST_WORK[name] + slack
    if kind == "history" and name in REAL and n == 100:
        least["gain"] = LEAST_GAIN[name] * (1 - slack)
    if name in (NOISE, FAR_AHEAD):
        most["width"] = 1.05 if name == NOISE else 1.15
    if name in TIES:
        most["decided"] = 0.05 + slack
    if kind == "sampled":
        least["power"] = LEAST_POWER * found["textbook_power"] - slack
    missed = [key for key in least if key in found and found[key] < least[key]]
    missed += [key for key in most if key in found and found[key] > most[key]]
    return [f"{', '.join(map(str, cell))}: {key} is {found[key]:.3f}" for key in missed]
