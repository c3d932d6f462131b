"""Working out what the columns of a table of scores are."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from howsure.core.arrays import Ints, positions
from howsure.core.errors import HowsureError, listing
from howsure.core.names import fold
from howsure.metrics.given import UNNAMED_METRIC, is_count, is_known, standard_name
from howsure.readers.numbers import mostly_numbers
from howsure.readers.roles import Roles, refuse_totals
from howsure.readers.table import UNNAMED, Table

_KEYS = ("system", "task", "metric", "repeat", "sample")
_OTHERS = ("prompt", "prediction", "reference", "date", "n", "se", "sd", "seeds")
_QUALIFIERS = ("macro", "micro", "weighted", "token", "word", "train", "dev", "val", "eval", "test")
ROLES_OF_SCORES = ("item", "score", *_KEYS)


@dataclass(frozen=True)
class ScoreColumn:
    name: str
    metric: str
    system: str | None = None
    """Set in a wide table, where each column is a system."""


@dataclass(frozen=True)
class Key:
    """A column that says whose a score is: each row's code, and the codes' names."""

    codes: Ints
    names: Sequence[str]

    def of(self, row: int) -> str:
        return self.names[int(self.codes[row])]


@dataclass(frozen=True)
class TableLayout:
    ids: list[str]
    scores: list[ScoreColumn]
    columns: dict[str, str]
    """The column in each other role that the table has."""
    keys: dict[str, Key]
    """For system, task, metric, repeat and sample. One that the table lacks is all empty."""

    def combined(self, *roles: str) -> Ints:
        """A code for each combination of these keys, in order of the keys' own codes."""
        code = self.keys[roles[0]].codes
        for role in roles[1:]:
            if len((key := self.keys[role]).names) > 1:
                code = np.unique(code * len(key.names) + key.codes, return_inverse=True)[1]
        return code

    def groups(self) -> list[Ints]:
        """The rows of each task, metric and system."""
        return positions(self.combined("task", "metric", "system"))


def layout_of(table: Table, roles: Roles, metrics: Sequence[str]) -> TableLayout:
    columns = {role: name for role in (*_KEYS, *_OTHERS) if (name := roles.find(table, role))}
    ids = roles.id_columns(table)
    if ids and "task" not in columns and (task := Roles(roles.given).find(table, "task")):
        ids = [task, *ids]  # --by makes the tasks slices of one, and their ids may restart
    keys = {}
    for role in _KEYS:
        keys[role] = Key(np.zeros(len(table), dtype=np.int64), [""])
        if role in columns:
            key = keys[role] = Key(*table.coded(columns[role]))
            if role == "repeat":
                refuse_totals(table, table.ids(columns[role]))
            if "" in key.names and role in ("system", "task", "metric"):
                place = table.place(int(np.argmax(key.codes == key.names.index(""))))
                raise HowsureError(
                    f"{place}: column {columns[role]} is empty; fill it, or remove the row"
                )
    taken = {
        fold(name)
        for name in (*ids, *roles.labels, *columns.values(), UNNAMED, *roles.names("item"))
    }
    free = [name for name in table.columns if fold(name) not in taken]
    return TableLayout(
        ids, _score_columns(table, roles, metrics, free, "system" in columns), columns, keys
    )


def _refuse_predictions(table: Table, roles: Roles, chosen: Sequence[str], metric: str) -> None:
    """Beside the right answers, a column may hold predicted classes, or a confidence."""
    if not chosen or (gold := roles.find(table, "reference")) is None:
        return
    classes, said = set(table.ids(gold).tolist()), set(table.ids(chosen[0]).tolist())
    if roles.find(table, "prediction"):
        suspect = is_count(metric) and len(said) > 2
    else:
        suspect = len(chosen) > 1 and said <= classes
    if suspect:
        raise HowsureError(
            f"{table.name} has right answers in {gold}, and {chosen[0]} may not be a grade; for "
            "predictions use howsure score, or confirm the scores with --column score=NAME"
        )


def _score_columns(
    table: Table, roles: Roles, metrics: Sequence[str], free: Sequence[str], is_long: bool
) -> list[ScoreColumn]:
    unnamed = metrics[0] if len(metrics) == 1 else UNNAMED_METRIC
    if "score" in roles.given:
        chosen = roles.several(table, "score")
    else:
        by_name = {fold(standard_name(name.removeprefix("scores."))): name for name in free}
        if asked := [ScoreColumn(by_name[fold(m)], m) for m in metrics if fold(m) in by_name]:
            return asked
        numeric = [name for name in free if mostly_numbers(table, name)]
        known = [name for name in numeric if is_known(name) or name.startswith("scores.")]
        chosen = roles.several(table, "score") or known or numeric
        _refuse_predictions(table, roles, chosen, unnamed)
        stems = [name.rpartition("_") for name in chosen]
        if len(chosen) > 1 and not is_long and len({end for _, _, end in stems}) == 1:
            own = all(start and fold(start) not in _QUALIFIERS for start, _, _ in stems)
            if own and is_known(stems[0][2]):  # as in old_loss, new_loss
                return [ScoreColumn(f"{start}_{end}", end, start) for start, _, end in stems]
    if not chosen:
        mend = "name one with --column score=NAME"
        if roles.find(table, "prediction"):
            mend = "for predictions use howsure score, or " + mend
        raise HowsureError(
            f"{table.name} has no column of scores (it has {table.header()}); {mend}"
        )
    if all(is_known(name) or name.startswith("scores.") for name in chosen):
        return [ScoreColumn(name, name.removeprefix("scores.")) for name in chosen]
    if len(chosen) == 1:
        return [ScoreColumn(chosen[0], unnamed)]
    if not is_long:
        for name in chosen:
            table.require(name)  # two columns of one name are refused
        return [ScoreColumn(name, unnamed, system=name) for name in chosen]
    if "score" in roles.given:
        return [ScoreColumn(name, name) for name in chosen]
    raise HowsureError(
        f"{table.name} has several columns of numbers ({listing(chosen)}); "
        "say which holds the scores with --column score=NAME"
    )
