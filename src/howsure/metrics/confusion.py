"""Metrics of a confusion table: F1, macro F1 and Matthews' correlation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np

from howsure.core.arrays import Floats
from howsure.core.classes import Classes
from howsure.core.errors import HowsureError
from howsure.core.metric import Bounds, Caution, Metric, PredictionKind, References
from howsure.core.statistic import Statistic
from howsure.metrics.context import MetricContext
from howsure.metrics.hidden_labels import hidden_labels

_NO_CLASS = -1
MOST_ITEMS_BY_CLASSES = 20_000_000


@dataclass(frozen=True, kw_only=True)
class Confusion(Metric):
    """A row is the gold class and the predicted one, as positions in `classes`."""

    kind = "confusion"
    takes: PredictionKind | None = "class"
    bounds: Bounds | None = (0.0, 1.0)
    percent: bool = True
    classes: Classes
    formula: Callable[[Floats, Floats, Floats], Floats] = field(compare=False, repr=False)
    """Of the weight of each class that is gold, that is predicted, and that is both."""

    def measure(self, predictions: Sequence[Any], references: Sequence[References]) -> Floats:
        size = len(self.classes.names)
        if size * len(references) > MOST_ITEMS_BY_CLASSES:
            raise HowsureError(
                f"{self.name} is limited to {MOST_ITEMS_BY_CLASSES:,} items × classes, and this "
                f"is {len(references):,} × {size:,}; use accuracy, or --limit"
            )
        if any(len(gold) != 1 for gold in references):
            raise HowsureError(f"{self.name} takes one reference per item; use accuracy")
        places: dict[str | None, int] = {name: i for i, name in enumerate(self.classes.names)}

        @cache
        def code(label: Any) -> int:
            return _NO_CLASS if label is None else places.get(self.classes.find(label), _NO_CLASS)

        gold = np.array([code(reference[0]) for reference in references], dtype=float)
        predicted = np.array([code(prediction) for prediction in predictions], dtype=float)
        if size == 2:  # there is only one way to be wrong
            predicted = np.where(predicted == _NO_CLASS, 1 - gold, predicted)
        return np.column_stack([gold, predicted])

    def statistic(self, rows: Floats) -> Statistic:
        size = len(self.classes.names)
        gold, predicted = rows.T.astype(np.int64)
        if size == 2:  # the four cells themselves are fewer terms than the margins
            cells = np.eye(4).take(2 * gold + predicted, axis=0)
            return Statistic(len(rows), lambda sums: self._of_cells(sums.reshape(-1, 2, 2)), cells)
        marks = np.eye(size + 1, size)  # the last row, of no class, is all zeros
        terms = np.hstack([marks[gold], marks[predicted], marks[gold] * marks[predicted]])
        return Statistic(len(rows), lambda sums: self.formula(*np.split(sums, 3, axis=1)), terms)

    def cautions(
        self, predictions: Sequence[Any], references: Sequence[References]
    ) -> Iterator[Caution]:
        return hidden_labels(predictions, references)

    def _of_cells(self, cells: Floats) -> Floats:
        gold, predicted = cells[:, :, 0] + cells[:, :, 1], cells[:, 0] + cells[:, 1]
        return self.formula(gold, predicted, cells.diagonal(axis1=1, axis2=2))


def ratio(above: Floats, below: Floats) -> Floats:
    """0 where there is nothing to divide by, as is the convention for F1 and MCC."""
    return np.where(below > 0, above / below, 0.0)


def f1(context: MetricContext, *, positive: str | None = None) -> Confusion:
    """The F1 of one class: `positive`, or else the task's own."""
    classes = context.known_classes()
    positive = replace(classes, positive=positive or classes.positive).positive_class()
    index = classes.names.index(positive)

    def formula(gold: Floats, predicted: Floats, both: Floats) -> Floats:
        return ratio(2 * both[:, index], gold[:, index] + predicted[:, index])

    signature = f"positive:{positive}"
    return Confusion(name="f1", label="F1", signature=signature, classes=classes, formula=formula)


def macro_f1(context: MetricContext) -> Confusion:
    """The mean F1 of the classes that are gold or predicted at least once."""

    def formula(gold: Floats, predicted: Floats, both: Floats) -> Floats:
        present = (gold + predicted > 0).sum(axis=1)
        return ratio(ratio(2 * both, gold + predicted).sum(axis=1), present)

    classes = context.known_classes()
    return Confusion(name="macro_f1", label="macro F1", classes=classes, formula=formula)


def micro_f1(context: MetricContext) -> Confusion:
    """Of all the classes' counts together. With one label an item, it is accuracy."""

    def formula(gold: Floats, predicted: Floats, both: Floats) -> Floats:
        return ratio(both.sum(axis=1), gold.sum(axis=1))

    classes = context.known_classes()
    return Confusion(name="micro_f1", label="micro F1", classes=classes, formula=formula)


def mcc(context: MetricContext) -> Confusion:
    """Matthews' correlation, in Gorodkin's (2004) form for any number of classes."""

    def formula(gold: Floats, predicted: Floats, both: Floats) -> Floats:
        ones = np.ones(gold.shape[1])
        total = gold @ ones
        unanswered = total - predicted @ ones
        covariance = (both @ ones) * total - (gold * predicted) @ ones
        spreads = (total**2 - gold**2 @ ones) * (total**2 - predicted**2 @ ones - unanswered**2)
        return np.clip(ratio(covariance, np.sqrt(spreads)), -1, 1)

    classes = context.known_classes()
    return Confusion(name="mcc", label="MCC", classes=classes, formula=formula, bounds=(-1.0, 1.0))
