"""A table's lists or probabilities as a system's outputs, read a whole column at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from howsure.core.arrays import Ints
from howsure.core.errors import HowsureError, count, quoted
from howsure.core.item_columns import inputs_of, place_of, references_of
from howsure.core.notes import Note, RunName
from howsure.core.structured_types import Tagging
from howsure.core.tags import are_tags
from howsure.evaluation import probabilities, structured
from howsure.evaluation.label_mapping import LabelRules
from howsure.evaluation.parse import Outputs
from howsure.evaluation.prediction_files import assumed_prediction, prediction_column, rows_for
from howsure.evaluation.prepare import PreparedTask
from howsure.io.column_roles import Roles
from howsure.io.conll import WORDS
from howsure.io.exports import NOTHING, PARSED_AS
from howsure.io.probability_columns import Chances
from howsure.io.table import Table
from howsure.metrics.probabilities import WithNoWorst

_FEWEST_WORDS = 50


def of_lists(
    prepared: PreparedTask, who: RunName, table: Table, roles: Roles, rules: LabelRules
) -> tuple[Outputs, list[Note]]:
    column, ids = prediction_column(table, roles), roles.id_columns(table)
    cells, is_tagging = table.columns[column].tolist(), isinstance(prepared.task.type, Tagging)
    if PARSED_AS in table.columns:
        kinds = table.ids(PARSED_AS).tolist()
        cells = [None if k == NOTHING else cell for k, cell in zip(kinds, cells, strict=True)]
    if is_tagging and not ids:
        _check_sentences(prepared, table, cells)
    rows, notes = rows_for(prepared, table, ids, column)
    cells = [None if row < 0 else cells[row] for row in rows.tolist()]
    labels = rules.renaming(who.system, prepared.task, prepared.context.classes)
    if is_tagging:
        notes += _respelled(prepared, who, table, rows)
    predictions, more = structured.checked(
        prepared, who, cells, labels, lambda position: table.place(int(rows[position]))
    )
    return Outputs.of_column(predictions), [*assumed_prediction(table, roles), *notes, *more]


def _check_sentences(prepared: PreparedTask, table: Table, cells: Sequence[Any]) -> None:
    """Where the counts differ, say where the files first part."""
    items = prepared.dataset.items
    if len(cells) == len(items):
        return
    golds = [own[0] if own else () for own in references_of(items)]
    if not (are_tags(golds) and all(isinstance(cell, list) for cell in cells) and are_tags(cells)):
        return
    pairs = enumerate(zip(cells, golds, strict=False))
    where = f"They agree up to {table.place(min(len(cells), len(golds)) - 1)}"
    if (first := next((at for at, (a, b) in pairs if len(a) != len(b)), None)) is not None:
        where = (
            f"The first to differ is at {table.place(first)}, with "
            f"{count(len(cells[first]), 'word')}, where {place_of(items[first])} has "
            f"{len(golds[first]):,}"
        )
    raise HowsureError(
        f"{table.name} has {count(len(cells), 'sentence')}, and {prepared.dataset.origin} has "
        f"{len(golds):,}. {where}; check the blank lines there"
    )


def _respelled(prepared: PreparedTask, who: RunName, table: Table, rows: Ints) -> Iterator[Note]:
    """Tags pair by position, so other words may mean other sentences."""
    inputs = inputs_of(prepared.items)
    if WORDS not in table.columns or len(inputs) != 1:
        return
    words, changes, total = table.columns[WORDS], list[tuple[int, str, str]](), 0
    for row, gold in zip(rows.tolist(), inputs[0], strict=True):
        own = words[row] if row >= 0 else None
        if isinstance(own, list) and isinstance(gold, list) and len(own) == len(gold):
            total += len(own)
            if own != gold:
                changes += [(row, a, b) for a, b in zip(own, gold, strict=True) if a != b]
    if not changes:
        return
    row, said, gold = changes[0]
    example = f"{quoted(said, 30)} for {quoted(gold, 30)} in the sentence at {table.place(row)}"
    others = [own for _, own, gold in changes if str(own).casefold() != str(gold).casefold()]
    if 2 * len(others) > total >= _FEWEST_WORDS and len(set(map(str, others))) > 1:
        raise HowsureError(
            f"most words of {table.name} are not the references', such as {example}; check that "
            "both have the same sentences in one order"
        )
    yield Note(
        "respelled-tokens",
        f"{who} spells {len(changes):,} of {count(total, 'token')} otherwise than the references, "
        f"such as {example}. Tags are paired by position.",
        who.about(
            "Tokens are spelled otherwise, and are paired by position: {}.", len(changes), total
        ),
    )


def of_chances(
    prepared: PreparedTask,
    who: RunName,
    table: Table,
    roles: Roles,
    rules: LabelRules,
    chances: Chances,
    labelled: Outputs | None,
) -> tuple[Outputs, list[Note]]:
    """The predictions are the likeliest classes, unless the table has its own, as `labelled`."""
    rows, notes = rows_for(prepared, table, roles.id_columns(table), chances.columns[0])
    values, class_notes = probabilities.by_class(prepared, who, chances, rules)
    values = values.take(rows, axis=0)
    values[rows < 0] = np.nan
    needs_all = [metric.name for metric in prepared.metrics if isinstance(metric, WithNoWorst)]
    if needs_all and (missing := np.isnan(values[:, 0])).any():
        at = int(missing.argmax())
        place = table.place(rows[at]) if rows[at] >= 0 else f"item {prepared.items[at].id}"
        raise HowsureError(
            f"{place}: {who.system} has no probabilities, and {needs_all[0]} has no worst score to "
            "give it; add them, or remove the item"
        )
    assert prepared.classes is not None
    outputs = labelled or Outputs.of_column(probabilities.likeliest(values, prepared.classes))
    return replace(outputs, probabilities=values), [*notes, *class_notes]
