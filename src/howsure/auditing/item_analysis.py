"""Item analysis: many systems' scores on the same items, and the signs of faulty items."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy
from numpy.typing import NDArray

from howsure.analysis import measurement, pairing
from howsure.analysis.analyse import check_request
from howsure.analysis.verdicts import interval_fields
from howsure.auditing.reliability import rank_correlations, spearman_interval
from howsure.core.arrays import Floats, factorize
from howsure.core.errors import HowsureError, count, listing
from howsure.core.findings import Estimate
from howsure.core.grouping import grouped
from howsure.core.metric import Metric
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.core.scores import Evidence, Scores
from howsure.core.values import single_spaced
from howsure.metrics.mean import rate
from howsure.stats.corrections import adjust
from howsure.stats.inference import Inference

BENCHMARK = "benchmark"
_FEWEST_SYSTEMS, _FEWEST_ITEMS = 3, 4
_INPUTS = ("prompt", "harness", "inspect")


@dataclass(frozen=True)
class ItemScores:
    systems: Sequence[Scores]
    """On the items that all have, in one order."""
    options: Options
    notes: Sequence[Note] = ()

    @classmethod
    def of(cls, evidence: Sequence[Evidence], options: Options) -> Self:
        check_request([], [n for e in evidence if isinstance(e, Scores) for n in e.labels], options)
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
        group, _ = pairing.align_items(group, options)
        table = cls(pairing.in_common(group, options), options)
        common = table.first
        lost = max(scores.n for scores in means) - common.n
        if table.units.shape[1] < _FEWEST_ITEMS:
            mend = "choose systems with --system" if lost else "score more of the benchmark"
            raise HowsureError(
                f"an audit needs {_FEWEST_ITEMS} items or clusters that all systems have, and "
                f"there are {table.units.shape[1]}; {mend}"
            )
        if lost:
            fewest = min(group, key=lambda scores: scores.n)
            message = (
                f"The audit is of the {count(common.n, 'item')} that every system has a score for, "
                f"and leaves out {lost:,}. {fewest.system} has the fewest; --system chooses."
            )
            return replace(table, notes=[Note("different-items", message)])
        return table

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

    def estimate(
        self, metric: str, inference: Inference, covers: str = "items", **details: Any
    ) -> Estimate:
        return Estimate(
            system=BENCHMARK,
            task=self.first.task,
            metric=metric,
            split=self.first.layout.split,
            **interval_fields(inference),
            level=self.options.level,
            n=details.pop("n", len(self.systems) if covers == "systems" else self.first.n),
            method=inference.method,
            covers=covers,
            details={"of": BENCHMARK, **details},
        )

    def share(self, metric: str, chosen: NDArray[np.bool_], **details: Any) -> Estimate:
        """Of the items, allowing for any clusters."""
        rows = chosen.astype(float).reshape(1, -1, 1)
        marks = replace(self.first, metric=rate(metric, None), rows=rows, repeats=("",))
        inference = measurement.measure(marks, self.options).items
        return self.estimate(metric, inference, count=int(chosen.sum()), **details)


def suspect_items(table: ItemScores) -> list[dict[str, Any]]:
    """Items on which systems do worse the better they do on the rest, the clearest first.

    Were an item unrelated to the rest, its correlation would have a variance of 1/(systems − 1).
    """
    matrix, options = table.matrix, table.options
    correlations = rank_correlations(matrix, matrix.sum(axis=1, keepdims=True) - matrix)
    p = scipy.special.ndtr(correlations * math.sqrt(len(matrix) - 1))
    adjusted, names = adjust(p, options.correction), table.first.names()
    means = matrix.mean(axis=0) * (1 if table.metric.higher_is_better else -1)
    return [
        {
            "item": names[at],
            "score": float(means[at]),
            **interval_fields(
                spearman_interval(float(correlations[at]), len(matrix), options.level)
            ),
            "p": float(p[at]),
            "p_adjusted": float(adjusted[at]),
        }
        for at in sorted(
            np.flatnonzero(correlations < -1e-12).tolist(), key=lambda at: correlations[at]
        )
    ]


def _texts(table: ItemScores) -> tuple[list[Any] | None, list[str] | None]:
    """Each item's input, or a hash of it, and its answer, as far as the sources have them."""
    if scores := next((s for s in table.systems if s.shown), None):
        assert scores.shown is not None
        items = [about[0] for name in scores.names() if (about := scores.shown.about(name))]
        if len(items) == scores.n:
            inputs = [tuple(single_spaced(str(text)) for text in item.inputs) for item in items]
            answers = [str(item.references[0]) if item.references else "" for item in items]
            return inputs if any(map(any, inputs)) else None, answers
    held = {kind: cells.tolist() for s in table.systems[::-1] for kind, cells in s.content.items()}
    return next((held[kind] for kind in _INPUTS if kind in held), None), held.get("reference")


def repeats_and_balance(table: ItemScores) -> tuple[list[Estimate], list[dict[str, Any]] | None]:
    """The figures, and each set of items with one input; None where the inputs are unknown."""
    (inputs, answers), names = _texts(table), table.first.names()
    estimates, sets = [], None
    if inputs is not None:
        same = [
            places
            for places in grouped(range(len(names)), inputs.__getitem__).values()
            if places[1:]
        ]
        again = np.isin(np.arange(len(names)), [at for places in same for at in places[1:]])
        estimates.append(table.share("duplicates", again))
        sets = [
            {
                "items": [names[at] for at in places],
                "conflicting": answers and len({answers[at] for at in places}) > 1,
            }
            for places in same
        ]
    if answers is not None and any(answers):
        given = [answer for answer in answers if answer]
        times = Counter(given)
        commonest = times.most_common(1)[0][0]
        marks = np.array([answer == commonest for answer in given])
        answered = table.first.take(np.flatnonzero(list(map(bool, answers))))
        estimates.append(
            replace(table, systems=[answered]).share(
                "commonest_answer", marks, answer=commonest[:200], answers=len(times)
            )
        )
    return estimates, sets
