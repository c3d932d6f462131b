"""The coverage study's part for `power`: whether `compare`, at the size given, finds the gap."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from statistics import fmean, median

import numpy as np

import howsure
from simulations import draws, populations, structured
from simulations.draws import means
from simulations.scenarios import FIVE, HIGH, PROBLEMS, SIMILARITIES, TEN

PROMISED = (0.76, 0.85)
"""Where `power` promises 80%."""
PILOTS, PILOT_SIZE = 100, 500


@dataclass(frozen=True)
class Plan:
    draw: Callable
    stated: dict | None = None
    """What `power` is told in place of a pilot."""
    real: bool = False
    pilot_size: int = PILOT_SIZE


def _of(population, stated=None, *, real=False, **options):
    return Plan(means(population, **options), stated, real)


def _agreeing(rng, n, null):
    """0/1 scores that differ on a fifth of the items, and by five points."""
    cells = rng.choice(4, n, p=[0.6, 0.075, 0.125, 0.2])
    return draws.of_means(np.array([cells < 2, cells % 2 == 0], dtype=float), (0.675, 0.725))


_CLOSE = partial(populations.similarities, 0.003)
SCENARIOS = {
    "0/1, `--agreement`": Plan(_agreeing, {"agreement": 0.8}),
    "0/1": Plan(_agreeing),
    "similarities, `--sd`": _of(SIMILARITIES, {"sd": 0.025, "paired": True}),
    "similarities": _of(SIMILARITIES),
    "similarities, a small gap": _of(_CLOSE),
    "similarities, unpaired": _of(SIMILARITIES, unpaired=True),
    "similarities near 0.95, unpaired": _of(HIGH, unpaired=True),
    "similarities, `--method padded`": _of(SIMILARITIES, method="padded"),
    "ratings of 1 to 5": _of(FIVE, bounds=(1, 5)),
    "ratings of 1 to 10": _of(TEN, bounds=(1, 10)),
    "ratings of 1 to 10, unpaired": _of(TEN, bounds=(1, 10), unpaired=True),
    "problems by 32 samples": _of(PROBLEMS),
    "near 1, with a long tail": _of(populations.rare_failures),
    "CRUXEval pass rates": _of(populations.cruxeval, real=True),
    "SQuAD F1": _of(lambda: populations.squad()[0], real=True),
    "SummEval ratings": _of(populations.consistency, real=True, bounds=(1, 5)),
    "unbounded, mild skew": _of(populations.mildly_skewed),
    "unbounded, log-normal": _of(populations.log_normal),
    "clusters, SQuAD articles": Plan(draws.articles, real=True),
    "5 seeds": Plan(draws.seeds((5, 5), (0.05, 0.05))),
}
_POOLED = (
    "span_f1, WNUT17",
    "span_f1, in clusters",
    "wer, near 3%",
    "cer, Earnings-21",
    "map",
    "ndcg@10",
    "auroc, IMDB",
    "auroc, 20 Newsgroups",
    "auroc, in clusters",
    "auroc, 2% positive",
    "log_loss, IMDB",
    "log_loss, 20 Newsgroups",
    "brier, IMDB",
    "ece, IMDB",
    "ece, 20 Newsgroups",
    "ece, one overconfident",
    "micro_f1, 12 labels",
    "macro_f1, 12 labels",
    "macro_f1, 50 labels",
)
_WITH_RARE_CLASSES = ("auroc, 2% positive", "macro_f1, 50 labels")
PLANS = SCENARIOS | {
    name: Plan(
        partial(structured.experiment, name),
        real=name in structured.REAL,
        pilot_size=3000 if name in _WITH_RARE_CLASSES else PILOT_SIZE,
    )
    for name in _POOLED
}


def simulate(name, replications, pilots=PILOTS):
    """The median size that `power` gave, and how often `compare` then found the true gap."""
    plan, rng = PLANS[name], np.random.default_rng(zlib.crc32(name.encode()))
    sizes, found = [], []
    for _ in range(pilots):
        pilot = plan.draw(rng, plan.pilot_size, False)
        a, b = pilot.truths["score"]
        sources = () if plan.stated else pilot.call.args
        given = plan.stated or pilot.call.keywords
        answer = howsure.power(*sources, effect=abs(b - a), **given).extra["power"]
        if answer["n"] is None:  # out of reach with so few seeds, by this pilot
            continue
        sizes.append(answer.get("clusters") or answer["n"])
        for _ in range(replications // pilots):
            (c,) = plan.draw(rng, sizes[-1], False).call().comparisons
            found.append(c.verdict == ("better" if b > a else "worse"))
    return round(median(sizes)), fmean(found)


def broken_promises(name, delivered, slack=0.0):
    kept = PROMISED[0] - slack <= delivered <= PROMISED[1] + slack
    return [] if kept else [f"`power` on {name}: {delivered:.1%} for a promised 80%"]
