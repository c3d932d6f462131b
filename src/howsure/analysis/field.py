"""Many systems' scores on the same items, and figures about those items as a benchmark."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from howsure.analysis import measuring, pairing
from howsure.analysis.verdicts import figures
from howsure.core.arrays import Floats, factorize
from howsure.core.errors import HowsureError, count, listing
from howsure.core.findings import Estimate
from howsure.core.metric import Metric
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.core.scores import Evidence, Scores
from howsure.metrics.mean import rate
from howsure.stats.inference import Inference

BENCHMARK = "benchmark"
_FEWEST_SYSTEMS, _FEWEST_ITEMS = 3, 4


@dataclass(frozen=True)
class Field:
    systems: Sequence[Scores]
    """On the items that all have, in one order."""
    options: Options

    @classmethod
    def of(cls, evidence: Sequence[Evidence], options: Options, notes: list[Note]) -> Self:
        if len(tasks := dict.fromkeys(entry.task for entry in evidence)) > 1:
            raise HowsureError(
                f"an audit is of one task, and these are {listing(tasks)}; pass --task"
            )
        means = [e for e in evidence if isinstance(e, Scores) and e.metric.kind == "mean"]
        if not means:
            raise HowsureError(
                "an audit needs a score for each item, such as accuracy or rougeL; name one with "
                "--metric"
            )
        names = [scores.metric.name for scores in means]
        main = max(names, key=names.count)
        group = [scores for scores in means if scores.metric.name == main]
        if len(group) < _FEWEST_SYSTEMS:
            raise HowsureError(
                f"an audit needs {_FEWEST_SYSTEMS} systems or more, and is far better with 20; "
                f"there are scores of {listing(s.system for s in group)}"
            )
        group = pairing.line_up(group, options, [])
        field = cls(pairing.in_common(group, options), options)
        common = field.first
        if field.units.shape[1] < _FEWEST_ITEMS:
            raise HowsureError(
                f"an audit needs {_FEWEST_ITEMS} items or clusters that all systems have, and "
                f"there are {field.units.shape[1]}; choose systems with --system"
            )
        if lost := max(scores.n for scores in means) - common.n:
            fewest = min(group, key=lambda scores: scores.n)
            message = (
                f"The audit is of the {count(common.n, 'item')} that every system has a score for, "
                f"and leaves out {lost:,}. {fewest.system} has the fewest; --system chooses."
            )
            notes.append(Note("different-items", message))
        return field

    @property
    def first(self) -> Scores:
        return self.systems[0]

    @property
    def metric(self) -> Metric:
        return self.first.metric

    @cached_property
    def matrix(self) -> Floats:
        """Systems × items, over any seeds, and turned so that more is better."""
        sign = 1 if self.metric.higher_is_better else -1
        return np.array([sign * scores.rows[..., 0].mean(axis=0) for scores in self.systems])

    @cached_property
    def units(self) -> Floats:
        """With each cluster's items summed, as they are no separate witnesses."""
        if (cluster := self.first.layout.cluster) is None:
            return self.matrix
        codes, _ = factorize(self.first.labels[cluster])
        return np.array([np.bincount(codes, row) for row in self.matrix])

    @cached_property
    def shares(self) -> Floats | None:
        """Each item's mean score, from 0 for the worst possible to 1 for the best."""
        if not (self.metric.bounds and np.isfinite(self.metric.bounds).all()):
            return None
        low, high = self.metric.bounds
        worst = low if self.metric.higher_is_better else -high
        return np.asarray((self.matrix.mean(axis=0) - worst) / (high - low))

    def ids(self, chosen: NDArray[np.bool_]) -> list[str]:
        return self.first.take(np.flatnonzero(chosen)).names()

    def figure(
        self, metric: str, found: Inference, covers: str = "items", **details: Any
    ) -> Estimate:
        return Estimate(
            system=BENCHMARK,
            task=self.first.task,
            metric=metric,
            split=self.first.layout.split,
            **figures(found),
            level=self.options.level,
            n=details.pop("n", len(self.systems) if covers == "systems" else self.first.n),
            method=found.method,
            covers=covers,
            details={"of": BENCHMARK, **details},
        )

    def share(self, metric: str, chosen: NDArray[np.bool_], **details: Any) -> Estimate:
        """Of the items, allowing for any clusters."""
        rows = chosen.astype(float).reshape(1, -1, 1)
        marks = replace(self.first, metric=rate(metric, None), rows=rows, repeats=("",))
        found = measuring.measure(marks, self.options).items
        return self.figure(metric, found, count=int(chosen.sum()), **details)
