"""Refusing a table whose columns of numbers only look like scores."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from howsure.core.errors import HowsureError, listing
from howsure.core.names import fold, words
from howsure.metrics.direction import names_metric
from howsure.metrics.given import is_count
from howsure.readers.bookkeeping import is_aside, is_id_name
from howsure.readers.numbers import is_number
from howsure.readers.orientation import look_like_items
from howsure.readers.records import unknown_nesting
from howsure.readers.roles import Roles
from howsure.readers.table import UNNAMED, Table

GRADES = {"score", "rating", "grade", "match", "judge", "judgment", "reward", "ok", "right"}
"""Words of a column that grades."""
_MOST_CLASSES = 50


def is_binary(table: Table, name: str) -> bool:
    cells = {cell.lower().removesuffix(".0") for cell in table.ids(name).tolist()}
    return cells <= {"", "0", "1", "true", "false", "yes", "no", "pass", "fail"}


def refuse_doubtful(table: Table, chosen: Sequence[str], *, is_long: bool) -> None:
    """Where the table speaks against taking these columns, which nothing names, for scores."""
    refuse_unread_rows(table)
    if table.nested and len(chosen) > 1:
        parents, _, ends = zip(*(name.rpartition(".") for name in chosen), strict=True)
        own_ids = any(
            is_id_name(name) for name in table.columns if name.startswith(parents[0] + ".")
        )
        if min(len(set(parents)), len(set(ends))) > 1 or own_ids or table.keyed:
            raise unknown_nesting(table.name, table.columns)
    by_place = [str(at) for at in range(len(table.columns))]
    if table.lines is not None and all(map(is_number, chosen)):
        headed = (
            UNNAMED in table.columns or Roles().find(table, "item") or Roles().find(table, "prompt")
        )
        if not (headed or list(table.columns) == by_place):
            raise HowsureError(
                f"{table.name} starts with numbers ({table.header()}), and no header; add a first "
                "line that names the columns, such as item,score"
            )
    ids = Roles().id_columns(table)
    rows = table.ids(ids[0])[:100].tolist() if ids else []
    if len(chosen) > 2 and look_like_items(chosen) and not look_like_items(rows):
        raise HowsureError(
            f"the columns of {table.name} are named like items ({listing(chosen, most=3)}); turn "
            "it round, or if they are systems, name them with --column score=A,B"
        )
    mixed = any(map(names_metric, chosen)) and not all(is_binary(table, c) for c in chosen)
    if len(chosen) > 1 and (is_long or mixed):
        raise HowsureError(
            f"{table.name} has several columns of numbers ({listing(chosen)}); "
            "say which holds the scores with --column score=NAME"
        )


def refuse_unread_rows(table: Table) -> None:
    """A row that holds rows of numbers is likely to hold its scores there."""

    def leaves(value: Any) -> Iterator[Any]:
        for part in value.values() if isinstance(value, dict) else value:
            yield from leaves(part) if isinstance(part, dict | list) else [part]

    for cells in table.columns.values():
        rows = [r for r in cells[0] if isinstance(r, dict)] if isinstance(cells[0], list) else []
        if any(isinstance(leaf, int | float) for leaf in leaves(rows)):
            raise unknown_nesting(table.name, table.columns)


def refuse_predictions(
    table: Table, roles: Roles, chosen: Sequence[str], metric: str, *, assumed: bool
) -> None:
    """Beside the right answers, a column may hold predicted classes, or a confidence."""
    gold, said = roles.find(table, "reference"), roles.find(table, "prediction")
    said = None if said in chosen else said
    if said and fold(chosen[0]) == "correct":
        both = set(table.ids(said).tolist()) & set(table.ids(chosen[0]).tolist())
        if not is_binary(table, chosen[0]) and both - {"0", "1", ""}:
            raise HowsureError(
                f"{table.name} has predictions in {said}, and {chosen[0]} holds the right answers "
                f"to them; use howsure score --column reference={chosen[0]}"
            )
    if gold is None:
        if said and assumed and is_aside(chosen[0]):
            raise no_scores(table, roles, chosen)
        return
    golds, cells = table.labels(gold), table.ids(chosen[0])
    classes = set(golds.tolist())
    if said is None:
        unnamed = assumed and not GRADES & set(words(chosen[0]))
        suspect = (unnamed or len(chosen) > 1) and set(cells.tolist()) <= classes
    else:
        right = np.strings.lower(table.ids(said)) == np.strings.lower(golds)
        has_classes = len(classes) <= min(_MOST_CLASSES, len(table) / 2) and right.any()
        # A grade of such predictions would be the same for all that are right.
        ungraded = len(set(cells[right].tolist())) > 1
        if assumed:
            is_grade = GRADES & set(words(chosen[0])) or (right.any() and not ungraded)
            suspect = is_aside(chosen[0]) or (has_classes and (ungraded or not is_grade))
            suspect |= ungraded and not is_grade
        else:
            suspect = has_classes and ungraded and not names_metric(chosen[0])
        suspect |= is_count(metric) and len(set(cells.tolist())) > 2
    if suspect:
        raise HowsureError(
            f"{table.name} has right answers in {gold}, and {chosen[0]} may not be a grade; for "
            "predictions use howsure score, or confirm the scores with --column score=NAME"
        )


def no_scores(table: Table, roles: Roles, numeric: Sequence[str]) -> HowsureError:
    if said := roles.find(table, "prediction"):
        return HowsureError(
            f"{table.name} has predictions in {said}, and no column of scores (it has "
            f"{table.header()}); use howsure score, which grades them"
        )
    if table.nested:
        return unknown_nesting(table.name, table.columns)
    only = f"its only numbers are indexes, ids, times or settings ({listing(numeric)})"
    return HowsureError(
        f"{table.name} has no column of scores: {only if numeric else f'it has {table.header()}'}; "
        "add one, or name it with --column score=NAME"
    )
