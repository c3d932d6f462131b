"""Raters' labels, from a table with a row for each rating or rater, or a column for each rater."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import length_hint
from typing import Any, Self

import numpy as np

from howsure.agreement import wide_tables
from howsure.agreement.pair_order import with_pairs_alike
from howsure.agreement.scales import LabelScale
from howsure.agreement.wide_tables import LABEL, odd_columns, stacked
from howsure.core.arrays import Floats, Ints, factorize, texts
from howsure.core.errors import HowsureError, count, listing
from howsure.core.names import fold
from howsure.core.notes import Note
from howsure.io import annotation_exports, label_studio
from howsure.io.coded_columns import Coded, filled_column, grouping_column
from howsure.io.column_roles import Roles, first_rows, item_ids
from howsure.io.orientation import look_like_givers
from howsure.io.table import UNNAMED, Table
from howsure.io.table_reader import read_table
from howsure.ranking.votes import lookalike_names

_ITEM_NAMES = ("unit", "unit_id", "case")
_PARTS = ("turn", "criterion", "aspect", "dimension")
"""Columns that, like the system, tell apart what is rated under one id."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Ratings:
    """A row for each rating that was given. A missing one has no row."""

    task: str
    items: Coded
    raters: Coded | None
    """None where the table does not say who gave what."""
    given: Coded
    """The labels, whose names are in the scale's order if it has one."""
    values: Floats | None
    """Each label's number, if they all are numbers."""
    labels: Mapping[str, Coded] = field(default_factory=dict)
    are_steps: bool = False
    """Whether the file says that they are the steps of a rating scale."""
    are_turned: bool = False
    """Whether they are votes on pairs that were put in one order, which no rater need have seen."""

    def take(self, rows: Ints) -> Self:
        """The scale stays whole."""
        return replace(
            self,
            items=self.items.take(rows),
            raters=self.raters and self.raters.take(rows),
            given=replace(self.given, codes=self.given.codes[rows]),
            labels={name: column.take(rows) for name, column in self.labels.items()},
        )


@dataclass(frozen=True)
class _Cells:
    """The table's cells that may hold a rating: the row, item and rater of each."""

    table: Table
    """Those cells, as one `column`."""
    column: str
    rows: Ints
    items: Coded
    raters: Coded | None
    notes: Sequence[Note]
    """How the table was read."""


def read_ratings(
    source: Any, task: str, roles: Roles, scale: LabelScale
) -> tuple[Ratings, list[Note]]:
    if isinstance(source, list) and source and isinstance(source[0], list | tuple | np.ndarray):
        if len(set(map(length_hint, source))) > 1:  # 0 for a lone value
            raise HowsureError(
                f"the rows of {task} differ in length; put None where a rating is missing"
            )
        source = np.array(source, dtype=object)
    if isinstance(source, np.ndarray) and source.ndim == 2:
        source = {f"rater {number}": column for number, column in enumerate(source.T, 1)}
    table = read_table(source, roles.names("item", "rater", "label"), name=task)
    table, left_out = annotation_exports.as_given(table)
    are_steps = annotation_exports.is_export(table) and roles.find(table, "label") == "rating"
    if studio := label_studio.annotations_in(table, roles):
        table, roles = studio.by_task()
        left_out, are_steps = studio.notes, studio.is_rating
    table, pair_roles, turned = with_pairs_alike(table, Roles(roles.given))
    grouping = {name: grouping_column(table, roles, name) for name in roles.labels}
    # A column may both name the item and group the items.
    cells = _Layout(table, pair_roles, scale, list(grouping.values())).cells()
    filled, given, values, doubts = scale.read(cells.table, cells.column)
    items, who = cells.items.take(filled), cells.raters and cells.raters.take(filled)
    kept = np.arange(len(filled))
    if who:
        keys, names = items.codes * len(who.names) + who.codes, texts(items.names)[items.codes]
        if not np.diff(np.sort(keys)).all():
            labelled = replace(cells.table.take(filled), columns={cells.column: given.codes})
            kept = first_rows(labelled, keys, names, [cells.column])
    rated = table.take(cells.rows[filled]) if grouping else table
    labels = {name: filled_column(rated, column) for name, column in grouping.items()}
    ratings = Ratings(
        task=task,
        items=items,
        raters=who,
        given=given,
        values=values,
        labels=labels,
        are_steps=are_steps and values is not None,
        are_turned=bool(turned),
    )
    ratings = ratings if len(kept) == len(filled) else ratings.take(kept)
    return ratings, [*left_out, *turned, *cells.notes, *doubts]


@dataclass(frozen=True)
class _Layout:
    table: Table
    roles: Roles
    scale: LabelScale
    grouping: list[str]

    def cells(self) -> _Cells:
        """Where each item comes once, a column called judge holds one rater's labels."""
        table, roles = self.table, self.roles
        ids = roles.id_columns(table) or [c for c in [table.find(_ITEM_NAMES)] if c]
        raters, label = roles.several(table, "rater"), roles.find(table, "label")
        named = raters if "rater" in roles.given else []
        has_ids = bool(set(ids) - {UNNAMED})
        if len(raters) == 1 and label is None and not has_ids and self._distinct(raters):
            others = wide_tables.label_columns(table, raters)
            if (
                named
                or raters[0] in odd_columns(table, [*raters, *others], self.scale)
                or len(table) < 3
            ):
                return self._row_for_each_rater(raters[0], others)
        key = ids or [c for c in [roles.find(table, "prompt")] if c]
        repeats = bool(key) and not self._distinct(key)
        is_wide = not named and list(map(fold, raters)) == ["judge"] and bool(key) and not repeats
        if (len(raters) == 1 and not is_wide) or (not raters and label and repeats):
            return self._long(key, raters)
        return self._wide(ids, named)

    def _distinct(self, columns: list[str]) -> bool:
        """A repeat usually shows in the first rows."""
        for table in (self.table.take(np.arange(min(1000, len(self.table)))), self.table):
            if len(set(zip(*(table.ids(c).tolist() for c in columns), strict=True))) < len(table):
                return False
        return True

    def _items(self, ids: list[str], taken: list[str]) -> tuple[Coded, list[Note]]:
        """One id may be rated for several systems or criteria. Each of those is then an item."""
        table, roles = self.table, self.roles
        systems = {}
        for column in filter(None, (roles.find(table, role) for role in ("system", "a", "b"))):
            if column not in taken and table.columns[column].dtype.kind not in "biuf":
                codes, systems[column] = table.coded(column)  # which joins a name's spellings
                table = table.with_column(column, texts(systems[column])[codes])

        def coded(columns: list[str]) -> Coded:
            if len(columns) == 1 and (numbers := table.columns[columns[0]]).dtype.kind in "iu":
                codes, distinct = factorize(numbers)
                return Coded.sorted(codes, list(map(str, distinct)))
            if (names := item_ids(table, columns)) is None:
                return Coded(np.arange(len(table)), [str(at) for at in range(len(table))])
            return Coded.sorted(*factorize(names))

        usual = []
        if "item" not in roles.given:
            usual = [roles.find(table, role) for role in ("system", "task", "a", "b")]
            usual += [table.find([name]) for name in _PARTS]
        items, columns = coded(ids), ids
        for column in filter(None, [*usual, *self.grouping]):
            if column not in (*columns, *taken) and len(items.names) < len(table):
                finer = coded([*columns, column])
                if len(finer.names) > len(items.names):
                    columns, items = [*columns, column], finer
        message = (
            f"An item is named by {listing(columns)} together. --column item=A,B chooses others."
        )
        notes = [] if columns == ids else [Note("table-layout", message)]
        return items, [*notes, *lookalike_names(n for c in columns for n in systems.get(c, ()))]

    def _long(self, ids: list[str], raters: list[str]) -> _Cells:
        table, label = self.table, self.roles.require(self.table, "label")
        notes = list(self.roles.assumed(table, "label", "rater"))
        if not raters:
            message = (
                "No column is known to name the rater. --column rater=NAME gives each "
                "rater's figures."
            )
            notes.append(Note("table-layout", message))
        items, item_notes = self._items(
            ids or [self.roles.require(table, "item")], [*raters, label]
        )
        who = filled_column(table, raters[0]) if raters else None
        return _Cells(table, label, np.arange(len(table)), items, who, notes + item_notes)

    def _row_for_each_rater(self, rater: str, columns: list[str]) -> _Cells:
        table = self.table
        if self.grouping:
            raise HowsureError(
                f"{table.name} has a row for each rater, so no column groups its items; turn it "
                "round"
            )
        message = (
            f"Each row is read as a rater, and {count(len(columns), 'column')} as items: "
            f"{listing(columns)}."
        )
        cells, rows, items = stacked(table, columns)
        who = filled_column(table, rater).take(rows)
        return _Cells(cells, LABEL, rows, items, who, [Note("table-layout", message)])

    def _wide(self, ids: list[str], named: list[str]) -> _Cells:
        table, columns = self.table, named
        if not named:
            columns = wide_tables.label_columns(table, [*ids, *self.grouping])
            wide_tables.check_header(table, columns, has_ids=bool(ids))
            odd = odd_columns(table, columns, self.scale)
            about = {self.roles.find(table, role) for role in ("prompt", "system", "task")}
            about |= {table.find([name]) for name in _PARTS}
            # The first column may name the rows, and one called model may yet be a rater.
            names = [
                c
                for c in odd[:1]
                if not ids and c == columns[0] and len(columns) > 2 and self._distinct([c])
            ]
            columns = wide_tables.label_columns(
                table, [*ids, *self.grouping, *names, *(c for c in odd if c in about)]
            )
            ids = ids or names
            wide_tables.check_not_counts(table, columns)
            if "item" not in self.roles.given:
                wide_tables.check_way_round(table, columns, ids[0] if ids else None)
            if odd := odd_columns(table, columns, self.scale):
                raise HowsureError(
                    f"{table.name}: column {odd[0]} holds other values than the rest, so it may "
                    "be no rater's; name the raters' columns with --column rater=A,B, or a long "
                    "table's with --column item=NAME, rater=NAME and label=NAME"
                )
        cells, rows, raters = stacked(table, columns)
        items, item_notes = self._items(ids, columns)
        notes = [*(() if named else _wide_notes(columns)), *item_notes]
        return _Cells(cells, LABEL, rows, items.take(rows), raters, notes)


def _wide_notes(columns: list[str]) -> Iterator[Note]:
    names = listing(columns, most=12)
    if look_like_givers(columns):
        yield Note("table-layout", f"Each row is read as an item, and {names} as raters.")
        return
    yield Note("table-layout", "Each row is read as an item.")
    yield Note(
        "assumed-column", f"Columns {names} are taken for raters. --column rater=A,B settles it."
    )
