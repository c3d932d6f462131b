"""Verdicts as each system's scores by item, beside the people's."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Self

import numpy as np

from howsure.core.arrays import Floats
from howsure.judging.verdicts import BOUNDS, Question, Verdicts

_Score = tuple[float, float, float]
"""The judge's, the people's or NaN, and how much longer the answer is than its rival or NaN."""


@dataclass(frozen=True, eq=False)
class Series:
    """A row for each item; among several rivals, for each item and rival."""

    items: list[str]
    judge: Floats
    human: Floats
    lead: Floats
    rivals: int

    @classmethod
    def of(cls, rows: Mapping[tuple[str, str], _Score]) -> Self | None:
        if not rows:
            return None
        judge, human, lead = np.array(list(rows.values())).T
        return cls(
            [item for item, _ in rows], judge, human, lead, len({rival for _, rival in rows})
        )


@dataclass(frozen=True)
class SystemSeries:
    scores: Mapping[str, Mapping[tuple[str, str], _Score]]
    """By system, then by item and rival. Outside a pairwise contest the rival is empty."""
    pairwise: bool

    def of(self, system: str) -> Series | None:
        return Series.of(self.scores.get(system, {}))

    def pair(self, system: str, baseline: str) -> tuple[Series, Series] | None:
        """The two on the items that both have; in a contest, against each other."""
        ours, theirs = (self.scores.get(name, {}) for name in (system, baseline))
        rivals = (baseline, system) if self.pairwise else ("", "")
        items = [item for item, rival in ours if rival == rivals[0] and (item, rivals[1]) in theirs]
        first, second = (
            Series.of({(item, rival): own[item, rival] for item in items})
            for own, rival in zip((ours, theirs), rivals, strict=True)
        )
        return (first, second) if first and second else None


def series_of(
    verdicts: Verdicts, human: Verdicts | None, questions: Collection[Question]
) -> SystemSeries:
    """A checklist's score on an item is the weighted share of its criteria that are met.

    People's counts only where they checked all those that the judge did.
    """
    labels = human.scores if human else {}
    parts: dict[str, dict[tuple[str, str], list[tuple[float, _Score]]]] = {}
    for question in questions:
        for system, rival, score in _seen_by_each(
            verdicts, question, labels.get(question, math.nan)
        ):
            own = parts.setdefault(system, {}).setdefault((question[0], rival), [])
            own.append((verdicts.about[question].weight, score))
    scores = {
        system: {key: _weighted(each) for key, each in own.items()} for system, own in parts.items()
    }
    return SystemSeries(scores, verdicts.mode == "pairwise")


def _weighted(parts: list[tuple[float, _Score]]) -> _Score:
    if len(parts) == 1:
        return parts[0][1]
    weights = [weight for weight, _ in parts]
    judge, human, lead = (
        fmean(column, weights if any(weights) else None)
        for column in zip(*(s for _, s in parts), strict=True)
    )
    return judge, human, lead


def _seen_by_each(
    verdicts: Verdicts, question: Question, label: float
) -> Iterator[tuple[str, str, _Score]]:
    _, first, second, _ = question
    # Calibration holds with any prediction, so the middle serves where the judge gave none.
    score = verdicts.scores.get(question, fmean(BOUNDS[verdicts.mode]))
    lead = length_lead(verdicts, question)
    yield first, second, (score, label, lead)
    if second:
        yield second, first, (1 - score, 1 - label, -lead)


def length_lead(verdicts: Verdicts, question: Question) -> float:
    """How much longer the answer of the question's first system is; NaN if that is unknown."""
    row = verdicts.about[question]
    if row.lengths is None:
        return math.nan
    a, b = row.lengths[::-1] if row.swapped else row.lengths
    return a - b
