"""`howsure tasks`."""

from howsure.api.reporting import Reports, reported
from howsure.benchmarks.registry import installed, listed
from howsure.evaluation.sections import TasksSection
from howsure.report.result import Result


@reported
def tasks(*, report: Reports = None, verbose: bool = False) -> Result:
    """The built-in tasks and those of plug-ins, under `result.extra["tasks"]`."""
    by_name, notes = installed()
    rows = [
        {
            "name": task.name,
            "about": task.about,
            "metrics": [
                getattr(metric, "name", None) or getattr(metric, "__name__", metric)
                for metric in task.metrics
            ],
            "splits": list(task.splits),
            "version": task.version,
        }
        for task in listed(by_name)
    ]
    return Result(notes=tuple(notes), sections=(TasksSection(rows),))
