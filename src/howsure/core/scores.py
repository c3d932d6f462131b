"""Per-item scores and aggregate scores: the evidence that the analysis takes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from howsure.core.arrays import Floats, Ints, Texts
from howsure.core.checked import CheckedItem
from howsure.core.errors import HowsureError
from howsure.core.metric import Metric
from howsure.core.notes import Note

if TYPE_CHECKING:
    from howsure.core.task import Item
    from howsure.core.traces import Traces

OTHER_ID = "column "
SUBTASK = "subtask"
"""The label that says which task of an lm-evaluation-harness group an item is from."""
HARNESS = "harness"
"""The kind of `content` that is that tool's hash of each document."""
CHECKS = "checks"
"""The kind of `content` that is a hash of each item's checks."""
LOGGED_ITEMS = "logged_items"
"""In the `setup` of scores from another tool's log: how many items it says the task has."""
MADE_WITH = "made_with"
"""Beside that: what else the log says of how it was made, which is only shown."""
Weighting = Literal["equal", "size"]


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How a task's items are grouped, and what people call them."""

    split: str | None = None
    unit: str = "item"
    cluster: str | None = None
    """The label shared by items that were drawn together."""
    strata: str | None = None
    """The label of groups whose sizes are fixed by design."""
    slices: tuple[str, ...] = ()
    """Labels that are always reported on their own."""
    stopped_early: bool = False
    """Whether the items are those seen before a verdict, which only that test can use."""

    def of_parts(self, part: str) -> Self:
        """The layout of the items' parts, such as the instructions in prompts."""
        slices = (*self.slices, part)
        return replace(self, unit=part, cluster=self.cluster or self.unit, slices=slices)


@dataclass(frozen=True)
class Column:
    """The column of a user's table that some scores were read from."""

    name: str
    assumed: bool = False
    """Whether nothing but its holding numbers made it the scores."""

    @property
    def title(self) -> str:
        """`score` is that however its letters are cased, as the role is."""
        return "score" if self.name.casefold() == "score" else self.name


@dataclass(frozen=True, eq=False)
class Shown:
    """The items and predictions behind some scores."""

    items: Sequence["Item"]
    outputs: Sequence[Any]
    """Of the first repeat."""
    probabilities: Floats | None = None
    classes: Sequence[str] = ()
    """Items × classes, where a metric read those."""
    checked: Sequence[CheckedItem] = ()
    """Of the first repeat, where the items have checks."""

    @cached_property
    def _places(self) -> dict[str, int]:
        return {item.id: index for index, item in enumerate(self.items)}

    @cached_property
    def least_probability(self) -> float:
        """The median, over the items, of that of the least likely class."""
        if self.probabilities is None:
            return 1.0
        return float(np.median(np.nan_to_num(self.probabilities.min(axis=1), nan=1.0)))

    def checks_of(self, name: str) -> CheckedItem | None:
        index = self._places.get(name)
        return None if index is None or not self.checked else self.checked[index]

    def about(self, name: str) -> tuple["Item", Any] | None:
        index = self._places.get(name)
        return None if index is None else (self.items[index], self.outputs[index])


@dataclass(frozen=True, kw_only=True, eq=False)
class Scores:
    """One system's rows on one task and metric."""

    system: str
    task: str
    metric: Metric
    rows: Floats
    """Repeats × items × the metric's statistics."""
    ids: Texts | None = None
    """Without ids, items pair by position."""
    repeats: tuple[str, ...] = ("",)
    labels: Mapping[str, Texts] = field(default_factory=dict)
    layout: Layout = field(default_factory=Layout)
    content: Mapping[str, Texts] = field(default_factory=dict)
    """What shows that two items are the same one, by the kind of proof: a hash, or a prompt.

    A kind that starts with `OTHER_ID` is a column of ids that was not taken for the items'.
    """
    places: Ints | None = None
    """Where each item stood in its source, if that is another order than this."""
    indexed: bool = False
    """Whether the source is a data frame with no item column, only its index."""
    variant: str | None = None
    """Marks a side figure, such as a score at a tuned threshold. It is never compared."""
    details: Mapping[str, Any] = field(default_factory=dict)
    shown: Shown | None = None
    traces: "Traces | None" = None
    private: bool = False
    """Whether its source's name, or the task's name there, says that no report may quote it."""
    setup: Mapping[str, Any] = field(default_factory=dict)
    """What run.json would say of the data and the models."""
    column: Column | None = None
    skipped: Sequence["Item"] = ()
    """The items that the system failed on, and that `--failed skip` left out of these rows."""
    notes: Sequence[Note] = ()
    """What was saved with the run that they were read from."""
    weighting: Weighting | None = None
    """For a group, how the scores of its subtasks make its own."""
    position: float | None = None
    """Where its table puts it on `--x`."""
    by_check: Mapping[str, Floats] = field(default_factory=dict)
    """Each check's own scores, as repeats × items, with NaN for an item that lacks it."""

    @property
    def is_averaged(self) -> bool:
        """Whether its score is not that of all its items together."""
        is_pooled = self.weighting == "size" and self.metric.kind == "mean"
        return self.weighting is not None and not is_pooled

    @property
    def n(self) -> int:
        return int(self.rows.shape[1])

    def names(self) -> list[str]:
        """The ids, or else the positions from 1."""
        return list(map(str, range(1, self.n + 1) if self.ids is None else self.ids.tolist()))

    def of_check(self, name: str, index: Ints | None = None) -> Self:
        """One check's own scores, on these items, or else on those where it has an outcome."""
        own = self.by_check[name]
        index = np.flatnonzero(~np.isnan(own).any(axis=0)) if index is None else index
        return replace(self, rows=own[:, :, None], by_check={}).take(index)

    def take(self, index: Ints) -> Self:
        return replace(
            self,
            rows=self.rows[:, index],
            ids=None if self.ids is None else self.ids[index],
            places=index if self.places is None else self.places[index],
            labels={name: values[index] for name, values in self.labels.items()},
            content={name: values[index] for name, values in self.content.items()},
            by_check={name: values[:, index] for name, values in self.by_check.items()},
        )

    def without(self, ids: Collection[str]) -> Self:
        """With none of these items, which failed for some system."""
        if self.ids is None or not ids:
            return self
        kept = np.flatnonzero([name not in ids for name in self.ids.tolist()])
        if not len(kept):
            raise HowsureError(f"every item of {self.task} failed for some system; run it again")
        return self.take(kept)

    def in_given_order(self) -> Self:
        return self if self.places is None else self.take(np.argsort(self.places))

    def in_id_order(self) -> Self:
        """The same scores, sorted so that the order of a file's rows cannot move a result."""
        if self.ids is None or bool((self.ids[:-1] < self.ids[1:]).all()):
            return self
        return self.take(np.argsort(self.ids, kind="stable"))


@dataclass(frozen=True, kw_only=True)
class Summary:
    """A score with no items behind it: a row of a paper's table, or a mean of whole runs."""

    system: str
    task: str
    metric: Metric
    value: float
    n: int | None = None
    se: float | None = None
    sd: float | None = None
    repeats: int | None = None
    column: Column | None = None
    position: float | None = None


Evidence = Scores | Summary


@dataclass(frozen=True)
class Suite:
    """Tasks whose scores papers average, and the metric that each puts in."""

    name: str
    metrics: Mapping[str, str]
