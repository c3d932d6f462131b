"""Predictions that were made elsewhere, matched to a task's items."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from howsure.benchmarks import submissions
from howsure.benchmarks.exam import Exam
from howsure.core.arrays import factorize, groups
from howsure.core.errors import HowsureError, count, quoted
from howsure.core.findings import Note
from howsure.core.model import Output
from howsure.readers.files import File
from howsure.readers.naming import Source
from howsure.readers.numbers import numbers
from howsure.readers.records import from_columns
from howsure.readers.roles import Roles, first_rows, item_ids
from howsure.readers.table import UNNAMED, Table
from howsure.readers.tables import is_path, read_table

NO_ANSWER = "no_answer_score"
_NO_ANSWER_NAMES = (NO_ANSWER, "no_answer_probability", "na_prob", "null_odds")


@dataclass(frozen=True)
class Predictions:
    """One run of one system on one task."""

    system: str
    task: str
    repeat: str
    table: Table
    mark: bytes | None = None
    """What a zip that howsure wrote says of the inputs."""


def read_predictions(source: Source, tasks: Collection[str], roles: Roles) -> Iterator[Predictions]:
    """From a table, `{id: answer}`, a line per item, or a GLUE submission's zip or folder."""
    path = Path(source.data).expanduser() if is_path(source.data) else None
    if path and (path.is_dir() or path.suffix.lower() == ".zip"):
        for task, (file, mark) in submissions.read_submission(path).items():
            if task in tasks:
                yield Predictions(source.name, task, "", _table(file, source.name, roles), mark)
        return
    table = _table(File.at(source.data) if path else source.data, source.name, roles)
    system, task = source.name, next(iter(tasks))
    if len(tasks) > 1 and roles.find(table, "task") is None:
        if not path or (task := submissions.task_of(path.name) or "") not in tasks:
            raise HowsureError(
                f"{table.name} does not say which task it is for; add a task column, "
                "name it as GLUE does (RTE.tsv), or give one --task"
            )
        system = source.name if source.labelled else path.resolve().parent.name
    parts = [Predictions(system, task, "", table)]
    for role in ("system", "task", "repeat"):
        if (column := roles.find(table, role)) is not None:
            parts = [part for whole in parts for part in _split(whole, role, column, source, tasks)]
    yield from parts


def _split(
    whole: Predictions, role: str, column: str, source: Source, tasks: Collection[str]
) -> Iterator[Predictions]:
    places = groups(whole.table.labels(column))
    for name, rows in places.items():
        if role == "task":
            name = next((t for t in tasks if name.lower() in (t, t.rpartition("/")[2])), name)
        only = len(places) == 1 and (source.labelled if role == "system" else len(tasks) == 1)
        named: dict[str, Any] = {} if only and role != "repeat" else {role: name}
        part = replace(whole, table=whole.table.take(rows), **named)
        if part.task in tasks or role == "system":
            yield part


def _table(data: Any, name: str, roles: Roles) -> Table:
    if isinstance(data, File) and data.suffix == ".txt":
        lines = [line.rstrip("\r\n") for line in data.lines()]
        if not any("\t" in line for line in lines[:1]):
            return replace(
                from_columns(data.name, {"prediction": lines}), lines=np.arange(len(lines)) + 1
            )
    return read_table(data, roles.names("prediction", "item", "reference"), name=name)


def outputs_for(exam: Exam, table: Table, roles: Roles, notes: list[Note]) -> list[Output | None]:
    """Each of the exam's items' output, or None where the table has none."""
    ids = roles.id_columns(table)
    spare = [c for c in table.columns if c not in (*ids, UNNAMED)]
    column = roles.find(table, "prediction") or (spare[0] if len(spare) == 1 else None)
    column = column or roles.require(table, "prediction")
    values = table.values(column)
    if exam.task.ability == "regress":
        values = [None if math.isnan(v) else v for v in numbers(table, column).tolist()]
    elif exam.task.ability == "classify":
        values = [label.strip() or None for label in table.text(column).tolist()]
    elif nested := [row for row, value in enumerate(values) if isinstance(value, list)]:
        raise HowsureError(f"{table.place(nested[0])}: the prediction is a list; give one text")
    outputs: list[Output] = [{"prediction": value} for value in values]
    if (odds := table.find(_NO_ANSWER_NAMES)) is not None:
        for output, score in zip(outputs, numbers(table, odds).tolist(), strict=True):
            output[NO_ANSWER] = None if math.isnan(score) else score
    rows = _rows(exam, table, ids, column, notes)
    return [None if row is None else outputs[row] for row in rows]


def add_no_answer_scores(exam: Exam, outputs: Sequence[Output | None], source: Source) -> None:
    table = read_table(
        source.data, ("id", "item", "score"), name=f"{source.name}'s no-answer scores"
    )
    roles = Roles()
    column = roles.require(table, "score", _NO_ANSWER_NAMES)
    scores = numbers(table, column)
    rows = _rows(exam, table, roles.id_columns(table), column, [])
    for item, output, row in zip(exam.items, outputs, rows, strict=True):
        if output is not None:
            if row is None or math.isnan(scores[row]):
                raise HowsureError(f"{table.name} has no score for {quoted(item.id)}; add it")
            output[NO_ANSWER] = float(scores[row])


def _rows(
    exam: Exam, table: Table, columns: list[str], value: str, notes: list[Note]
) -> list[int | None]:
    """The table's row for each of the exam's items."""
    everything, name = exam.dataset.items, exam.task.name
    size = f"{name} ({exam.request.split}) has {count(len(everything), 'item')}"
    ids = item_ids(table, columns)
    if ids is None:
        if len(table) != len(everything):
            raise HowsureError(
                f"{table.name} has {count(len(table), 'prediction')} with no ids, and {size}; "
                "give one for each item, or add an item column"
            )
        row_of = {item.id: row for row, item in enumerate(everything)}
        return [row_of[item.id] for item in exam.items]
    kept = first_rows(table, factorize(ids)[0], ids, [value])
    row_of = dict(zip(ids[kept].tolist(), kept.tolist(), strict=True))
    known = {item.id for item in everything}
    places = {str(place): item.id for place, item in enumerate(everything)}
    if name in submissions.SETS and not row_of.keys() <= known and row_of.keys() == places.keys():
        row_of = {places[place]: row for place, row in row_of.items()}  # a submission counts from 0
    if extra := [key for key in row_of if key not in known]:
        # Ids that merely count rows match by accident, so one too many means other data.
        if len(extra) == len(row_of) or known == places.keys():
            raise HowsureError(
                f"{table.place(row_of[extra[0]])}: no item has the id {quoted(extra[0])}; "
                f"{size}, the first being {quoted(everything[0].id)}. Check --task, --split and "
                "--data"
            )
        message = f"{table.name} has {count(len(extra), 'id')} that {name} lacks. They are ignored."
        notes.append(Note("extra-predictions", message))
    return [row_of.get(item.id) for item in exam.items]
