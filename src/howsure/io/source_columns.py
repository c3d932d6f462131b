"""The columns that say what an item asked, where they are only shown and never scored."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from howsure.core.arrays import Texts
from howsure.core.names import fold
from howsure.io.column_roles import Roles, item_ids
from howsure.io.row import Row
from howsure.io.table import Table

_FURTHER_NAMES = ("src", "context", "document", "article", "instruction")


def source_columns(table: Table, roles: Roles, taken: Collection[str] = ()) -> list[str]:
    """Each that has a prompt's name, and no other role."""
    names = set(map(fold, (*roles.names("prompt"), *_FURTHER_NAMES)))
    names -= {fold(name) for role, name in roles.given.items() if role != "prompt"}
    return [column for column in table.columns if fold(column) in names and column not in taken]


def cells_of(table: Table, row: int, columns: Sequence[str]) -> dict[str, Any]:
    """Those that are not empty."""
    cells = Row(table, row)
    return {column: cell for column in columns if (cell := cells[column]) not in (None, "")}


@dataclass(frozen=True, eq=False)
class SourceTexts(Mapping[str, Mapping[str, Any]]):
    """By item id, the cells of those columns. A table with no ids is in the items' order."""

    ids: Texts
    table: Table
    roles: Roles

    @cached_property
    def _columns(self) -> list[str]:
        return source_columns(self.table, self.roles)

    @cached_property
    def _rows(self) -> dict[str, int]:
        table_ids = item_ids(self.table, self.roles.id_columns(self.table))
        if table_ids is None and len(self.table) != len(self.ids):
            return {}
        return {
            name: row
            for row, name in enumerate((self.ids if table_ids is None else table_ids).tolist())
        }

    def __getitem__(self, item: str) -> Mapping[str, Any]:
        return cells_of(self.table, self._rows[item], self._columns)

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)
