"""Each item's values, from the harness's own filters and metrics."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from howsure.bridge.documents import choices_of
from howsure.bridge.harness_code import harness_code
from howsure.bridge.requests import ItemCalls
from howsure.core.harness import PREFIX
from howsure.core.model import Output, every_call
from howsure.core.values import as_text
from howsure.evaluation.parse import NOT_GREEDY
from howsure.metrics.aggregations import plain
from howsure.metrics.harness import NO_FILTER

Key = tuple[str, str]
"""A metric and a filter, by the harness's names for them."""


@dataclass(frozen=True)
class Grade:
    values: dict[Key, Any]
    answers: dict[str, str]
    """By filter, what the model said, for a person to read."""
    options: int = 0


def grade(
    task: Any, items: Mapping[str, tuple[ItemCalls, Output]], think_end: str | None
) -> tuple[dict[str, Grade], list[str]]:
    """By id, for items of one subtask; and what the harness warned of."""
    with harness_code(f"grading the outputs of {PREFIX}{task.config.task}") as warned:
        for calls, output in items.values():
            responses = calls.responses(list(every_call([output])), think_end)
            for instance, own in zip(calls.instances, responses, strict=True):
                instance.resps, instance.filtered_resps = own, {}
        task._instances = [instance for calls, _ in items.values() for instance in calls.instances]
        task.apply_filters()
        grades = {item_id: _grade(task, calls) for item_id, (calls, _) in items.items()}
        return grades, [record.getMessage() for record in warned]


def _grade(task: Any, calls: ItemCalls) -> Grade:
    instances, values, answers = calls.instances, dict[Key, Any](), {}
    for name in instances[0].filtered_resps:
        results = [instance.filtered_resps[name] for instance in instances]
        answers[name] = _answer(task, instances, results)
        own = task.process_results(deepcopy(calls.doc), results)  # which may change the document
        values |= {(str(metric), name): value for metric, value in own.items()}
    return Grade(values, answers, len(choices_of(task, instances[0].doc)))


def _answer(task: Any, instances: Sequence[Any], results: Sequence[Any]) -> str:
    first = instances[0]
    if first.request_type != "loglikelihood":
        return as_text(plain(results[0]))
    scored = [i for i in instances if i.request_type == "loglikelihood"]
    if len(scored) == 1:
        return str(first.args[1]) if first.resps[0][1] else NOT_GREEDY
    options = choices_of(task, first.doc) or [instance.args[1] for instance in scored]
    logprobs = [instance.resps[0][0] for instance in scored[: len(options)]]
    return as_text(options[logprobs.index(max(logprobs))])


def declared_keys(task: Any) -> Iterator[Key]:
    """A task's own code may give others."""
    filters = [each["name"] for each in task.config.filter_list or ()] or [NO_FILTER]
    return ((own_name(metric), name) for metric in task.aggregation() for name in filters)


def own_name(metric: Any) -> str:
    """A file may give a metric as a function."""
    return str(getattr(metric, "__name__", metric))


def function_names(task: Any) -> list[str]:
    """Of the metrics that its file gives as functions, which may name their values themselves."""
    metrics = (entry.get("metric") for entry in task.config.metric_list or ())
    return [own_name(metric) for metric in metrics if callable(metric)]


def has_own_metrics(task: Any) -> bool:
    return callable(task.config.process_results) or bool(function_names(task))
