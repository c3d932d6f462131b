"""Pairing rows that have no id with a task's items, by the questions that they hold."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from howsure.core.arrays import texts
from howsure.core.errors import HowsureError, count
from howsure.core.messages import words_of
from howsure.core.notes import Note
from howsure.core.values import single_spaced
from howsure.evaluation.prepare import PreparedTask
from howsure.io.column_roles import Roles
from howsure.io.table import Table

ASKED = "asked in its place"
"""The column with a row's prompt, where its id is only its place in the file of one part."""
_SHORTEST_QUESTION, _ROWS_TRIED = 20, 20


def by_question(prepared: PreparedTask, table: Table, roles: Roles) -> tuple[Table, list[Note]]:
    """The table with ids, if its rows each hold an item's question. If not, they pair in order."""
    if ASKED in table.columns:
        questions = {item.id: item.inputs[0] for item in prepared.dataset.items}
        own = _plain(questions.get(key, "") for key in table.ids("item").tolist())
        _check_order(table, _plain(table.values(ASKED)), own)
    if roles.id_columns(table) or not prepared.expects_replies:
        return table, []
    items, pairs = prepared.dataset.items, list(_questions(prepared, table, roles))
    matching = [(a, b) for a, b in pairs if set(a) <= set(b) or set(a) > set(b)]
    keys = zip(*(ours for _, ours in matching), strict=True)
    known = dict(zip(keys, (item.id for item in items), strict=False))
    if len(known) < len(items):
        for theirs, ours in pairs if len(table) == len(items) else ():
            _check_order(table, theirs, ours)
        return table, []
    ids = [known.get(key, "") for key in zip(*(theirs for theirs, _ in matching), strict=True)]
    notes = []
    if extra := ids.count(""):  # as when the data is a clean subset
        message = f"{table.name} has {count(extra, 'row')} on other questions. They are ignored."
        notes.append(Note("extra-predictions", message))
    named = replace(table, columns={**table.columns, "item": texts(ids)})
    return named.take(np.flatnonzero(ids)), notes


def _questions(
    prepared: PreparedTask, table: Table, roles: Roles
) -> Iterator[tuple[list[str], list[str]]]:
    """The rows' texts and the items', for a prompt and for each long column of the data's own."""
    items = prepared.dataset.items
    if column := roles.find(table, "prompt"):
        yield _plain(table.text(column).tolist()), _plain(words_of(i.inputs[0]) for i in items)
    for name in items[0].fields:
        if (column := table.find([name])) in (None, roles.find(table, "prediction")):
            continue
        ours = _plain(item.fields.get(name) for item in items)
        if np.median(list(map(len, ours))) >= _SHORTEST_QUESTION and 2 * len(set(ours)) > len(ours):
            yield _plain(table.values(str(column))), ours


def _plain(cells: Iterable[Any]) -> list[str]:
    return list(map(single_spaced, cells))


def _check_order(table: Table, theirs: list[str], ours: list[str]) -> None:
    """A row that holds another item's question, and not its own, is out of place."""
    strays = [row for row, text in enumerate(theirs) if ours[row] not in text]
    lost = [ours[row] for row in strays if len(ours[row]) >= _SHORTEST_QUESTION]
    for row in strays[:_ROWS_TRIED]:
        if any(question in theirs[row] for question in lost):
            raise HowsureError(
                f"{table.place(row)} is on another question than the item in its place, so the "
                "rows are in another order; add a column item with the items' ids"
            )
