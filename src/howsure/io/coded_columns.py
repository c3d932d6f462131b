"""Coded columns: those that name raters, systems, clusters and slices in votes or labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from howsure.core.arrays import Ints, factorize, positions
from howsure.core.errors import HowsureError
from howsure.core.names import fold
from howsure.io.column_roles import ROLES, Roles
from howsure.io.dates import dates
from howsure.io.table import Table


@dataclass(frozen=True, eq=False)
class Coded:
    """A column as places in its sorted `names`, so that the order of rows changes nothing."""

    codes: Ints
    names: Sequence[str]

    @classmethod
    def sorted(cls, codes: Ints, names: Sequence[str]) -> Self:
        order = sorted(range(len(names)), key=names.__getitem__)
        return cls(np.argsort(order)[codes], [names[code] for code in order])

    def take(self, rows: Ints) -> Self:
        """Some rows, with only the names that they use."""
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.names)) > 0
        names = [self.names[code] for code in np.flatnonzero(used).tolist()]
        return type(self)((used.cumsum() - 1)[codes], names)


def grouping_column(table: Table, roles: Roles, name: str) -> str:
    """The column of that name, or else the one in that role: `rater` may be called `worker`."""
    column = table.find([name]) or (name in ROLES and Roles(roles.given).find(table, name))
    if not column and name == "prompt":  # Arena and MT-Bench have only its id
        column = table.find(["prompt_id"]) or Roles(roles.given).find(table, "item")
    return column or table.require(name)


def filled_column(table: Table, column: str, mend: str = "fill it, or remove the row") -> Coded:
    is_date = fold(column) == "date"
    codes, names = factorize(dates(table, column)) if is_date else table.coded(column)
    if "" in names:
        place = table.place(int((codes == names.index("")).argmax()))
        raise HowsureError(f"{place}: column {column} is empty; {mend}")
    return Coded.sorted(codes, names)


def slices_of(column: Coded, name: str) -> Iterator[tuple[str, Ints]]:
    """Each slice's name, as `name=value`, and its rows."""
    return zip((f"{name}={value}" for value in column.names), positions(column.codes), strict=True)
