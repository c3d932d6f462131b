"""Tasks by name, among them the harness's. Nothing of it is imported unless one is named."""

import importlib.util
from collections.abc import Sequence
from typing import Any

from howsure.benchmarks import registry
from howsure.core.errors import HowsureError, UnknownTaskError, listing, require_extra
from howsure.core.harness import is_task
from howsure.core.task import Task
from howsure.evaluation.task_list import TasksSection
from howsure.metrics.aggregations import TaskCode
from howsure.metrics.registry import MetricLike
from howsure.report.sections import Row


def is_installed() -> bool:
    return importlib.util.find_spec("lm_eval") is not None


def require_harness() -> None:
    require_extra("lm-eval", "lm-eval: tasks")


def resolve_tasks(
    entries: Sequence[Any], split: str | None, metrics: Sequence[MetricLike], *, has_data: bool
) -> list[Task]:
    """As `registry.resolve`. `has_data` is whether the command names files of items."""
    entries = registry.flattened(entries)
    specs = list(dict.fromkeys(filter(is_task, entries)))
    others = [entry for entry in entries if not is_task(entry)]
    try:
        own = registry.resolve(others, split, metrics) if others or not specs else []
    except UnknownTaskError as error:
        raise with_suggestions(error, error.name) from None
    if not specs:
        return own
    require_harness()
    if has_data and not others:
        raise HowsureError(
            f"{specs[0]} has its data from its YAML file; leave out --data, --examples and "
            "--column, and name local files there, as docs/lm-eval.md shows"
        )
    from howsure.bridge.tasks import tasks_of

    bridged = tasks_of(specs, metrics)
    return [*bridged, *own] if is_task(entries[0]) else [*own, *bridged]


def named_with_code(names: Sequence[str]) -> tuple[list[str], TaskCode | None]:
    """For `compare --task`: a file's tasks by their names, and the code of the harness's tasks.

    The code is loaded only for a task that has an aggregation of its own.
    """
    specs = [name for name in names if is_task(name) and "=" not in name.partition("(")[0]]
    if not (specs and is_installed()):
        return list(names), None
    from howsure.bridge.task_code import NamedCode

    code = NamedCode(specs)
    return [task for name in names for task in code.names.get(name, [name])], code


def searched(rows: Sequence[Row], words: Sequence[str]) -> TasksSection | None:
    """The built-in tasks that were found, with the harness's that have the words."""
    if words and is_installed():
        from howsure.bridge.listing import HarnessTasksSection, search

        if found := search(words):
            return HarnessTasksSection(rows, found)
    return TasksSection(rows) if rows else None


def described(spec: str) -> TasksSection:
    require_harness()
    from howsure.bridge.listing import HarnessTasksSection, pages

    return HarnessTasksSection([], pages(spec))


def with_suggestions(error: HowsureError, name: str) -> HowsureError:
    """The error for an unknown task, with any of the harness's that has nearly its name."""
    if not is_installed():
        return error
    from howsure.bridge.index import stock
    from howsure.bridge.selection import suggestions

    usable = (known for known, definition in stock().items() if not definition.refusal)
    if not (close := suggestions(name, usable, cutoff=0.8)):
        return error
    own, _, _ = str(error).partition("; choose from")
    stop = "" if own.endswith("?") else "."
    return HowsureError(f"{own}{stop} lm-evaluation-harness has {listing(close)}")
