"""Reading the references and predictions of `score --metric`, as its metrics take them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from howsure.core.metric import PredictionKind
from howsure.core.notes import Note
from howsure.core.structured_types import STRUCTURED
from howsure.evaluation import label_sets
from howsure.evaluation.folds import read_runs
from howsure.evaluation.prediction_files import PredictionTable, table_of
from howsure.io import transcripts
from howsure.io.column_roles import Roles
from howsure.io.probability_columns import has_probabilities, with_class_columns
from howsure.io.records import VALUE
from howsure.io.row import with_lists, with_objects
from howsure.io.source_names import NamedSource
from howsure.io.structured_tables import read_structured
from howsure.io.table import Table
from howsure.metrics.registry import MetricSpec, column_kind

_NAME = "the references"
_BY_ID = Note(
    "assumed-ids",
    "Each line has what looks like its id, so lines are paired by that, and it counts as no word. "
    "If it is one, give a table.",
)


@dataclass(frozen=True)
class MetricInputs:
    kind: PredictionKind | None
    """That of lists or probabilities, if they are such."""
    files: list[Table]
    """Of references. With none, those lie beside the predictions."""
    runs: list[PredictionTable]
    notes: Sequence[Note] = ()

    @property
    def predicted(self) -> list[Table]:
        return [run.table for run in self.runs]

    def with_tables(self, files: Iterable[Table], predicted: Iterable[Table]) -> Self:
        runs = [replace(run, table=own) for run, own in zip(self.runs, predicted, strict=True)]
        return replace(self, files=list(files), runs=runs)


def read_inputs(
    references: Sequence[Any],
    predicted: Sequence[NamedSource],
    specs: Sequence[MetricSpec],
    roles: Roles,
) -> MetricInputs:
    as_json = any(spec.takes == "json" for spec in specs)

    def read(kind: PredictionKind | None) -> MetricInputs:
        runs = read_runs(
            predicted, None, roles, kind=kind, json_values=as_json, with_gold=not references
        )
        if kind in STRUCTURED:
            files = [
                read_structured(s, str(kind), ("reference",), roles, _NAME) for s in references
            ]
            return MetricInputs(kind, files, runs)
        files = [table_of(source, _NAME, roles, "reference") for source in references]
        return MetricInputs(
            kind, [with_objects(with_lists(t)) if as_json else t for t in files], runs
        )

    def are_sets(inputs: MetricInputs) -> bool:
        return label_sets.hold_label_sets(specs, roles, inputs.files, inputs.predicted)

    if kind := column_kind(specs):
        inputs = read(kind)
    elif label_sets.look_like_label_sets(specs, predicted):
        inputs = read("labels")
        if not are_sets(inputs):
            inputs = read(None)
    elif are_sets(inputs := read(None)):
        lists = map(with_lists, inputs.files), map(with_lists, inputs.predicted)
        inputs = replace(inputs.with_tables(*lists), kind="labels")
    if kind == "probabilities":
        inputs = _with_class_columns(inputs, roles)
    if any(spec.built_in and spec.source in ("wer", "cer") for spec in specs):
        inputs = _of_speech(inputs, roles)
    return inputs if references else _with_positions(inputs, roles)


def _with_class_columns(inputs: MetricInputs, roles: Roles) -> MetricInputs:
    def renamed(table: Table) -> Table:
        gold = inputs.files[0] if inputs.files else table
        column = roles.find(gold, "reference") or gold.find([VALUE])
        if table.bare or has_probabilities(table) or column is None:
            return table
        return with_class_columns(table, gold.coded(column)[1])

    return inputs.with_tables(inputs.files, map(renamed, inputs.predicted))


def _of_speech(inputs: MetricInputs, roles: Roles) -> MetricInputs:
    size = len(inputs.files)
    if size and (named := transcripts.by_id([*inputs.files, *inputs.predicted])):
        return replace(inputs.with_tables(named[:size], named[size:]), notes=[_BY_ID])
    wanted = ("prediction",) if size else ("reference", "prediction")
    return inputs.with_tables(
        (transcripts.of_manifest(table, roles, ["reference"]) for table in inputs.files),
        (transcripts.of_manifest(table, roles, wanted) for table in inputs.predicted),
    )


def _with_positions(inputs: MetricInputs, roles: Roles) -> MetricInputs:
    """Beside a table with ids, one with references and no ids has its rows' numbers as those.

    Its references are matched to the other's by them, and so its predictions must be too.
    """
    if not any(map(roles.id_columns, inputs.predicted)):
        return inputs

    def numbered(table: Table) -> Table:
        if roles.id_columns(table) or not roles.several(table, "reference"):
            return table
        return table.with_column("item", np.arange(len(table)))

    return inputs.with_tables((), map(numbered, inputs.predicted))
