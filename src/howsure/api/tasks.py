"""`howsure tasks`."""

from howsure.api.reporting import Reports, reported
from howsure.benchmarks.registry import installed, listed
from howsure.bridge import naming
from howsure.core.errors import unknown
from howsure.core.harness import is_task
from howsure.core.task import Task
from howsure.evaluation.task_list import DISAGREEMENT, TasksSection, matches, page_of, row_of
from howsure.metrics import registry
from howsure.report.result import Result


@reported
def tasks(*words: str, report: Reports = None, verbose: bool = False) -> Result:
    """The built-in tasks and those of plug-ins, under `result.extra["tasks"]`.

    With `words`, only those whose name, description, source, metrics or suite has them all. A
    task's own name gives it alone, with its source, licence, size, prompts and the least gap that
    it can detect. Those of lm-evaluation-harness that have the words are under
    `extra["lm_eval_tasks"]`, and `lm-eval:NAME` gives one of them.
    """
    query = " ".join(words).strip()
    if is_task(query):
        return Result(sections=(naming.described(query),))
    by_name, notes = installed()
    if task := by_name.get(query) or by_name.get(query.lower()):
        return Result(
            notes=tuple(notes), sections=(TasksSection([page_of(task, _least_gap(task))]),)
        )
    for candidates in (listed(by_name), by_name.values()):
        if rows := [row_of(task) for task in candidates if matches(task, query.split())]:
            break
    section = naming.searched(rows, query.split())
    if section is None:
        error = unknown("task", query, (task.name for task in listed(by_name)))
        raise naming.with_suggestions(error, query)
    return Result(notes=tuple(notes), sections=(section,))


def _least_gap(task: Task) -> float | None:
    """For a score of right or wrong, by the exact power of the test that `compare` uses."""
    from howsure.power_analysis.noise import mcnemar_power, smallest_effect

    n = task.card and (task.card.clusters or task.card.size)
    if not (n and task.metrics and registry.choose(task.metrics)[0].is_binary):
        return None
    # Systems differ on at least as many items as make the gap.
    return smallest_effect(
        lambda gap: mcnemar_power(n, gap, max(DISAGREEMENT, gap), 0.05) >= 0.8, 0.0, 0.999
    )
