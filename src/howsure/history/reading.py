"""What `--history` names: for each task, the systems that have a score on every item."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from howsure.analysis import pairing
from howsure.core.arrays import Floats, Ints
from howsure.core.errors import HowsureError, count, listing, quoted
from howsure.core.grouping import grouped
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.core.scores import Scores
from howsure.core.task_names import UNNAMED_TASK
from howsure.history.regression import predictors
from howsure.io.column_roles import Roles
from howsure.io.source_names import named_sources
from howsure.sources.merging import merge_sources, task_aliases
from howsure.sources.reading import ReadOptions


def check_ids(group: Sequence[Scores]) -> None:
    if any(scores.ids is None for scores in group):
        raise HowsureError("--history needs each item's id; add an item column")


@dataclass(frozen=True)
class TaskHistory:
    task: str
    systems: Sequence[Scores]
    """Each on all the items, in the order of their ids."""
    partial: Sequence[str] = ()
    """The systems that are left out, as they lack some."""

    @classmethod
    def of(cls, task: str, group: Sequence[Scores]) -> Self:
        check_ids(group)
        size = len({name for scores in group for name in scores.names()})
        whole = [s.in_id_order() for s in group if s.n == size and not np.isnan(s.rows).any()]
        if not whole:
            raise HowsureError(
                f"no system of the history has a score on all the {size:,} items of {task}; give "
                "whole runs, and check the item column"
            )
        names = {scores.system for scores in whole}
        return cls(task, whole, [scores.system for scores in group if scores.system not in names])

    @property
    def size(self) -> int:
        return self.systems[0].n

    @cached_property
    def matrix(self) -> Floats:
        """Systems × items. Seeds are averaged."""
        return np.array([scores.rows[:, :, 0].mean(axis=0) for scores in self.systems])

    @cached_property
    def features(self) -> Floats:
        return predictors(self.matrix)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.systems[0].names())}

    def places(self, ids: Sequence[str], system: str) -> Ints:
        if strange := [name for name in ids if name not in self._places]:
            raise HowsureError(
                f"the history lacks {count(len(strange), 'item')} of {system} on {self.task}, such "
                f"as {quoted(strange[0])}, where it has {quoted(next(iter(self._places)))}; give "
                "one on all the benchmark's items, with the same ids"
            )
        return np.array([self._places[name] for name in ids], dtype=np.int64)

    def joined_by(self, systems: Sequence[Scores]) -> Self:
        """With those of the compared systems that have every item too."""
        known = {scores.system for scores in self.systems}
        more = [s for s in systems if s.n == self.size and s.system not in known]
        return replace(self, systems=[*self.systems, *more]) if more else self

    def check_same_items(self, scores: Scores, options: Options) -> None:
        self.places(scores.names(), scores.system)
        other = self.systems[0]
        other = replace(other, system=f"the history's {other.system}")
        pairing.check_same_items(*pairing.shared(scores, other), options)


@dataclass(frozen=True)
class History:
    by_task: Mapping[str, Mapping[str, Sequence[Scores]]]
    """And then by metric."""
    notes: Sequence[Note]

    @classmethod
    def read(cls, sources: Sequence[Any], roles: Roles, tasks: Sequence[str] = ()) -> Self:
        """`tasks` may give a task's other names. Unfinished runs are passed over, as the one that
        is to be helped may lie among them."""
        options = ReadOptions(roles=roles, only_finished=True)
        try:
            evidence, notes = merge_sources(named_sources(sources), options)
        except HowsureError as error:
            raise HowsureError(f"--history: {error}") from None
        means = [e for e in evidence if isinstance(e, Scores) and e.metric.kind == "mean"]
        if not means:
            raise HowsureError("--history needs a score for each item, and its source has none")
        aliases = task_aliases(tasks)
        by_task = {
            task: grouped(group, lambda scores: scores.metric.name)
            for task, group in grouped(means, lambda s: aliases.get(s.task, s.task)).items()
        }
        return cls(by_task, list(_assumptions(notes)))

    @property
    def systems(self) -> set[str]:
        groups = (group for by_metric in self.by_task.values() for group in by_metric.values())
        return {scores.system for group in groups for scores in group}

    def of_task(self, task: str, metric: str, *, is_only: bool) -> TaskHistory:
        """By this metric if it has that, as any other still predicts. Where one of the two has a
        single task that bears no name, they are taken for the same."""
        by_metric, names = self.by_task.get(task), list(self.by_task)
        if by_metric is None and is_only and len(names) == 1 and UNNAMED_TASK in (task, *names):
            by_metric = self.by_task[names[0]]
        if by_metric is None:
            raise HowsureError(
                f"the history has no {task}, only {listing(names)}; give one that has"
            )
        return TaskHistory.of(task, by_metric.get(metric) or max(by_metric.values(), key=len))


def _assumptions(notes: Sequence[Note]) -> Iterator[Note]:
    for note in notes:
        if note.code == "assumed-column":
            yield Note(note.code, f"In the history: {note.message}")
