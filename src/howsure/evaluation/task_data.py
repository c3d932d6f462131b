"""Loading a task's items, and checking them against its metrics."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from howsure.core.arrays import distinct
from howsure.core.errors import HowsureError, quoted
from howsure.core.harness import is_task
from howsure.core.item_columns import ItemColumns, references_of
from howsure.core.structured_types import Structured
from howsure.core.task import DataRequest, Dataset, Item, Task
from howsure.core.values import as_text, is_structured
from howsure.io.records import flat
from howsure.metrics.registry import MetricSpec
from howsure.runs.check_scores import no_checks

_SUITED_METRICS = {
    "text": ("text", "class"),
    "json": ("text", "class", "number"),
    "class": ("class", "probabilities"),
}
"""A text can be read as a class, and a JSON value may turn out to be any of these."""
_PLURALS = {"tags": "tags or spans", "labels": "lists of labels"}


def load(task: Task, request: DataRequest) -> Dataset:
    dataset = task.load(request) if callable(task.load) else None
    if not isinstance(dataset, Dataset):
        raise HowsureError(
            f"{task.name}: load must be a function that returns a howsure.Dataset, as "
            "lambda request: howsure.Dataset(items)"
        )
    if not dataset.items:
        raise HowsureError(f"{task.name} has no items")
    return dataset


def with_labels(dataset: Dataset, names: Sequence[str]) -> Dataset:
    """Any of an item's fields can serve to cluster or slice by, and so can a key within one."""
    first = dataset.items[0]
    names = [name for name in names if name not in first.labels]
    outer = [name for name in names if name in first.fields]
    inner = [name for name in names if name not in outer and name in dict(flat(first.fields))]
    if not (outer or inner):
        return dataset
    items = []
    for item in dataset.items:
        keys = dict(flat(item.fields)) if inner else {}
        values = {n: item.fields.get(n) for n in outer} | {n: keys.get(n) for n in inner}
        labels = {name: as_text(value).strip() for name, value in values.items()}
        items.append(replace(item, labels={**item.labels, **labels}))
    return replace(dataset, items=items)


def check_ids(task: Task, items: Sequence[Item]) -> None:
    if isinstance(items, ItemColumns) and items.counted:
        return
    ids = items.ids.tolist() if isinstance(items, ItemColumns) else [item.id for item in items]
    item_id, times = Counter(ids).most_common(1)[0]
    if times > 1:
        raise HowsureError(
            f"{task.name} has {times} items with the id {quoted(item_id)}; give each its own"
        )


def check_metrics(task: Task, specs: Sequence[MetricSpec], items: Sequence[Item]) -> None:
    predicts = task.type.predicts
    nested = None
    if not isinstance(task.type, Structured) and _reference_types(items) & {list, dict}:
        nested = next(item for item in items if any(map(is_structured, item.references or ())))
    for spec in specs:
        if spec.built_in and spec.source == "checks" and not task.type.converses:
            raise no_checks(task.name)
        votes = spec.built_in and spec.takes == "program" and task.in_words and predicts != "json"
        if spec.takes in (None, "json") or votes or (spec.reads_logprobs and predicts != "program"):
            continue
        if spec.is_divergence and is_task(task.name):  # whose own loader has checked it
            continue
        if spec.takes not in _SUITED_METRICS.get(predicts, (predicts,)):
            form = _PLURALS.get(predicts, f"each a {predicts}")
            raise HowsureError(
                f"{spec.name} does not suit {task.name}, whose predictions are {form}; choose "
                "another --metric, or run that task apart and join the runs with howsure compare"
            )
        if nested:
            raise HowsureError(
                f"{spec.name} takes texts or numbers, and a reference of item {nested.id} is a "
                'list or an object; use a metric of your own with takes="json"'
            )


def _reference_types(items: Sequence[Item]) -> set[type]:
    return set(map(type, chain.from_iterable(distinct(references_of(items)))))


def with_canonical_references(task: Task, dataset: Dataset) -> Dataset:
    """A Python task may give a class as a number, which is then compared as a model writes it."""
    if _reference_types(dataset.items) <= {str} and task.type.predicts != "number":
        return dataset
    items, canonical = list(dataset.items), task.type.canonical
    for position, item in enumerate(items):
        references = tuple(map(canonical, item.references or ()))
        if None in references:
            raise HowsureError(f"item {item.id} of {task.name} needs a number as its reference")
        # Numbers stay as they were given, as the data's hash holds them.
        if references != (item.references or ()) and task.type.predicts != "number":
            items[position] = replace(item, references=references)
    return replace(dataset, items=items)
