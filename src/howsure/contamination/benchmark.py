"""A task's items as entries to search for."""

from dataclasses import replace
from typing import Any

from howsure.benchmarks import registry
from howsure.contamination.passages import Entry
from howsure.core.messages import words_of
from howsure.core.options import Options
from howsure.core.prompt import lettered
from howsure.core.task import DataRequest, Item
from howsure.core.values import as_text
from howsure.evaluation.prepare import PreparedTask, prepare
from howsure.io.column_roles import Roles
from howsure.io.row import Row
from howsure.io.table_reader import read_table
from howsure.metrics.registry import NO_METRIC


def prepare_tasks(task: Any, request: DataRequest, options: Options) -> list[PreparedTask]:
    """A bare table's answers are texts, and it need have none."""

    metrics = []
    if registry.is_table(task):
        roles = Roles(request.columns)
        table = read_table(
            task if request.data is None else request.data, roles.names("prompt", "reference")
        )
        metrics = ["exact_match" if roles.several(table, "reference") else NO_METRIC]
        request = replace(request, data=table)
    tasks = registry.resolve([task], request.split, metrics)
    request = replace(request, alone=registry.share_data(tasks))
    return [prepare(task, request, options) for task in tasks]


def entries_of(prepared: PreparedTask) -> list[Entry]:
    names = prepared.input_names
    has_options = {"A", "B"} <= set(names)
    entries = []
    for item in prepared.items:
        inputs = dict(zip(names, map(words_of, item.inputs), strict=True))
        options = lettered(inputs) if has_options else {}
        texts = [t for name, t in inputs.items() if name not in options and name not in item.labels]
        answers = [as_text(reference) for reference in item.references or ()]
        if prepared.runs_code or prepared.scores_documents:  # whose references are no answers
            answers = [item.worked] if item.worked else []
        letter = next(
            (name for name, text in options.items() if {name, name.lower(), text} & {*answers}), ""
        )
        entries.append(Entry(tuple(texts), tuple(options.items()), tuple(answers), letter))
    return entries


def line_of(item: Item) -> int | None:
    row = item.fields
    if isinstance(row, Row) and row.table.lines is not None:
        return int(row.table.lines[row.index])
    return None
