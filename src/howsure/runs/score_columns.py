"""Which of a table's columns hold its scores.

In order: those that were asked for; the one in the role `score`; those that bear a metric's name;
those with a metric's word in their name; and last any other numbers, which is an assumption.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from howsure.core.errors import listing
from howsure.core.metric import Metric
from howsure.core.names import fold, words
from howsure.core.notes import Note
from howsure.core.scores import Column
from howsure.metrics.direction import QUALIFIERS, is_cost, metric_words, names_metric
from howsure.metrics.given import UNNAMED_METRIC, given, is_known, standard_name
from howsure.readers.bookkeeping import is_aside, is_bookkeeping
from howsure.readers.numbers import mostly_numbers
from howsure.readers.roles import Roles
from howsure.readers.table import Table
from howsure.runs.column_refusals import (
    GRADES,
    is_binary,
    no_scores,
    refuse_doubtful,
    refuse_predictions,
    refuse_unread_rows,
)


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
        refuse_predictions(table, roles, chosen, unnamed, assumed=False)
        return _as_scores(table, chosen, unnamed), roles.assumed(table, "score")
    numeric = [name for name in free if mostly_numbers(table, name)]
    named = [name for name in numeric if is_known(name) or name.startswith("scores.")]
    measures = [name for name in numeric if name in named or not is_bookkeeping(table, name)]
    chosen = named or _without_asides(table, measures)
    if chosen and all(map(is_cost, chosen)):
        refuse_unread_rows(table)
    if not chosen:
        raise no_scores(table, roles, numeric)
    assumed = not all(map(names_metric, chosen)) and not named
    refuse_predictions(table, roles, chosen, unnamed, assumed=assumed)
    if assumed:
        refuse_doubtful(table, chosen, is_long=is_long)
    found = _as_scores(table, chosen, unnamed, is_long=is_long, assumed=assumed)
    rivals = numeric if assumed else [name for name in measures if not is_aside(name)]
    rivals += [name for name in free if name not in numeric and GRADES & set(words(name))]
    left_out = [name for name in rivals if name not in chosen]
    return found, [_assumption(found, left_out)] if assumed or left_out else []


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
        if not known and (not all(map(names_metric, chosen)) or _are_one_metric(chosen)):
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
        return len(cells) > 1 or len(table) < 5 or is_binary(table, name)

    others = [name for name in names if names_metric(name) or not is_aside(name)] or names
    return [name for name in others if varies(name)] or others


def _assumption(found: Sequence[ScoreColumn], left_out: Sequence[str]) -> Note:
    names = listing((each.name for each in found), most=4)
    what = f"Column {names} is taken for the scores"
    if len(found) > 1:
        role = "a system" if found[0].system else "a metric"
        what = f"Each of the columns {names} is taken for {role}"
    rest = f", and not {listing(left_out, most=3)}" if left_out else ""
    return Note("assumed-column", f"{what}{rest}. --column score=NAME settles it.")
