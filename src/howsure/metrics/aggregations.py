"""A metric from the functions with which an lm-evaluation-harness task aggregates its values."""

import math
import random
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from howsure.core.arrays import Floats
from howsure.core.errors import HowsureError, users_code
from howsure.core.grouping import grouped
from howsure.core.harness import SOURCE
from howsure.core.metric import Metric
from howsure.core.random_state import random_state_kept
from howsure.metrics import aggregation_probes as probes
from howsure.metrics import harness
from howsure.metrics.precomputed import OnItsOwnScale, Unscaled, given, is_fraction
from howsure.metrics.resampled import Resampled, record_key

Aggregate = Callable[[list[Any]], Any]
TaskCode = Callable[[str, str], Mapping[str, Aggregate]]
"""For a task and a metric, each subtask's function; or none, if the user has not named its code."""
_NAMES = {"f1_score": "f1", "chrfpp": "chrf++"}
_NUMPY_SEED = 1234
_NO_ITEMS = -1
"""What RULER and others give for a length that was not run."""
_PROBES = (
    [0.0, 1.0, 1.0, 1.0],
    [0.25, -1.0, 0.0, 0.5, 97.0],
    [3.0],
    [(place / 200) ** 4 for place in range(200)],  # long enough for a trimmed mean to show
)


class Value(NamedTuple):
    """What the harness gives one item under one metric."""

    subtask: str
    position: int
    value: Any


class Measured(NamedTuple):
    metric: Metric
    rows: Floats
    settings: dict[str, Any]
    """What makes the metric again from a run folder."""


@dataclass(frozen=True, kw_only=True)
class OwnAggregation(Resampled):
    """A record is a `Value`. The analysis takes a group's subtasks one at a time."""

    keeps_records = True
    functions: Mapping[str, Aggregate] = field(compare=False, repr=False)
    """By subtask."""

    def value_of(self, records: Sequence[Any]) -> float:
        """NaN where the function fails, as one may on a resample that lacks some class."""
        with suppress(HowsureError):
            parts = grouped(records, lambda record: record[0])
            values = [aggregate(self.functions[name], part) for name, part in parts.items()]
            return fmean(values, list(map(len, parts.values())))
        return math.nan


def aggregate(function: Aggregate, records: Sequence[Any]) -> float:
    """Of one subtask's values, in the order of their documents."""
    in_order = sorted(records, key=lambda record: record[1])
    return _called(function, [value for *_, value in in_order])


def _called(function: Aggregate, values: list[Any], seed: int = 0) -> float:
    quiet = warnings.catch_warnings(action="ignore")
    with users_code("its aggregation"), quiet, redirect_stdout(sys.stderr), seeded(seed):
        return float(function(values))


@contextmanager
def seeded(offset: int = 0) -> Iterator[None]:
    """With the harness's default seeds, which some tasks' code draws on; then as it was."""
    with random_state_kept():
        random.seed(offset)
        np.random.seed(_NUMPY_SEED + offset)
        yield


def name_of(function: Aggregate) -> str | None:
    """The harness's name for it, if it is a usual aggregation or does what a mean does."""
    name = getattr(function, "__name__", "")
    if getattr(function, "__module__", "") == "lm_eval.api.metrics":
        return usual if (usual := _NAMES.get(name, name)) in harness.AGGREGATIONS else None
    with suppress(HowsureError):
        results = [_called(function, list(probe)) for probe in _PROBES]
        return "mean" if np.allclose(results, list(map(fmean, _PROBES))) else None
    return None


def measured(
    name: str,
    values: Sequence[Value],
    functions: Mapping[str, Aggregate],
    *,
    options: int,
    higher: bool | None,
    is_asked_for: bool = True,
) -> Measured:
    """One of howsure's own metrics, where that gives what the functions do; or else they."""
    # With several repeats an item has several values, and the functions take just one.
    one_each = {value[:2]: place for place, value in enumerate(values)}.values()
    places = grouped(one_each, lambda place: values[place].subtask)
    parts = {subtask: [values[place] for place in part] for subtask, part in places.items()}
    totals = {subtask: aggregate(functions[subtask], part) for subtask, part in parts.items()}
    usual, *others = {name_of(functions[subtask]) for subtask in parts}
    with suppress(HowsureError, LookupError, TypeError, ValueError):
        if usual and not others:
            bare = [each.value for each in values]
            size = harness.size_of(usual, bare, options)
            metric = harness.metric_for(name, usual, size, higher)
            rows = harness.rows_of(metric, usual, size, bare)
            if all(_gives(metric, usual, rows[places[key]], totals[key]) for key in parts):
                if isinstance(metric, Unscaled):
                    metric = OnItsOwnScale(**vars(metric))
                return Measured(metric, rows, {"aggregation": usual, "size": size})
    if not all(map(math.isfinite, totals.values())):
        raise HowsureError("its aggregation gives no finite number")
    if all(isinstance(v.value, int | float) and v.value == _NO_ITEMS for v in values):
        raise HowsureError(f"every item has {_NO_ITEMS}, which marks one that it is not for")
    direction = given(name, higher_is_better=higher)
    subtask, largest = max(parts.items(), key=lambda part: len(part[1]))
    call = partial(_called, functions[subtask])
    bare = [each.value for each in sorted(largest, key=lambda each: each.position)]
    obstacle = probes.obstacle(call, bare, totals[subtask], is_asked_for=is_asked_for)
    ignores_repeats = not obstacle and probes.ignores_repeats(call, bare)
    own = OwnAggregation(
        name=name,
        higher_is_better=direction.higher_is_better,
        direction_assumed=direction.direction_assumed,
        percent=is_fraction(name) and all(0 <= total <= 1 for total in totals.values()),
        source=SOURCE,
        functions=functions,
        ignores_repeats=ignores_repeats,
        groups_items=ignores_repeats and probes.groups_items(call, bare),
        has_interval=not obstacle,
    )
    keys = [record_key(plain(value)) for value in values]
    own.records.update(zip(keys, values, strict=True))
    settings: dict[str, Any] = {
        "ignores_repeats": ignores_repeats,
        "groups_items": own.groups_items,
    }
    settings |= {"no_interval": obstacle} if obstacle else {}
    return Measured(own, np.array(keys, dtype=float)[:, None], settings)


def _gives(metric: Metric, aggregation: str, rows: Floats, total: float) -> bool:
    """The harness's mean is NaN if any value is, where howsure leaves that item out."""
    if np.isnan(rows).any():
        return aggregation in harness.MEANS and not np.isnan(rows).all()
    value = harness.as_reported(aggregation, metric.statistic(rows).value())
    return math.isclose(value, total, rel_tol=1e-6, abs_tol=1e-9)


def plain(value: Any) -> Any:
    """As JSON would hold it."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, Mapping):
        return {str(key): plain(element) for key, element in value.items()}
    is_finite = isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
    return value if is_finite or value is None else str(value)
