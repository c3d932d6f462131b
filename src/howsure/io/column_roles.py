"""Column roles (item, system, score and so on): their usual names, and the user's choices."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Self

import numpy as np

from howsure.core.arrays import Ints, Texts, factorize, texts
from howsure.core.errors import HowsureError, listing, quoted, unknown
from howsure.core.names import fold
from howsure.core.notes import Note
from howsure.core.options import several
from howsure.io.table import UNNAMED, Table

_SYNONYMS = {
    "item": "item_id id example_id question_id qid sample_id doc_id problem_id task_id "
    "instance_id idx index hitid",
    "system": "model system_name model_name model_id",
    "task": "benchmark dataset task_name benchmark_id",
    "score": "value correct is_correct passed result",
    "sample": "sample_index sample_idx epoch attempt trial",
    "repeat": "seed random_seed run run_id fold",
    "date": "timestamp",
    "prompt": "input text sentence question source",
    "prediction": "predictions pred predicted predicted_label prediction_text hypothesis hyp "
    "output response completion translation summary value y_pred",
    "reference": "references ref gold gold_label target label labels answers answer expected "
    "ground_truth true_label y_true",
    "a": "model_a system_a left",
    "b": "model_b system_b right",
    "winner": "preference preferred choice vote verdict outcome result label",
    "count": "counts votes n_votes num_votes frequency",
    "rater": "rater_id annotator annotator_id worker worker_id workerid judge coder user user_id",
    "label": "rating annotation score grade judgment judgement answer winner choice vote "
    "value passed",
    "metric": "measure",
    "n": "items n_items size",
    "se": "stderr std_err standard_error",
    "sd": "std stdev std_dev standard_deviation",
    "seeds": "repeats runs n_seeds",
}
ROLES = {role: (role, *names.split()) for role, names in _SYNONYMS.items()}
_TOTALS = {"total", "totals", "grand_total", "sum", "mean", "average", "avg", "overall"}
_TOTALS |= {"accuracy", "median", "min", "max", "sd", "std", "stdev", "standard_deviation"}

Columns = Mapping[str, str] | Iterable[str] | str | None


@dataclass(frozen=True)
class Roles:
    """The user's `--column ROLE=NAME` choices. Other roles go by their usual names."""

    given: Mapping[str, str] = field(default_factory=dict)
    labels: Collection[str] = ()
    """The columns that `--cluster` and `--by` name. They are not taken for items or tasks."""
    passed_over: Collection[str] = ()
    """Columns that are taken for no role."""

    @classmethod
    def parse(cls, column: Columns, labels: Collection[str] = ()) -> Self:
        names: dict[str, str] = {}
        if isinstance(column, Mapping):
            names.update(column)
        else:
            for text in several(column):
                role, equals, name = str(text).partition("=")
                if not (equals and name):
                    raise HowsureError(f"--column {quoted(text)}: write ROLE=NAME, such as item=id")
                names[role.strip()] = name
        for role in names:
            if role not in ROLES:
                raise unknown("column role", role, ROLES)
        return cls(names, labels)

    def names(self, *roles: str) -> list[str]:
        """Every name that these roles may go by."""
        chosen = [name for role in roles for name in self.given.get(role, "").split(",") if name]
        return chosen + [name for role in roles for name in ROLES[role]]

    def within(self, table: Table) -> Self:
        """Without the choices that name no column of this table, and so are for another."""
        given = self.given.items()
        return type(self)({role: name for role, name in given if table.find(name.split(",")[:1])})

    def find(self, table: Table, role: str, usual: Iterable[str] = ()) -> str | None:
        """The column in a role. `usual` gives names to try before the role's own."""
        if role in self.given:
            return table.require(self.given[role])
        taken = {fold(name) for names in self.given.values() for name in names.split(",")}
        taken.update(map(fold, self.passed_over))
        taken.update(map(fold, self.labels if role in ("item", "task") else ()))
        names = [name for name in (*usual, *ROLES[role]) if fold(name) not in taken]
        return table.find(names) or _in_batch_file(table, role, names)

    def assumed(self, table: Table, *roles: str) -> list[Note]:
        """A note for each role that was given to one synonym's column over another's."""
        notes = []
        for role in roles:
            chosen = None if role in self.given else self.find(table, role)
            if chosen is None or fold(chosen) == role:
                continue
            others = [c for c in table.columns if c != chosen and fold(c) in ROLES[role]]
            if rivals := [c for c in others if (table.ids(c) != table.ids(chosen)).any()]:
                message = (
                    f"Column {chosen} is taken for the {role}, and not {listing(rivals)}. "
                    f"--column {role}=NAME settles it."
                )
                notes.append(Note("assumed-column", message))
        return notes

    def require(self, table: Table, role: str, usual: Iterable[str] = ()) -> str:
        if (column := self.find(table, role, usual)) is None:
            raise HowsureError(
                f"{table.name} has no {role} column (it has {table.header()}); "
                f"name one with --column {role}=NAME"
            )
        return column

    def several(self, table: Table, role: str) -> list[str]:
        """The columns of a role that may have several, joined by commas."""
        if role in self.given and table.find([self.given[role]]) is None:
            return [table.require(name) for name in self.given[role].split(",")]
        return [] if (column := self.find(table, role)) is None else [column]

    def id_columns(self, table: Table) -> list[str]:
        """The item columns. A data frame's index serves, unless it merely counts the rows."""
        if named := self.several(table, "item"):
            return named
        if UNNAMED in table.columns:
            index = table.ids(UNNAMED)
            counting = np.arange(len(table)).astype(index.dtype)
            is_long = any(self.find(table, role) for role in ("system", "repeat"))
            if is_long and len(set(index.tolist())) == len(index):
                return []
            if (index != counting).any():
                return [UNNAMED]
        return []


def _in_batch_file(table: Table, role: str, names: Iterable[str]) -> str | None:
    """The column of a Mechanical Turk batch: `Input.NAME` was shown, `Answer.NAME` is a label."""
    if role in ("a", "b"):
        return table.find(f"Input.{name}" for name in names)
    if role not in ("label", "winner"):
        return None
    answers = [column for column in table.columns if column.casefold().startswith("answer.")]
    return answers[0] if len(answers) == 1 else None


def item_ids(table: Table, columns: list[str]) -> Texts | None:
    """Each row's id, from one column or several."""
    if not columns:
        return None
    parts = [whole_ids(table.ids(column)) for column in columns]
    for column, part in zip(columns, parts, strict=True):
        if (empty := part == "").any():
            raise HowsureError(
                f"{table.place(int(empty.argmax()))}: column {column} is empty; "
                "give the row an id, or remove it if it is a total or a remark"
            )
    refuse_totals(table, parts[0])
    return reduce(lambda joined, part: joined + "/" + part, parts)


def refuse_totals(table: Table, names: Texts) -> None:
    """Refuse a row at the end that sums up the others, as spreadsheets often have."""
    for row in range(max(1, len(table) - 4), len(table)):
        if fold(name := str(names[row])).strip(".:") in _TOTALS and (names == name).sum() == 1:
            raise HowsureError(
                f"{table.place(row)}: {quoted(name)} looks like a total of the other rows; "
                "remove the row, or give it another name"
            )


def whole_ids(ids: Texts) -> Texts:
    """The ids as 0, 1, 2, where a data frame saved them as 0.0, 1.0, 2.0."""
    if not np.strings.endswith(ids, ".0").all():
        return ids
    stems = [name.removesuffix(".0") for name in ids.tolist()]
    return texts(stems) if all(map(str.isdigit, stems)) else ids


def first_rows(table: Table, keys: Ints, ids: Texts, values: Iterable[str]) -> Ints:
    """The first row with each key. A row given again must repeat its `values` columns exactly."""
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    if len(first) == len(keys):
        return np.arange(len(keys))
    for column in values:
        codes, _ = factorize(table.ids(column))
        if (differs := codes != codes[first][group]).any():
            row = int(differs.argmax())
            earlier = table.place(int(first[group[row]])).removeprefix(table.name).strip()
            raise HowsureError(
                f"{table.place(row)}: item {quoted(ids[row])} is also on {earlier}, with another "
                f"{column}; keep one, or name the columns that tell them apart with --column"
            )
    return np.sort(first)
