"""`howsure tasks`."""

from howsure.benchmarks.catalogue import LISTED
from howsure.benchmarks.sections import TasksSection
from howsure.report.result import Result
from howsure.verbs.reporting import Reports, reported


@reported
def tasks(*, report: Reports = None, verbose: bool = False) -> Result:
    """The built-in tasks, under `result.extra["tasks"]`."""
    rows = [
        {
            "name": task.name,
            "about": task.about,
            "metrics": [
                metric if isinstance(metric, str) else metric.name for metric in task.metrics
            ],
            "splits": list(task.splits),
            "version": task.version,
        }
        for task in LISTED
    ]
    return Result(sections=(TasksSection(rows),))
