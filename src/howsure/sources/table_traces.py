"""The traces in a table of scores: any prompts, outputs and references beside them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from howsure.core.arrays import Floats, Ints, Texts
from howsure.core.call import InputFile
from howsure.core.grouping import grouped
from howsure.core.names import fold
from howsure.core.traces import FileTraces, Reason, SampleTrace, Trace, lone_reply
from howsure.io.column_roles import ROLES, Roles
from howsure.io.source_columns import cells_of, source_columns
from howsure.io.table import Table
from howsure.sources.table_layout import Key, ScoreColumn, TableLayout


@dataclass(frozen=True)
class TextColumns:
    inputs: Sequence[str]
    references: Sequence[str]
    outputs: Sequence[str]

    @classmethod
    def of(cls, table: Table, layout: TableLayout, scores: ScoreColumn) -> Self:
        """Where each system has a column of scores, its outputs are in one such as `a_response`."""
        named = {role: [column] for role, column in layout.columns.items()}
        outputs = named.get("prediction", [])
        if scores.system:
            names = {fold(f"{scores.name}_{name}") for name in ROLES["prediction"]}
            outputs = [column for column in table.columns if fold(column) in names][:1]
        taken = [*layout.ids, *layout.columns.values(), *(column.name for column in layout.scores)]
        inputs = [*named.get("prompt", []), *source_columns(table, Roles(), taken)]
        return cls(inputs, named.get("reference", []), outputs)

    @property
    def all(self) -> list[str]:
        return [*self.inputs, *self.references, *self.outputs]


@dataclass(frozen=True, eq=False)
class Reread:
    """A file's table, which is read again when its texts are wanted, as they may be large."""

    file: InputFile
    read: Callable[[str], Table]

    @cached_property
    def table(self) -> Table:
        return self.read(str(self.file.unchanged()))


def only_columns(table: Table, names: Sequence[str]) -> Table:
    return replace(table, columns={name: table.columns[name] for name in names}, wholes={})


@dataclass(frozen=True, eq=False)
class TableTraces(FileTraces):
    source: Table | Reread
    columns: TextColumns
    rows: Ints
    """Those of one system and task."""
    items: Ints
    """For each of those, its item's place among `names`."""
    names: Texts | None
    repeats: Key
    scores: Floats
    """Of every row. Those of an item's samples are shown with them."""

    @cached_property
    def _rows_of(self) -> dict[str, list[int]]:
        names = self.items + 1 if self.names is None else self.names[self.items]
        pairs = grouped(zip(names.tolist(), self.rows.tolist(), strict=True), lambda p: str(p[0]))
        return {name: [row for _, row in group] for name, group in pairs.items()}

    def read(self, item: str) -> Sequence[Trace]:
        by_repeat = grouped(self._rows_of.get(item, ()), self.repeats.of)
        return [self._trace(repeat, rows) for repeat, rows in by_repeat.items()]

    def _trace(self, repeat: str, rows: Sequence[int]) -> Trace:
        table = self.source.table if isinstance(self.source, Reread) else self.source
        columns = self.columns
        samples = [
            SampleTrace(
                messages=lone_reply(output),
                reasons=[Reason(f"Its score is {self.scores[row]:g}")] if rows[1:] else (),
            )
            for row in rows
            for output in cells_of(table, row, columns.outputs).values()
        ]
        return Trace(
            inputs=cells_of(table, rows[0], columns.inputs),
            references=list(cells_of(table, rows[0], columns.references).values()) or None,
            repeat=repeat,
            samples=samples,
        )
