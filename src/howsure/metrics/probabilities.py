"""Metrics of predicted probabilities: log loss, the Brier score and calibration error."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import numpy as np

from howsure.core.arrays import Floats, Ints, as_array, distinct, mapped
from howsure.core.classes import Classes
from howsure.core.errors import HowsureError
from howsure.core.metric import Bounds, Caution, Metric, PredictionKind, References
from howsure.core.settings import Setting
from howsure.core.statistic import Statistic
from howsure.metrics.context import MetricContext
from howsure.metrics.mean import Mean
from howsure.metrics.padded import Bias, Padded
from howsure.stats.resampling import Design

BINS = 15
_LEAST = float(np.finfo(float).eps)
"""A probability of 0 counts as this, as in scikit-learn."""
_FEWEST_HARD = 10
_UNSEEN_LOSS = 7.0
"""That of a confident mistake, at about 1 in 1,000."""


@dataclass(frozen=True, kw_only=True)
class OfProbabilities(Metric):
    """A prediction is a probability for each class, in their order; or NaNs, if it is missing."""

    takes: PredictionKind | None = "probabilities"
    higher_is_better: bool = False
    classes: Classes

    def measure(self, predictions: Sequence[Any], references: Sequence[References]) -> Floats:
        if any(len(gold) != 1 for gold in distinct(references)):
            raise HowsureError(f"{self.name} takes one right class for each item")
        places = {name: place for place, name in enumerate(self.classes.names)}
        codes = mapped(lambda golds: places[str(self.classes.find(golds[0]))], references)
        gold, chances = as_array(codes, np.int64), np.asarray(predictions, dtype=float)
        if (missing := np.isnan(chances[:, 0])).any():
            chances = np.where(missing[:, None], self.worst(gold), chances)
        return self.rows_of(chances, gold)

    def worst(self, gold: Ints) -> Floats:
        """What a missing prediction counts as: certain of a wrong class."""
        size = len(self.classes.names)
        return np.eye(size)[(gold + 1) % size]

    def cautions(
        self, predictions: Sequence[Any], references: Sequence[References]
    ) -> Iterator[Caution]:
        chances = np.asarray(predictions)
        if len(chances) >= _FEWEST_HARD and not ((chances != 0) & (chances != 1)).any():
            gist = "Every probability is 0 or 1, so these look like labels and not scores: {}."
            yield Caution("hard-labels", gist)

    @abstractmethod
    def rows_of(self, chances: Floats, gold: Ints) -> Floats: ...


@dataclass(frozen=True, kw_only=True)
class WithNoWorst(OfProbabilities):
    def worst(self, gold: Ints) -> Floats:
        raise HowsureError(
            f"an item has no probabilities, and {self.name} has no worst score to give it; add "
            "them, or use --failed skip"
        )


@dataclass(frozen=True, kw_only=True)
class Brier(OfProbabilities, Mean):
    """Summed over the classes; but of two, that of one."""

    def rows_of(self, chances: Floats, gold: Ints) -> Floats:
        errors = chances.copy()
        errors[np.arange(len(gold)), gold] -= 1
        squares = np.einsum("ij,ij->i", errors, errors).clip(max=2)
        return np.asarray(squares[:, None] / (2 if chances.shape[1] == 2 else 1))


@dataclass(frozen=True, kw_only=True)
class LogLoss(WithNoWorst, Mean, Padded):
    """In nats."""

    kind = "mean"
    unseen: float = field(default=_UNSEEN_LOSS, compare=False)
    """The loss that a confident mistake would have."""

    def given_least(self, probability: float) -> "LogLoss":
        """For a system that typically gives its least likely class this much."""
        return replace(self, unseen=max(_UNSEEN_LOSS, -math.log(max(probability, _LEAST))))

    def rows_of(self, chances: Floats, gold: Ints) -> Floats:
        right = chances[np.arange(len(gold)), gold]
        return np.asarray(-np.log(right.clip(_LEAST, 1 - _LEAST))[:, None])

    def reach(self, rows: Floats, value: float) -> Bounds:
        return value, max(self.unseen, 1.3 * float(rows.max())) - value

    def cautions(
        self, predictions: Sequence[Any], references: Sequence[References]
    ) -> Iterator[Caution]:
        yield from super().cautions(predictions, references)
        if zeros := int((self.measure(predictions, references) >= -math.log(_LEAST)).sum()):
            gist = (
                "A probability of 0 for the right class counts as a log loss of 36, which may "
                "outweigh the rest: {}."
            )
            yield Caution("zero-probability", gist, zeros)


@dataclass(frozen=True, kw_only=True)
class CalibrationError(WithNoWorst, Padded):
    """A row is the probability of the likeliest class, and whether that is right."""

    bins: int

    def rows_of(self, chances: Floats, gold: Ints) -> Floats:
        return np.column_stack([chances.max(axis=1), chances.argmax(axis=1) == gold])

    def _gaps(self, rows: Floats) -> Floats:
        """Each item's excess of confidence, in the column of its bin."""
        used, column = np.unique(bin_of(rows[:, 0], self.bins), return_inverse=True)
        gaps = np.zeros((len(rows), len(used)))
        gaps[np.arange(len(rows)), column] = rows[:, 0] - rows[:, 1]
        return gaps

    def statistic(self, rows: Floats) -> Statistic:
        terms = np.column_stack([self._gaps(rows), np.ones(len(rows))])
        return Statistic(len(rows), lambda s: np.abs(s[:, :-1]).sum(axis=1) / s[:, -1], terms)

    def reach(self, rows: Floats, value: float) -> Bounds:
        return value + 1, 1 - value

    def bias(self, rows: Floats, design: Design) -> Bias:
        """Noise adds to a bin's absolute gap, by less the further its true gap is from 0.

        That is taken to be one standard error nearer than it was seen. With more items, only the
        part of a gap that is beyond its noise grows.
        """
        gaps = design.totals(self._gaps(rows))
        errors = np.sqrt(len(gaps) * gaps.var(axis=0))
        sizes = np.abs(gaps.sum(axis=0))[errors > 0] / errors[errors > 0]

        def bias(times: float) -> Bounds:
            seen = np.sqrt(1 + times * (sizes**2 - 1).clip(min=0))
            excess = list(map(_folded_excess, (seen - 1).tolist()))
            return float(errors[errors > 0] @ excess) / len(rows) / math.sqrt(times), 0.0

        return bias


def _folded_excess(mean: float) -> float:
    """E|X| − mean, for a normal X with a standard deviation of 1."""
    return math.sqrt(2 / math.pi) * math.exp(-(mean**2) / 2) - mean * math.erfc(mean / math.sqrt(2))


def bin_of(confidence: Floats, bins: int) -> Ints:
    """Bins of equal width, each with its upper edge (Guo et al., 2017)."""
    edges = np.arange(1, bins) / bins
    return np.searchsorted(edges, confidence.round(12), side="left")


def classes_for(context: MetricContext) -> Classes:
    if context.classes is None:
        raise HowsureError(f"{context.name} is for tasks with classes; choose another --metric")
    return context.classes


def brier(context: MetricContext) -> Brier:
    classes = classes_for(context)
    bounds = 0.0, 1.0 if len(classes.names) == 2 else 2.0
    return Brier(name="brier", label="Brier score", classes=classes, bounds=bounds)


def log_loss(context: MetricContext) -> LogLoss:
    classes = classes_for(context)
    return LogLoss(name="log_loss", label="log loss", classes=classes, bounds=(0.0, math.inf))


def ece(
    context: MetricContext,
    *,
    bins: Annotated[int, Setting("how many bins of equal width.", within=(1, 100))] = BINS,
) -> CalibrationError:
    return CalibrationError(
        name="ece",
        label="ECE",
        signature=f"bins:{bins}",
        classes=classes_for(context),
        bounds=(0.0, 1.0),
        percent=True,
        bins=bins,
    )
