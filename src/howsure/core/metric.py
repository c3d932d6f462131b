"""The interface of a metric: statistics for each item, and a function of weights on them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np

from howsure.core.arrays import Floats
from howsure.core.errors import HowsureError
from howsure.core.statistic import Statistic

if TYPE_CHECKING:
    from howsure.core.model import Output
    from howsure.core.task import Item

Kind = Literal["mean", "confusion", "corpus", "pearson", "spearman", "function", "resampled"]
PredictionKind = Literal[
    "class",
    "number",
    "text",
    "json",
    "loss",
    "program",
    "tags",
    "ranking",
    "labels",
    "probabilities",
]
Bounds = tuple[float, float]
References = tuple[Any, ...]
"""An item's right answers, as JSON values. Empty if it has no answer."""


class Caution(NamedTuple):
    """What a metric has to say of some predictions, for a note."""

    code: str
    gist: str
    """With `{}` where the system is to be named."""
    items: int = 0
    """How many it is about, if not all."""


@dataclass(frozen=True, kw_only=True)
class Metric(ABC):
    """Measures each item once, and reduces any weighting of those rows to a value.

    `howsure.metric` makes one from a function. Subclass this for a metric of summed counts, such as
    BLEU, which is then far quicker to resample. `kind` chooses the default interval and test.
    """

    kind: ClassVar[Kind] = "corpus"
    registered_as: ClassVar[str] = ""
    """For a task's own version of a built-in metric, the name by which a run finds it again."""
    log_scale: ClassVar[bool] = False
    """Whether it is the exponential of a mean, whose interval is made for that mean."""
    breakdown: ClassVar[str] = ""
    """What `--by` calls the parts that `broken_down` gives."""
    name: str
    label: str = ""
    """The name as a person writes it, where that differs."""
    takes: PredictionKind | None = field(default=None, compare=False)
    """The predictions that it can score. With None it is given texts or numbers, as they come."""
    bounds: Bounds | None = None
    higher_is_better: bool = True
    direction_assumed: bool = field(default=False, compare=False)
    """Whether neither the user nor the metric's name settled which way is better."""
    percent: bool = False
    """Whether text for people shows the value times 100."""
    binary: bool = False
    """Whether each item is simply right or wrong."""
    signature: str = ""
    """Every setting that moves the number. Scores with different ones are not compared."""

    tokenizer: str = field(default="", compare=False)
    """For a model's loss per token or word. Systems with different ones are not compared on it."""

    @abstractmethod
    def measure(self, predictions: Sequence[Any], references: Sequence[References]) -> Floats:
        """One row of statistics per item. A prediction of None is missing, and scores worst."""

    def measure_items(
        self,
        predictions: Sequence[Any],
        references: Sequence[References],
        items: Sequence["Item"],
        outputs: Sequence["Output | None"],
    ) -> Floats:
        """`measure`, for a metric that also reads the items or the model's whole outputs."""
        return self.measure(predictions, references)

    @abstractmethod
    def statistic(self, rows: Floats) -> Statistic:
        """The metric as a function of weights on these rows."""

    def allows(self, value: float) -> bool:
        """Whether it is a finite number within the bounds."""
        return math.isfinite(value) and (
            not self.bounds or self.bounds[0] <= value <= self.bounds[1]
        )

    def out_of_range(self, value: object, scored: str) -> HowsureError:
        low, high = self.bounds or (-math.inf, math.inf)
        return HowsureError(
            f"metric {self.name} gave {str(value)[:60]} for {scored}; it must give a finite "
            f"number from {low:g} to {high:g}"
        )

    def reduce(self, rows: Floats, weights: Floats) -> Floats:
        return self.statistic(rows)(weights)

    def sizes(self, rows: Floats) -> Floats:
        """How much each item weighs in the metric, which sets the degrees of freedom."""
        return np.ones(len(rows))

    def is_exact(self, rows: Floats) -> bool:
        """Whether any other items would give the same value, so that its interval is a point."""
        return False

    def details(self, rows: Floats) -> dict[str, Any]:
        """What an estimate carries beside its value."""
        return {"signature": self.signature} if self.signature else {}

    def beside(self) -> Mapping[str, "Metric"]:
        """Other metrics of the same rows that an estimate carries, each with its interval."""
        return {}

    def broken_down(self, rows: Floats) -> Iterator[tuple[str, Floats]]:
        """Slices that part each item, as entity types do: each one's name, and its own rows."""
        yield from ()

    def cautions(
        self, predictions: Sequence[Any], references: Sequence[References]
    ) -> Iterator[Caution]:
        yield from ()


@dataclass(frozen=True, kw_only=True)
class OfParts(Metric):
    """The share of the items' parts that are right, as of the instructions in IFEval's prompts.

    A row has, for each kind of part, how many are right; and then for each how many there are. The
    analysis takes the parts as its items, clustered by the item and sliced by their kind.
    """

    part: str
    """What one is called."""
    kinds: tuple[str, ...]

    def statistic(self, rows: Floats) -> Statistic:
        terms = rows.reshape(len(rows), 2, -1).sum(axis=2)
        return Statistic(len(rows), lambda sums: sums[:, 0] / sums[:, 1], terms)
