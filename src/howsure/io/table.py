"""`Table`: named columns of raw cells, with their line numbers. No column's type is guessed."""

import math
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from howsure.core.arrays import TEXT, Ints, Texts, factorize, texts
from howsure.core.errors import HowsureError, listing, unknown
from howsure.core.grouping import grouped
from howsure.core.names import fold
from howsure.core.values import as_text

UNNAMED = ""
"""The name of a first column with no header, as a data frame's index is saved."""


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of text, of numbers, or of any Python values, with None for a missing one."""

    name: str
    columns: dict[str, NDArray[Any]]
    lines: Ints | None = None
    """Where each row starts in a text file or sheet."""
    decimal_comma: bool = False
    """Whether the file's form says that a comma in a number is a decimal mark."""
    is_text: bool = False
    """Whether it is line-aligned text, in which an empty cell is an empty text."""
    rows: Ints | None = None
    """For data in memory, where each row stood before any were taken or stacked."""
    bare: bool = False
    """Whether it is a list of values, or `{id: value}`, so that its user named no column."""
    series_name: str = ""
    """The name of the pandas or Polars series that it is."""
    keyed: bool = False
    """Whether it is an object of objects, whose outer keys were made the column `item`."""
    nested: bool = False
    """Whether its rows hold objects."""
    keys: Texts | None = None
    """The ids of the items that the rows are, where a message should name those."""
    wholes: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """JSON objects as they were given, where their columns alone would lose a null or an order."""

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def place(self, row: int) -> str:
        if self.keys is not None:
            return f"{self.name} for item {self.keys[row]}"
        if self.lines is None:
            return f"{self.name} row {(row if self.rows is None else self.rows[row]) + 1}"
        return f"{self.name} line {self.lines[row]}"

    @cached_property
    def _by_folded_name(self) -> dict[str, list[str]]:
        return grouped(self.columns, fold)

    def find(self, names: Iterable[str]) -> str | None:
        """The column that bears the first of these names, in any letter case."""
        for name in names:
            matches = self._by_folded_name.get(fold(name), ())
            if len(matches) > 1:
                raise HowsureError(
                    f"{self.name} has {len(matches)} columns called {name}; rename or remove one"
                )
            if matches:
                return matches[0]
        return None

    def require(self, name: str) -> str:
        if (column := self.find([name])) is None:
            raise unknown("column", name, self.columns, place=self.name)
        return column

    def header(self) -> str:
        """The column names, for a message."""
        return listing((name[:30] for name in self.columns if name), most=8)

    def values(self, column: str) -> list[Any]:
        """The cells as Python values. A data frame's NaN is None."""
        cells: list[Any] = self.columns[column].tolist()
        if self.columns[column].dtype.kind not in "fO":
            return cells
        return [None if isinstance(c, float) and math.isnan(c) else c for c in cells]

    def text(self, column: str) -> Texts:
        """The cells as text, spaces and all. A missing one is empty."""
        cells = self.columns[column]
        if cells.dtype == TEXT or cells.dtype.kind in "iuU":
            return cells.astype(TEXT, copy=False)
        strings = np.empty(len(cells), dtype=TEXT)
        for row, cell in enumerate(cells.tolist()):
            try:
                strings[row] = cell if type(cell) is str else as_text(cell)
            except UnicodeEncodeError:
                raise HowsureError(
                    f"{self.place(row)}: column {column} holds half of a Unicode surrogate pair; "
                    "mend or remove that character"
                ) from None
        return strings

    def ids(self, column: str) -> Texts:
        """The cells without stray spaces. Letter case and leading zeros count."""
        return np.strings.strip(self.text(column))

    def coded(self, column: str) -> tuple[Ints, list[str]]:
        """Labels as codes and names. Spellings that differ in case or spacing are one label."""
        cells = self.columns[column]
        # Only the distinct cells are made text, where equal cells are sure to be equal texts.
        all_text = cells.dtype == object and set(map(type, cells.tolist())) <= {str}
        if all_text or cells.dtype.kind in "iuU":
            codes, distinct = factorize(cells)
            spellings = list(map(str, distinct))
        else:
            codes, spellings = factorize(self.text(column))
        counts = np.bincount(codes)
        keys = list(map(spelling_key, spellings))
        commonest = sorted(range(len(keys)), key=lambda i: (counts[i], spellings[i]))
        chosen = {keys[i]: spellings[i].strip() for i in commonest}
        merged, distinct = factorize(np.array(keys, dtype=object))
        return merged[codes], [chosen[key] for key in distinct]

    def labels(self, column: str) -> Texts:
        codes, names = self.coded(column)
        return texts(names)[codes]

    def with_column(self, name: str, cells: NDArray[Any]) -> Self:
        return replace(self, columns={**self.columns, name: cells})

    def take(self, rows: Ints) -> Self:
        columns = {name: cells[rows] for name, cells in self.columns.items()}
        lines = None if self.lines is None else self.lines[rows]
        origins = rows if self.rows is None else self.rows[rows]
        wholes = {name: cells[rows] for name, cells in self.wholes.items()}
        return replace(self, columns=columns, lines=lines, rows=origins, wholes=wholes)


def spelling_key(label: str) -> str:
    """A label without its letter case and stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split())


def objects(values: list[Any]) -> NDArray[Any]:
    """A column of any values, lists included."""
    return np.fromiter(values, dtype=object, count=len(values))
