"""Tasks by name."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from howsure.benchmarks import custom, documents, glue, gsm8k, mmlu, problems, squad
from howsure.core.errors import HowsureError, unknown
from howsure.core.imports import import_object
from howsure.core.metric import Metric
from howsure.core.task import Task
from howsure.readers.files import File
from howsure.readers.tables import TABLE_SUFFIXES, is_path

LISTED = (*glue.TASKS, *squad.TASKS, mmlu.TASK, gsm8k.TASK, problems.HUMANEVAL, *documents.TASKS)
TASKS = {task.name: task for task in (*LISTED, *mmlu.SUBJECTS)}
SUITES = (glue.SUITE,)


def resolve(given: Sequence[Any], split: str | None, metrics: Sequence[str | Metric]) -> list[Task]:
    """The tasks that some names stand for, with these metrics in place of their own if any."""
    tasks: dict[str, Task] = {}
    for entry in flattened(given):
        for task in _tasks(entry, split, metrics):
            if tasks.setdefault(task.name, task) is not task:
                raise HowsureError(f"two tasks are called {task.name}; give one another name")
    if not tasks:
        raise HowsureError("name a task; howsure tasks lists them")
    return [replace(task, metrics=_chosen(task, metrics)) for task in tasks.values()]


def flattened(given: Sequence[Any]) -> list[Any]:
    """Arguments with any lists of names opened out. A list of rows is one table."""
    flat: list[Any] = []
    for entry in given:
        names = isinstance(entry, list | tuple) and all(
            is_path(e) or isinstance(e, Task) for e in entry
        )
        flat += entry if names else [entry]
    return flat


def is_table(entry: Any) -> bool:
    """Whether a task is given as a bare table."""
    if is_path(entry):
        return File(str(entry)).suffix in TABLE_SUFFIXES
    return not isinstance(entry, Task)


def _chosen(task: Task, metrics: Sequence[str | Metric]) -> tuple[str | Metric, ...]:
    """A name that the task has its own version of means that version."""
    own = {metric.name: metric for metric in task.metrics if isinstance(metric, Metric)}
    return tuple(own.get(m, m) if isinstance(m, str) else m for m in metrics) or task.metrics


def _tasks(entry: Any, split: str | None, metrics: Sequence[str | Metric]) -> list[Task]:
    if isinstance(entry, Task):
        return [entry]
    if is_table(entry):
        return [custom.from_table(entry, metrics)]
    name = str(entry)
    if name.lower() == glue.SUITE.name:
        return [task for task in glue.TASKS if task.name != "glue/ax" or split == "test"]
    if name.lower() in TASKS:
        return [TASKS[name.lower()]]
    if File(name).suffix == ".toml":
        return [custom.from_toml(Path(name), metrics)]
    if ":" not in name:
        raise unknown("task", name, [*TASKS, *(suite.name for suite in SUITES)])
    if not isinstance(found := import_object(name), Task):
        raise HowsureError(f"{name} is a {type(found).__name__}, not a howsure.Task")
    return [found]
