"""From the values that the harness gives each item to scores, with a note on any that cannot be."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from howsure.bridge.documents import place_of
from howsure.bridge.grading import Grade, Key, declared_keys, function_names
from howsure.bridge.groups import gap_notes, group_notes, weighting_of
from howsure.bridge.harness_code import harness_code
from howsure.bridge.loading import Loaded
from howsure.core.arrays import Floats
from howsure.core.errors import HowsureError, listing
from howsure.core.grouping import grouped
from howsure.core.harness import SOURCE
from howsure.core.metric import Metric
from howsure.core.notes import Note
from howsure.core.scores import Scores
from howsure.metrics import harness
from howsure.metrics.aggregations import Aggregate, Value, measured, name_of
from howsure.metrics.precomputed import is_rate, standard_name
from howsure.metrics.registry import MetricSpec
from howsure.metrics.resampled import Resampled
from howsure.runs.predictions import Predictions

Grades = Mapping[str, Mapping[str, Grade]]
"""By repeat and item id. An item that failed has none."""


@dataclass(frozen=True)
class Scorer:
    loaded: Loaded
    asked: Sequence[str] | None
    """The metrics that `--metric` names, if it does."""

    @cached_property
    def _all_declared(self) -> list[Key]:
        tasks = self.loaded.subtasks.values()
        return list(dict.fromkeys(key for task in tasks for key in declared_keys(task)))

    def declared(self) -> list[Key]:
        return self._chosen(self._all_declared)

    def _chosen(self, keys: Iterable[Key]) -> list[Key]:
        """In the file's order, but a group's own first, and a perplexity after any accuracy."""
        given = dict.fromkeys(keys)
        distinct = list(dict.fromkeys([*filter(given.__contains__, self._all_declared), *given]))
        if self.asked is not None:
            named = (key for name in self.asked for key in distinct if is_named(name, key))
            return list(dict.fromkeys(named))
        group = self.loaded.group
        return sorted(
            distinct, key=lambda key: (not weighting_of(group, key), key[0] == "perplexity")
        )

    def functions(self, metric: str) -> dict[str, Aggregate]:
        """By subtask. The harness takes the mean of a metric that has no aggregation."""
        from lm_eval.api.metrics import mean

        subtasks = self.loaded.subtasks
        return {name: task.aggregation().get(metric, mean) for name, task in subtasks.items()}

    def expected(self, key: Key) -> Metric:
        """What a metric is likely to be, before any item has a value."""
        name = self.name(key)
        usual, *others = set(map(name_of, self.functions(key[0]).values()))
        if others or not usual or weighting_of(self.loaded.group, key) == "equal":
            return Resampled(name=name)
        metric = harness.metric_for(name, usual, 1)
        if metric.bounds is None and is_rate(key[0]):
            is_binary = not any(t.config.process_results for t in self.loaded.subtasks.values())
            return replace(metric, bounds=(0.0, 1.0), percent=True, binary=is_binary)
        return metric

    def scores(
        self, predictions: Predictions, grades: Grades, *, is_sample: bool
    ) -> tuple[list[Scores], list[MetricSpec], list[Note]]:
        every = [grade for by_id in grades.values() for grade in by_id.values()]
        given, task = self._chosen(key for grade in every for key in grade.values), predictions.task
        left_out = dict.fromkeys(self._without_values(given), "no item has a value for it")
        evidence, specs, scored = list[Scores](), list[MetricSpec](), dict[Key, str]()
        with harness_code(f"aggregating the values of {task}"):
            for key in given:
                name = self.name(key, given)
                try:
                    scores, spec = self._scores(key, name, predictions, grades)
                except HowsureError as error:
                    left_out[name] = str(error)
                    continue
                if is_sample and spec.settings.get("groups_items"):
                    left_out[name] = "it scores items in groups, which a sample breaks up"
                    continue
                evidence.append(scores)
                specs.append(spec)
                scored[key] = name
        bare = {s.name: s.settings["no_interval"] for s in specs if "no_interval" in s.settings}
        notes = [Note("skipped-metrics", text) for text in _lacks(task, "score", left_out)]
        notes += [Note("not-computed", text) for text in _lacks(task, "interval", bare)]
        partial = [scores.metric.name for scores in evidence if np.isnan(scores.rows).any()]
        if partial and len(every) < len(grades) * len(predictions.items):
            message = (
                f"{task} has no worst score for {listing(partial)}, so there a failed item is left "
                "out, and not counted as wrong."
            )
            notes.append(Note("failed-requests", message))
        if self.loaded.group is not None:
            notes += group_notes(self.loaded.group, task, scored, is_all=self.asked is None)
            notes += gap_notes(evidence, {item for by_id in grades.values() for item in by_id})
        return evidence, specs, notes

    def _without_values(self, given: Sequence[Key]) -> list[str]:
        """A function that gives values under names of its own is not among them."""
        if self.asked is not None:
            return [name for name in self.asked if not any(is_named(name, key) for key in given)]
        functions = {
            name for task in self.loaded.subtasks.values() for name in function_names(task)
        }
        lacking = [key for key in self.declared() if key not in given]
        has_others = not set(given) <= set(self._all_declared)
        return [self.name(key) for key in lacking if not (has_others and key[0] in functions)]

    def name(self, key: Key, beside: Sequence[Key] = ()) -> str:
        return harness.metric_name(*key, (metric for metric, _ in (*beside, *self._all_declared)))

    def _scores(
        self, key: Key, name: str, predictions: Predictions, grades: Grades
    ) -> tuple[Scores, MetricSpec]:
        loaded, items, functions = self.loaded, predictions.items, self.functions(key[0])
        cells = [(place_of(loaded, i), by_id.get(i.id)) for by_id in grades.values() for i in items]
        graded = [(place, grade) for place, grade in cells if grade]
        values = [
            Value(*place, grade.values[key]) for place, grade in graded if key in grade.values
        ]
        weighting, having = weighting_of(loaded.group, key), {value.subtask for value in values}
        if not weighting and having != {subtask for (subtask, _), _ in graded}:
            raise HowsureError("only some subtasks have it; run those, which asks nothing twice")
        if any(getattr(functions[subtask], "__name__", "") == "bypass_agg" for subtask in having):
            raise HowsureError("it is the harness's mark of outputs that are not graded")
        metric, own_rows, settings = measured(
            name,
            values,
            functions,
            options=max(grade.options for _, grade in graded),
            higher=loaded.subtasks[values[0].subtask].higher_is_better().get(key[0]),
            is_asked_for=self.asked is not None,
        )
        rows = np.full((len(cells), own_rows.shape[1]), np.nan)
        rows[[bool(grade and key in grade.values) for _, grade in cells]] = own_rows
        if metric.kind == "mean" and _has_worst_score(metric, own_rows):
            # An item that failed gets the worst score, if it would surely have had one.
            partial = {subtask for (subtask, _), grade in graded if key not in grade.values}
            failed = [not grade and subtask not in partial for (subtask, _), grade in cells]
            rows[failed] = float(not metric.higher_is_better)
        (scores,) = predictions.with_rows([(metric, rows.reshape(len(grades), len(items), -1))])
        if loaded.group is not None:
            settings["weighting"] = weighting = weighting or "size"
        spec = MetricSpec(name=name, maker=metric, source=SOURCE, settings=settings, built_in=True)
        return replace(scores, weighting=weighting), spec


def is_named(asked: str, key: Key) -> bool:
    """A metric's name alone stands for it under every filter."""
    name, _, filter_name = asked.replace(",", ":").partition(":")
    return standard_name(name) == standard_name(key[0]) and filter_name in ("", key[1])


def _has_worst_score(metric: Metric, rows: Floats) -> bool:
    """An error that happens to lie between 0 and 1 has none."""
    if is_rate(metric.name):
        return not ((rows < 0) | (rows > 1)).any()
    return metric.higher_is_better and bool(np.isin(rows[~np.isnan(rows)], (0, 1)).all())


def _lacks(task: str, what: str, reasons: Mapping[str, str]) -> Iterator[str]:
    """A sentence for the metrics that have each reason."""
    for reason, names in grouped(reasons, reasons.__getitem__).items():
        yield f"{task} has no {what} for {listing(names, most=30)}: {reason}."
