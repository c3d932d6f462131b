"""Working out what the columns of a table of scores are."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from howsure.core.arrays import Ints, positions
from howsure.core.errors import HowsureError
from howsure.core.names import fold, words
from howsure.core.notes import Note
from howsure.readers.roles import Roles, refuse_totals
from howsure.readers.table import UNNAMED, Table
from howsure.runs.score_columns import ScoreColumn, score_columns

_KEYS = ("system", "task", "metric", "repeat", "sample")
_OTHERS = ("prompt", "prediction", "reference", "date", "n", "se", "sd", "seeds")
_SYSTEM_WORDS = {
    *("model", "system", "variant", "provider", "arm", "condition", "config", "experiment"),
    *("method", "version", "checkpoint", "engine", "llm", "approach"),
}
ROLES_OF_SCORES = ("item", "score", *_KEYS)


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
    spare: list[str]
    """The columns in no role, but perhaps that of the scores."""
    notes: list[Note]
    """What was assumed."""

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
    scores, notes = score_columns(table, roles, metrics, free, is_long="system" in columns)
    notes += [*roles.assumed(table, "system", "task"), *_assumed_runs(roles, columns, keys)]
    if not (ids or "system" in columns):
        notes += _pooled_systems(table, [c for c in free if c not in (s.name for s in scores)])
    spare = [name for name in table.columns if name not in (*ids, *columns.values())]
    return TableLayout(ids, scores, columns, keys, spare, notes)


def _pooled_systems(table: Table, free: Sequence[str]) -> Iterator[Note]:
    """With no ids to repeat, nothing else shows that a table holds several systems."""
    for name in free:
        if _SYSTEM_WORDS & set(words(name)) and len(table.coded(name)[1]) > 1:
            yield Note(
                "assumed-column",
                f"All rows are taken for one system's. If column {name} tells systems apart, pass "
                f"--column system={name}.",
            )


def _assumed_runs(
    roles: Roles, columns: Mapping[str, str], keys: Mapping[str, Key]
) -> Iterator[Note]:
    """An `epoch` may be a stage of training, and a `run` a system. Neither should be averaged."""
    for role, name, what in (("sample", "epoch", "samples"), ("repeat", "run", "seeds")):
        names = keys[role].names
        if (
            role in roles.given
            or not fold(columns.get(role, "")).startswith(name)
            or len(names) < 2
        ):
            continue
        if role == "sample" or not ("system" in columns or all(map(str.isdigit, names))):
            yield Note(
                "assumed-column",
                f"Column {columns[role]} is taken for the {what} of one system, which are "
                f"averaged. If they are systems, pass --column system={columns[role]}.",
            )
