"""resamples.jsonl: the values that a user's corpus metric took, so that a run needs no code.

A run folder may come from anyone, so nothing that it names is ever imported.
"""

import math
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

from howsure.core.metric import Metric
from howsure.core.scores import Scores
from howsure.io.writing import write_lines
from howsure.metrics.aggregations import plain
from howsure.metrics.registry import MetricSpec
from howsure.metrics.resampled import Resampled, ResampledRows
from howsure.runs.folder import RESAMPLES, RunFolder
from howsure.runs.manifest import StoredMetric


def as_resampled(scores: Sequence[Scores], specs: Sequence[MetricSpec]) -> list[Scores]:
    """Those of the user's metrics that are no mean, in the form that remembers its values."""
    converted, built_in = [], {spec.name for spec in specs if spec.built_in}
    for entry in scores:
        metric = entry.metric
        if isinstance(metric, Resampled):
            converted.append(entry)
        elif metric.name not in built_in and metric.kind != "mean":
            shared = {field.name: getattr(metric, field.name) for field in fields(Metric)}
            resampled = ResampledRows(metric=metric, **shared)
            keys = resampled.keys_of(entry.names(), entry.rows)
            converted.append(replace(entry, metric=resampled, rows=keys))
    return converted


def write_resamples(folder: RunFolder, scores: Sequence[Scores]) -> None:
    rows = [
        {
            "metric": entry.metric.name,
            "keys": [f"{key:x}" for key in entry.metric.values],
            "values": [v if math.isfinite(v) else None for v in entry.metric.values.values()],
            **({"records": _records(entry.metric)} if entry.metric.keeps_records else {}),
        }
        for entry in scores
        if isinstance(entry.metric, Resampled)
    ]
    if rows:
        write_lines(folder.path / RESAMPLES, rows)


def _records(metric: Resampled) -> dict[str, Any]:
    return {f"{key:x}": plain(record) for key, record in metric.records.items()}


def read_resamples(folder: RunFolder, stored: StoredMetric) -> Resampled:
    """The metric without its code."""
    metric = Resampled(
        **stored.metric_fields(),
        source=stored.source,
        ignores_repeats=bool(stored.settings.get("ignores_repeats")),
        groups_items=bool(stored.settings.get("groups_items")),
        has_interval="no_interval" not in stored.settings,
    )
    rows: Any = folder.rows(RESAMPLES) if folder.file(RESAMPLES).is_file() else ()
    for row in (row for row in rows if row["metric"] == stored.name):
        for key, value in zip(row["keys"], row["values"], strict=True):
            metric.values[int(key, 16)] = math.nan if value is None else value
        metric.records.update((int(key, 16), r) for key, r in row.get("records", {}).items())
    return metric
