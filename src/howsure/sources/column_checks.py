"""Validation of score columns: errors and notes for numbers that only look like scores."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from howsure.core.arrays import Floats
from howsure.core.errors import HowsureError, count, listing
from howsure.core.grouping import grouped
from howsure.core.names import fold, words
from howsure.core.notes import Note
from howsure.core.scores import Evidence, Scores
from howsure.io.column_roles import Roles
from howsure.io.metadata_columns import is_covariate, is_id_name
from howsure.io.numbers import failure_mark, is_number
from howsure.io.orientation import look_like_items
from howsure.io.records import unknown_nesting
from howsure.io.table import UNNAMED, Table
from howsure.metrics.direction import names_metric
from howsure.metrics.precomputed import is_count

_FEWEST_RATINGS = 5

GRADES = {"score", "rating", "grade", "match", "judge", "judgment", "reward", "ok", "right"}
"""Words of a column that grades."""
_MOST_CLASSES = 50
_PROMPTFOO_GRADES = ("[PASS]", "[FAIL]")


def is_binary(table: Table, name: str) -> bool:
    cells = {cell.lower().removesuffix(".0") for cell in table.ids(name).tolist()}
    return cells <= {"", "0", "1", "true", "false", "yes", "no", "pass", "fail"}


def refuse_doubtful(table: Table, chosen: Sequence[str], *, is_long: bool) -> None:
    """Refuse columns that were guessed to be scores, where the table speaks against the guess."""
    refuse_unread_rows(table)
    if table.nested and len(chosen) > 1:
        parents, _, ends = zip(*(name.rpartition(".") for name in chosen), strict=True)
        siblings = [name for name in table.columns if name.startswith(parents[0] + ".")]
        has_ids = any(map(is_id_name, siblings))
        if min(len(set(parents)), len(set(ends))) > 1 or has_ids or table.keyed:
            raise unknown_nesting(table.name, table.columns)
    roles = Roles()
    if table.lines is not None and all(map(is_number, chosen)):
        headed = (
            UNNAMED in table.columns or roles.find(table, "item") or roles.find(table, "prompt")
        )
        if not (headed or list(table.columns) == list(map(str, range(len(table.columns))))):
            raise HowsureError(
                f"{table.name} starts with numbers ({table.header()}), and no header; add a first "
                "line that names the columns, such as item,score"
            )
    ids = roles.id_columns(table)
    row_names = table.ids(ids[0])[:100].tolist() if ids else []
    if len(chosen) > 2 and look_like_items(chosen) and not look_like_items(row_names):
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
    """Refuse a row that holds nested rows of numbers, as its scores are likely to be there."""

    def leaves(value: Any) -> Iterator[Any]:
        for part in value.values() if isinstance(value, dict) else value:
            yield from leaves(part) if isinstance(part, dict | list) else [part]

    for cells in table.columns.values():
        if not isinstance(cells[0], list):
            continue
        rows = [row for row in cells[0] if isinstance(row, dict)]
        if any(isinstance(leaf, int | float) for leaf in leaves(rows)):
            raise unknown_nesting(table.name, table.columns)


def refuse_predictions(
    table: Table, roles: Roles, chosen: Sequence[str], metric: str, *, assumed: bool
) -> None:
    """Refuse a column beside the references that may hold predicted classes or a confidence."""
    gold, predicted = roles.find(table, "reference"), roles.find(table, "prediction")
    if predicted in chosen:
        predicted = None
    if predicted and fold(chosen[0]) == "correct":
        common = set(table.ids(predicted).tolist()) & set(table.ids(chosen[0]).tolist())
        if not is_binary(table, chosen[0]) and common - {"0", "1", ""}:
            raise HowsureError(
                f"{table.name} has predictions in {predicted}, and {chosen[0]} holds the right "
                f"answers to them; use howsure score --column reference={chosen[0]}"
            )
    if gold is None:
        if predicted and assumed and is_covariate(chosen[0]):
            raise no_scores(table, roles, chosen)
        return
    golds, cells = table.labels(gold), table.ids(chosen[0])
    classes = set(golds.tolist())
    if predicted is None:
        unnamed = assumed and not GRADES & set(words(chosen[0]))
        suspect = (unnamed or len(chosen) > 1) and set(cells.tolist()) <= classes
    else:
        right = np.strings.lower(table.ids(predicted)) == np.strings.lower(golds)
        has_classes = len(classes) <= min(_MOST_CLASSES, len(table) / 2) and right.any()
        # A grade of such predictions would be the same for all that are right.
        ungraded = len(set(cells[right].tolist())) > 1
        if assumed:
            is_grade = bool(GRADES & set(words(chosen[0]))) or (right.any() and not ungraded)
            suspect = is_covariate(chosen[0]) or (has_classes and (ungraded or not is_grade))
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
    if predicted := roles.find(table, "prediction"):
        return HowsureError(
            f"{table.name} has predictions in {predicted}, and no column of scores (it has "
            f"{table.header()}); use howsure score, which grades them"
        )
    if table.nested:
        return unknown_nesting(table.name, table.columns)
    if any(str(cells[0]).startswith(_PROMPTFOO_GRADES) for cells in table.columns.values()):
        return HowsureError(
            f"{table.name} has its grades inside texts, as promptfoo's CSV does; give the file of "
            "promptfoo eval --output results.json"
        )
    reason = f"it has {table.header()}"
    if numeric:
        reason = f"its only numbers are indexes, ids, times or settings ({listing(numeric)})"
    return HowsureError(
        f"{table.name} has no column of scores: {reason}; "
        "add one, or name it with --column score=NAME"
    )


def check_marks(table: Table, column: str, values: Floats) -> Iterator[Note]:
    """Refuse or note a sentinel such as −1 or −999, with which programs mark a failure."""
    if (mark := failure_mark(values)) is None:
        return
    marked, rest = values == mark, values[values >= 0]
    finding = (
        f"{table.name} has {mark:g} in {count(int(marked.sum()), 'row')} of column {column}, and "
        f"no other score {'below 0' if mark < 0 else 'above 10'}"
    )
    are_ratings = len(rest) >= _FEWEST_RATINGS and rest.min() >= 1 and rest.max() >= 3
    if mark < -1 or (mark < 0 and are_ratings):
        raise HowsureError(
            f"{finding}, so it may mark a failure (first at {table.place(int(marked.argmax()))}); "
            f"empty those cells, or if it is a score, pass --bounds={mark:g},HIGHEST"
        )
    yield Note(
        "doubtful-score",
        f"{finding}. It counts as a score; if it marks a failure, empty those cells.",
    )


def check_assumed_columns(evidence: Sequence[Evidence]) -> None:
    """Refuse a guessed column that is the same for every system: it describes the items."""
    assumed = [e for e in evidence if e.column and e.column.assumed]
    for name, group in grouped(assumed, lambda e: e.column.name if e.column else "").items():
        tasks = grouped(group, lambda e: e.task).values()
        pairs = [(first, other) for first, *others in tasks for other in others]
        if pairs and all(_are_equal(first, other) for first, other in pairs):
            raise HowsureError(
                f"column {name} is the same for {listing(dict.fromkeys(e.system for e in group))}, "
                "so it may be no score; for predictions use howsure score, or confirm it with "
                "--column score=NAME"
            )


def _are_equal(one: Evidence, other: Evidence) -> bool:
    """Whether two systems' scores are equal on the items that both have."""
    if not (isinstance(one, Scores) and isinstance(other, Scores)):
        return getattr(one, "value", None) == getattr(other, "value", np.nan)
    if one.ids is not None and other.ids is not None:
        _, ours, theirs = np.intersect1d(one.ids, other.ids, True, return_indices=True)
        one, other = one.take(ours), other.take(theirs)
    return one.n > 0 and np.array_equal(one.rows, other.rows, equal_nan=True)
