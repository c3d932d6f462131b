"""Which of a table's columns hold its scores.

In order: those that were asked for; the one in the role `score`; those that bear a metric's name;
those with a metric's word in their name; and last any other numbers, which is an assumption.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from howsure.core.errors import HowsureError, listing
from howsure.core.metric import Metric
from howsure.core.names import fold, words
from howsure.core.notes import Note
from howsure.core.scores import Column
from howsure.metrics.direction import QUALIFIERS, direction_of, is_cost, metric_words
from howsure.metrics.given import UNNAMED_METRIC, given, is_count, is_known, standard_name
from howsure.readers.bookkeeping import is_aside, is_bookkeeping, is_id_name
from howsure.readers.numbers import is_number, mostly_numbers
from howsure.readers.orientation import look_like_items
from howsure.readers.records import unknown_nesting
from howsure.readers.roles import Roles
from howsure.readers.table import UNNAMED, Table

_GRADES = {"score", "rating", "grade", "match", "judge", "judgment", "reward", "ok", "right"}
_MOST_CLASSES = 50


@dataclass(frozen=True)
class ScoreColumn:
    column: Column
    metric: str
    system: str | None = None
    """Set in a wide table, where each column is a system."""
    measure: str | None = None
    """The words that say what it measures, if those are not its whole name."""

    @property
    def name(self) -> str:
        return self.column.name

    def metric_of(self, stated: str, *, binary: bool = False) -> Metric:
        """`stated` is a row's own name for the metric, if the table has a column of those."""
        measure = self.name if self.measure is None else self.measure
        return given(stated or self.metric, binary=binary, column=measure)


def score_columns(
    table: Table, roles: Roles, metrics: Sequence[str], free: Sequence[str], *, is_long: bool
) -> tuple[list[ScoreColumn], list[Note]]:
    """`free` are the columns that play no other role."""
    unnamed = metrics[0] if len(metrics) == 1 else UNNAMED_METRIC
    if "score" in roles.given:
        return _as_scores(table, roles.several(table, "score"), unnamed, is_long=is_long), []
    by_name = {fold(standard_name(name.removeprefix("scores."))): name for name in free}
    if asked := [ScoreColumn(Column(by_name[fold(m)]), m) for m in metrics if fold(m) in by_name]:
        return asked, []
    if chosen := roles.several(table, "score"):
        _refuse_predictions(table, roles, chosen, unnamed, assumed=False)
        return _as_scores(table, chosen, unnamed), roles.assumed(table, "score")
    numeric = [name for name in free if mostly_numbers(table, name)]
    named = [name for name in numeric if is_known(name) or name.startswith("scores.")]
    measures = [name for name in numeric if name in named or not is_bookkeeping(table, name)]
    chosen = named or _without_asides(table, measures)
    if chosen and all(map(is_cost, chosen)):
        _refuse_unread_rows(table)
    if not chosen:
        raise _no_scores(table, roles, numeric)
    assumed = not all(map(_names_metric, chosen)) and not named
    _refuse_predictions(table, roles, chosen, unnamed, assumed=assumed)
    if assumed:
        _refuse_doubtful(table, chosen, is_long=is_long)
    found = _as_scores(table, chosen, unnamed, is_long=is_long, assumed=assumed)
    rivals = numeric if assumed else [name for name in measures if not is_aside(name)]
    rivals += [name for name in free if name not in numeric and _GRADES & set(words(name))]
    left_out = [name for name in rivals if name not in chosen]
    return found, [_assumption(found, left_out)] if assumed or left_out else []


def _names_metric(name: str) -> bool:
    return bool(metric_words(name)) or not direction_of(name).assumed


def _as_scores(
    table: Table, chosen: list[str], unnamed: str, *, is_long: bool = False, assumed: bool = False
) -> list[ScoreColumn]:
    """Several columns are either one system's metrics, or several systems."""
    columns = [Column(table.require(name), assumed) for name in chosen]
    known = all(is_known(name) or name.startswith("scores.") for name in chosen)
    if len(chosen) == 1 and not known:
        return [ScoreColumn(columns[0], unnamed)]
    if len(chosen) > 1 and not is_long:
        stems = [name.rpartition("_") for name in chosen]
        one_end = len({end for _, _, end in stems}) == 1 and is_known(stems[0][2])
        if one_end and all(
            start and not QUALIFIERS.fullmatch(fold(start)) for start, _, _ in stems
        ):
            pairs = zip(columns, stems, strict=True)  # as in old_loss, new_loss
            return [ScoreColumn(column, end, start, end) for column, (start, _, end) in pairs]
        if not known and (not all(map(_names_metric, chosen)) or _are_one_metric(chosen)):
            # A word that only some have, as in `baseline, focal_loss`, is part of a system's name.
            shared = _shared_words(chosen)
            measure = "_".join(word for word in words(chosen[0]) if word in shared)
            return [ScoreColumn(column, unnamed, column.name, measure) for column in columns]
    return [ScoreColumn(column, column.name.removeprefix("scores.")) for column in columns]


def _shared_words(names: Sequence[str]) -> set[str]:
    return set.intersection(*(set(words(name)) for name in names))


def _are_one_metric(names: Sequence[str]) -> bool:
    """So it is with `loss_old, loss_new`, and not with `train/loss, eval/loss`."""
    shared = _shared_words(names)
    rests = [set(words(name)) - shared for name in names]
    one_metric = len({tuple(metric_words(name)) for name in names}) == 1
    return one_metric and not all(
        QUALIFIERS.fullmatch(word) or metric_words(word) for r in rests for word in r
    )


def _without_asides(table: Table, names: list[str]) -> list[str]:
    """Lengths and confidences are scores only where nothing else is; a constant is no system."""

    def varies(name: str) -> bool:
        cells = set(table.ids(name).tolist())
        return len(cells) > 1 or len(table) < 5 or _is_binary(table, name)

    others = [name for name in names if _names_metric(name) or not is_aside(name)] or names
    return [name for name in others if varies(name)] or others


def _is_binary(table: Table, name: str) -> bool:
    cells = {cell.lower().removesuffix(".0") for cell in table.ids(name).tolist()}
    return cells <= {"", "0", "1", "true", "false", "yes", "no", "pass", "fail"}


def _refuse_doubtful(table: Table, chosen: Sequence[str], *, is_long: bool) -> None:
    """Where the table speaks against taking these columns, which nothing names, for scores."""
    _refuse_unread_rows(table)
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
    mixed = any(map(_names_metric, chosen)) and not all(_is_binary(table, c) for c in chosen)
    if len(chosen) > 1 and (is_long or mixed):
        raise HowsureError(
            f"{table.name} has several columns of numbers ({listing(chosen)}); "
            "say which holds the scores with --column score=NAME"
        )


def _refuse_unread_rows(table: Table) -> None:
    """A row that holds rows of numbers is likely to hold its scores there."""

    def leaves(value: Any) -> Iterator[Any]:
        for part in value.values() if isinstance(value, dict) else value:
            yield from leaves(part) if isinstance(part, dict | list) else [part]

    for cells in table.columns.values():
        rows = [r for r in cells[0] if isinstance(r, dict)] if isinstance(cells[0], list) else []
        if any(isinstance(leaf, int | float) for leaf in leaves(rows)):
            raise unknown_nesting(table.name, table.columns)


def _refuse_predictions(
    table: Table, roles: Roles, chosen: Sequence[str], metric: str, *, assumed: bool
) -> None:
    """Beside the right answers, a column may hold predicted classes, or a confidence."""
    gold, said = roles.find(table, "reference"), roles.find(table, "prediction")
    said = None if said in chosen else said
    if said and fold(chosen[0]) == "correct":
        both = set(table.ids(said).tolist()) & set(table.ids(chosen[0]).tolist())
        if not _is_binary(table, chosen[0]) and both - {"0", "1", ""}:
            raise HowsureError(
                f"{table.name} has predictions in {said}, and {chosen[0]} holds the right answers "
                f"to them; use howsure score --column reference={chosen[0]}"
            )
    if gold is None:
        if said and assumed and is_aside(chosen[0]):
            raise _no_scores(table, roles, chosen)
        return
    golds, cells = table.labels(gold), table.ids(chosen[0])
    classes = set(golds.tolist())
    if said is None:
        suspect = (assumed or len(chosen) > 1) and set(cells.tolist()) <= classes
    else:
        right = np.strings.lower(table.ids(said)) == np.strings.lower(golds)
        has_classes = len(classes) <= min(_MOST_CLASSES, len(table) / 2) and right.any()
        # A grade of such predictions would be the same for all that are right.
        ungraded = len(set(cells[right].tolist())) > 1
        if assumed:
            is_grade = _GRADES & set(words(chosen[0])) or (right.any() and not ungraded)
            suspect = is_aside(chosen[0]) or (has_classes and (ungraded or not is_grade))
            suspect |= ungraded and not is_grade
        else:
            suspect = has_classes and ungraded and not _names_metric(chosen[0])
        suspect |= is_count(metric) and len(set(cells.tolist())) > 2
    if suspect:
        raise HowsureError(
            f"{table.name} has right answers in {gold}, and {chosen[0]} may not be a grade; for "
            "predictions use howsure score, or confirm the scores with --column score=NAME"
        )


def _no_scores(table: Table, roles: Roles, numeric: Sequence[str]) -> HowsureError:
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


def _assumption(found: Sequence[ScoreColumn], left_out: Sequence[str]) -> Note:
    names = listing((each.name for each in found), most=4)
    what = f"Column {names} is taken for the scores"
    if len(found) > 1:
        role = "a system" if found[0].system else "a metric"
        what = f"Each of the columns {names} is taken for {role}"
    rest = f", and not {listing(left_out, most=3)}" if left_out else ""
    return Note("assumed-column", f"{what}{rest}. --column score=NAME settles it.")
