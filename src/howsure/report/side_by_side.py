"""Several systems' items in one order, with each item's scores: what was fixed, and what broke."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from howsure.core.arrays import TEXT, Bools, Floats, Ints, Texts
from howsure.core.scores import Scores
from howsure.core.traces import Trace
from howsure.core.values import as_text
from howsure.metrics.item_scores import TOLERANCE, ItemScores, scores_of_items


class SideBySide:
    """The first system is the baseline. Items pair as they do in the analysis."""

    def __init__(self, sides: Sequence[Scores]) -> None:
        self.sides = [scores.in_given_order() for scores in sides]
        self._names = [scores.names() for scores in self.sides]
        paired_by = self._names
        if any(scores.ids is None for scores in sides):
            longest = max(self._names, key=len)
            paired_by = [longest[: scores.n] for scores in self.sides]
        skipped = [item.id for scores in sides for item in scores.skipped]
        order = dict.fromkeys(name for names in (*paired_by, skipped) for name in names)
        self.ids = list(order)
        """All that any system has, with those that failed and were left out."""
        positions = dict(zip(order, range(len(order)), strict=True))
        self.places: Ints = np.full((len(sides), len(order)), -1)
        """Systems × items: where each item is among a system's own, or −1."""
        for places, names in zip(self.places, paired_by, strict=True):
            places[[positions[name] for name in names]] = np.arange(len(names))

    @cached_property
    def scores(self) -> list[ItemScores]:
        """Each system's, or none if the metric gives an item no score."""
        scores = (scores_of_items(side.metric, side.rows) for side in self.sides)
        return [graded for graded in scores if graded]

    @cached_property
    def values(self) -> Floats:
        """Systems × items: the mean over repeats, or NaN."""
        values = np.full(self.places.shape, np.nan)
        for row, places, graded in zip(values, self.places, self.scores, strict=False):
            row[places >= 0] = graded.values.mean(axis=0)[places[places >= 0]]
        return values

    @cached_property
    def gains(self) -> Floats:
        """For each system after the first, how much better than that it does on each item."""
        gaps = self.values[1:] - self.values[0]
        gaps[np.abs(gaps) <= TOLERANCE] = 0
        return np.asarray(gaps if self.sides[0].metric.higher_is_better else -gaps)

    @property
    def fixed(self) -> Bools:
        return np.asarray((self.gains > 0).any(axis=0))

    @property
    def broken(self) -> Bools:
        return np.asarray((self.gains < 0).any(axis=0))

    @cached_property
    def right(self) -> Bools:
        """Systems × items: whether it has full marks."""
        return self.scores[0].is_best(self.values) if self.scores else self.places < -1

    @property
    def wrong(self) -> Bools:
        has_best = bool(self.scores) and self.scores[0].best is not None
        return np.asarray(~self.right & ~np.isnan(self.values) & has_best)

    @cached_property
    def different(self) -> Bools:
        """By their scores if the metric is a mean, and else by their predictions."""
        is_shared = (self.places >= 0).all(axis=0)
        if self.sides[0].metric.kind == "mean" or not all(side.traces for side in self.sides):
            return np.asarray(self.fixed | self.broken)
        said = (
            {frozenset(map(as_text, self._predictions(s, item))) for s in range(len(self.sides))}
            for item in range(len(self.ids))
        )
        return np.asarray(is_shared & np.array([len(answers) > 1 for answers in said]))

    def widest_first(self, chosen: Bools) -> Ints:
        """Equal gaps are in a fixed random order, or the first would all be of one topic."""
        items = np.random.default_rng(0).permutation(np.flatnonzero(chosen))
        gaps = np.nan_to_num(np.abs(self.gains[:, items])).max(axis=0, initial=0)
        return items[np.argsort(-gaps, kind="stable")]

    @cached_property
    def labels(self) -> dict[str, Texts]:
        """Each from the first system that has it for an item."""
        labels: dict[str, Texts] = {}
        for scores, places in reversed(list(zip(self.sides, self.places, strict=True))):
            for name, values in scores.labels.items():
                merged = labels.setdefault(name, np.full(len(self.ids), "", dtype=TEXT))
                merged[places >= 0] = values[places[places >= 0]]
        skipped = {item.id: item for scores in self.sides for item in scores.skipped}
        for position in np.flatnonzero((self.places < 0).all(axis=0)):
            for name, values in labels.items():
                values[position] = skipped[self.ids[position]].labels.get(name, "")
        return labels

    def traces(self, side: int, item: int) -> Sequence[Trace]:
        traces = self.sides[side].traces
        return traces.of(self._name(side, item)) if traces else []

    def _predictions(self, side: int, item: int) -> Sequence[object]:
        traces = self.sides[side].traces
        return traces.predictions(self._name(side, item)) if traces else []

    def names(self, side: int) -> list[str]:
        """What one system calls the items."""
        names, pairs = self._names[side], zip(self.places[side].tolist(), self.ids, strict=True)
        return [names[place] if place >= 0 else name for place, name in pairs]

    def _name(self, side: int, item: int) -> str:
        place = self.places[side, item]
        return self._names[side][place] if place >= 0 else self.ids[item]
