"""`howsure show`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from howsure.api.reporting import Reports, reported
from howsure.core import defaults
from howsure.core.errors import HowsureError
from howsure.core.grouping import grouped
from howsure.evaluation.sections import ItemsSection
from howsure.report.result import Result
from howsure.runs.folder import item_row
from howsure.runs.manifest import StoredMetric
from howsure.runs.run import Record, read_run


@reported
def show(
    run: str | Path,
    other: str | Path | None = None,
    *,
    limit: int = defaults.SHOWN,
    all: bool = False,
    report: Reports = None,
    verbose: bool = False,
) -> Result:
    """A run's wrong items, or those on which two runs differ; with `all`, any items.

    They are in `result.extra["items"]`, each with its prompts, outputs and grades.
    """
    runs = [read_run(path) for path in (run, other) if path is not None]
    if len({each.manifest.data_hash for each in runs}) > 1:
        raise HowsureError(f"{run} and {other} are runs on different data; show one at a time")
    records = [grouped(each.records(), lambda record: record.item.id) for each in runs]
    items = [item for item in runs[0].items if item.id in records[-1]]
    shared = {metric.name for metric in runs[-1].manifest.metrics}
    main = next((metric for metric in runs[0].manifest.metrics if metric.name in shared), None)
    matching = [i for i in items if all or _stands_out(main, *(by_id[i.id] for by_id in records))]
    shown = [
        {
            **item_row(item),
            "answers": [
                {
                    "system": each.manifest.system,
                    "repeat": record.repeat,
                    "prediction": record.prediction,
                    "scores": record.scores,
                    "outputs": record.outputs,
                }
                for each, by_id in zip(runs, records, strict=True)
                for record in by_id[item.id]
            ],
        }
        for item in matching[: max(0, limit)]
    ]
    which = "differ" if other else "fall short"
    if all or (main is None and other is None):
        which = "in all"
    section = ItemsSection(items=shown, matching=len(matching), total=len(items), which=which)
    return Result(sections=(section,))


def _stands_out(
    main: StoredMetric | None, ours: Sequence[Record], theirs: Sequence[Record] = ()
) -> bool:
    """Whether two runs differ on an item, or one run falls short on it."""

    def grades(records: Sequence[Record]) -> list[Any]:
        """By a metric with a score for each item if there is one, and else by the prediction."""
        if main and main.kind == "mean":
            return [record.scores.get(main.name) for record in records]
        return [record.prediction for record in records]

    if theirs:
        return set(map(str, grades(ours))) != set(map(str, grades(theirs)))
    if main is None:
        return True
    if main.kind != "mean":
        return any(prediction not in (ours[0].item.references or ()) for prediction in grades(ours))
    return not main.bounds or set(grades(ours)) != {main.bounds[main.higher_is_better]}
