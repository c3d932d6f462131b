"""How far judges agree with people, and with each other."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from howsure.agreement.coefficients import ALPHA, COHEN, RAW, WEIGHTED, RatedItems, pairable
from howsure.agreement.reading import Ratings
from howsure.core import defaults
from howsure.core.arrays import factorize, texts
from howsure.core.findings import Estimate
from howsure.core.grouping import grouped
from howsure.core.options import Options
from howsure.io.coded_columns import Coded
from howsure.judging.verdicts import Judgment, Verdicts

PANEL = "panel"

_Rating = tuple[str, str, str, float]
"""What was rated, the item that it belongs to, who rated it, and the verdict."""


def with_people(verdicts: Verdicts, human: Verdicts, options: Options) -> Iterator[Estimate]:
    """Each verdict, in either order, is set against each person's label on the same question."""
    labels = grouped(human.readable, lambda row: row.question)
    for judge, rows in grouped(verdicts.readable, lambda row: row.judge).items():
        pairs = [(row, label) for row in rows for label in labels.get(row.question, ())]
        ratings = [
            (f"{at:09}", row.item, who, _value(row))
            for at, pair in enumerate(pairs)
            for who, row in zip(("judge", "person"), pair, strict=True)
        ]
        metrics = (RAW, WEIGHTED[1] if verdicts.mode == "rate" else COHEN)
        yield from _measured(judge, ratings, metrics, verdicts, options)


def among_judges(verdicts: Verdicts, options: Options) -> Iterator[Estimate]:
    """On pairs, each judge's two orders are first made one verdict: a win, a loss or a tie."""
    pairwise = verdicts.mode == "pairwise"
    ratings = [
        (
            repr(question),
            question[0],
            judge,
            0.5 + float(np.sign(round(value - 0.5, 9))) / 2 if pairwise else value,
        )
        for question, own in verdicts.by_judge(soft=False).items()
        for judge, value in own.items()
    ]
    name = PANEL
    while name in verdicts.judges:
        name = f"whole {name}"
    return _measured(name, ratings, (RAW, ALPHA), verdicts, options)


def _value(row: Judgment) -> float:
    return row.for_question(row.said or 0.0)


def _measured(
    name: str, rows: Sequence[_Rating], metrics: Sequence[str], verdicts: Verdicts, options: Options
) -> Iterator[Estimate]:
    if not rows:
        return
    # Among many systems no side of a pair means anything, so each pair goes in both ways round.
    mirrored = verdicts.mode == "pairwise" and len(verdicts.systems) > 2
    rows = [
        *rows,
        *((f"-{what}", item, who, 1 - value) for what, item, who, value in rows if mirrored),
    ]
    subjects, items, raters, values = zip(*rows, strict=True)
    labels = verdicts.labels.get(options.cluster or "")
    units = [labels[item] for item in items] if labels else items
    steps, given = np.unique(values, return_inverse=True)
    ratings = Ratings(
        task=verdicts.task,
        items=Coded.sorted(*factorize(texts(subjects))),
        raters=Coded.sorted(*factorize(texts(raters))),
        given=Coded(given, list(map(str, steps))),
        values=steps,
        labels={"unit": Coded.sorted(*factorize(texts(units)))},
    )
    if (paired := pairable(ratings, np.arange(len(rows)))) is None:
        return
    clustered = len(paired.labels["unit"].names) < len(paired.items.names)
    scale = "interval" if verdicts.mode == "rate" else "nominal"
    item_of = dict(zip(subjects, items, strict=True))
    rated = RatedItems(
        paired,
        scale,
        replace(options, cluster="unit" if clustered else None),
        defaults.AGREEMENT_BAR,
        copies=len(paired.items.names) / len({item_of[what] for what in paired.items.names}),
    )
    for found in map(rated.estimate, metrics):
        yield replace(found, system=name, n=found.n // (1 + mirrored))
