"""The metrics of an lm-evaluation-harness log, made again from its samples' values."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from howsure.core.arrays import Floats, groups
from howsure.core.errors import HowsureError
from howsure.core.grouping import grouped
from howsure.core.metric import Metric
from howsure.core.notes import Note
from howsure.core.scores import SUBTASK, Scores
from howsure.metrics import harness
from howsure.metrics.aggregations import TaskCode, Value, measured


@dataclass(frozen=True)
class Sample:
    subtask: str
    id: str
    content: str
    value: Any
    options: int


def result_keys(result: Mapping[str, Any]) -> list[str]:
    """The `metric,filter` keys of one task's results."""
    return [key for key in result if "," in key and "_stderr," not in key]


def rebuilt_metric(
    log: Mapping[str, Any], task: str, key: str, samples: Sequence[Sample], code: TaskCode | None
) -> tuple[Metric, Floats, str] | None:
    """With the name of its aggregation. The task's `code` is loaded only if it is needed."""
    name, _, filter_name = key.partition(",")
    leaf = samples[0].subtask
    others = (other.partition(",")[0] for other in result_keys(log["results"][leaf]))
    label = harness.metric_name(name, filter_name, others)
    higher = (log.get("higher_is_better") or {}).get(leaf, {}).get(name)
    aggregation, options = aggregation_of(log, leaf, key), max(s.options for s in samples)
    places = grouped(range(len(samples)), lambda place: samples[place].subtask)

    def gives_totals(metric: Metric, rows: Floats, aggregation: str) -> bool:
        for subtask, part in places.items():
            if len(part) == log.get("n-samples", {}).get(subtask, {}).get("effective"):
                value = harness.as_reported(aggregation, _value(metric, rows[part]))
                if not _is_close(value, log["results"][subtask][key]):
                    return False
        return True

    is_own = aggregation not in harness.AGGREGATIONS
    bare = [sample.value for sample in samples]
    is_named_class = aggregation in harness.OF_CLASSES and _has_texts(bare)
    if (
        (is_own or is_named_class)
        and code
        and (functions := code(task, name)).keys() >= places.keys()
    ):
        for read in (copy, _with_booleans):
            values = [Value(s.subtask, int(s.id), read(s.value)) for s in samples]
            with suppress(HowsureError):
                metric, rows, settings = measured(
                    label, values, functions, options=options, higher=higher, is_asked_for=False
                )
                if gives_totals(metric, rows, usual := settings.get("aggregation", "")):
                    return metric, rows, usual
        return None
    if aggregation == "median":
        return None
    # An aggregation of its own may yet be what the metric's name says, and a task's code may give
    # one number for each item under a name such as `f1`.
    for usual in (harness.default_aggregation(name) if is_own else aggregation, "mean"):
        with suppress(HowsureError, LookupError, TypeError, ValueError):
            metric, rows = _as_usual(label, usual, bare, options, higher)
            if gives_totals(metric, rows, usual):
                return metric, rows, usual
    return None


def _as_usual(
    name: str, aggregation: str, values: Sequence[Any], options: int, higher: bool | None
) -> tuple[Metric, Floats]:
    if aggregation in harness.OF_CLASSES and _has_texts(values):
        return harness.of_named_classes(name, aggregation, values)
    size = harness.size_of(aggregation, values, options)
    metric = harness.metric_for(name, aggregation, size, higher)
    rows = harness.rows_of(metric, aggregation, size, values)
    if metric.kind == "mean":
        metric = replace(metric, binary=bool(np.isin(rows, (0, 1)).all()))
    return metric, rows


def _has_texts(pairs: Sequence[Any]) -> bool:
    return any(isinstance(label, str) for p in pairs if isinstance(p, list) for label in p)


def _with_booleans(value: Any) -> Any:
    """A log has NumPy's as texts, which a task's value may also hold for themselves."""
    if isinstance(value, list):
        return list(map(_with_booleans, value))
    return value == "True" if value in ("True", "False") else value


def aggregation_of(log: Mapping[str, Any], task: str, key: str) -> str:
    """Its name, or the source of the task's own function. A log may give a metric so too."""
    name = key.partition(",")[0]
    declared = log.get("configs", {}).get(task, {}).get("metric_list") or []
    is_it = re.compile(rf"{re.escape(name)}\Z|.*?\bdef {re.escape(name)}\(", re.DOTALL).match
    aggregations = (each.get("aggregation") for each in declared if is_it(str(each.get("metric"))))
    return next(aggregations, None) or harness.default_aggregation(name)


def _value(metric: Metric, rows: Floats) -> float:
    return metric.statistic(rows[~np.isnan(rows).any(axis=1)]).value()


def _is_close(value: float, reported: Any) -> bool:
    return math.isclose(value, float(reported), rel_tol=1e-6, abs_tol=1e-4)


def as_the_log_has_it(scores: Scores, aggregation: str, log: Mapping[str, Any], key: str) -> Scores:
    """A log does not say how a group weighs its subtasks, but its total may show it."""
    metric, rows, task = scores.metric, scores.rows[0], scores.task
    parts = groups(scores.labels[SUBTASK])
    sizes = [log.get("n-samples", {}).get(name, {}).get("effective", 0) for name in parts]
    is_whole, reported = sum(sizes) == len(rows), float(log["results"][task][key])
    if aggregation not in (*harness.MEANS, *harness.OF_CLASSES):
        values = [harness.as_reported(aggregation, _value(metric, rows[p])) for p in parts.values()]
        by_size = not is_whole or _is_close(float(np.average(values, weights=sizes)), reported)
        return replace(scores, weighting="size" if by_size else "equal")
    if not is_whole or _is_close(value := _value(metric, rows), reported):
        return scores
    message = (
        f"The harness reports {reported:.4g} for {task}'s {metric.name}, but all its items "
        f"together give {value:.4g}. If the group weighs its subtasks equally, read the "
        f"row macro over {SUBTASK}."
    )
    return replace(scores, notes=[Note("differs-from-log", message)])
