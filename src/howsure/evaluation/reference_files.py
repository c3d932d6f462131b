"""The task that `score --metric` makes from a file of references, or from a column of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from howsure.benchmarks import table_items
from howsure.core.arrays import distinct, mapped
from howsure.core.classes import Classes
from howsure.core.errors import HowsureError, count, listing, quoted
from howsure.core.item_columns import ItemColumns, as_columns, references_of
from howsure.core.metric import PredictionKind, References
from howsure.core.names import fold
from howsure.core.structured_types import STRUCTURED, Tagging
from howsure.core.task import Dataset, Item, Task
from howsure.core.task_names import UNNAMED_DATA
from howsure.core.task_types import TaskType
from howsure.evaluation import label_sets
from howsure.evaluation.label_mapping import LabelRules
from howsure.evaluation.metric_inputs import MetricInputs, read_inputs
from howsure.evaluation.prediction_files import PredictionTable, prediction_column
from howsure.evaluation.probabilities import classes_with
from howsure.io.column_roles import Roles, item_ids
from howsure.io.conll import WORDS
from howsure.io.dates import item_labels
from howsure.io.line_reader import without_spare_lines
from howsure.io.numbers import mostly_numbers
from howsure.io.probability_columns import class_columns, class_names, has_probabilities
from howsure.io.records import VALUE
from howsure.io.row import Row, SharedRow
from howsure.io.source_columns import source_columns
from howsure.io.source_names import NamedSource, are_paths, distinct_names
from howsure.io.table import UNNAMED, Table
from howsure.io.table_reader import is_path, read_table
from howsure.metrics import registry
from howsure.metrics.custom import reads_item, reads_references
from howsure.metrics.registry import MetricLike, MetricSpec
from howsure.metrics.rouge import words_of
from howsure.report.privacy import is_private

_OF_CLASSES = {"class", "probabilities"}
_NEED_CLASSES = ("f1", "macro_f1", "micro_f1", "mcc")
_MOST_CLASSES = 50
"""With more distinct references than this, accuracy takes them for free answers."""


@dataclass(frozen=True)
class ReferenceTasks:
    """Builds tasks from the references and metrics that `score --metric` was given."""

    references: Any
    meta: Any
    metrics: Sequence[MetricLike]
    roles: Roles
    labels: Sequence[str]
    rules: LabelRules

    @cached_property
    def _specs(self) -> list[MetricSpec]:
        return registry.choose(self.metrics)

    @cached_property
    def _kinds(self) -> set[PredictionKind | None]:
        return {spec.takes for spec in self._specs}

    def tasks(
        self, predicted: Sequence[NamedSource]
    ) -> Iterator[tuple[Task, list[PredictionTable]]]:
        """A task for each that the predictions name, or one for all, each with its runs."""
        sources = []
        if self.references is not None:
            sources = list(self.references) if are_paths(self.references) else [self.references]
        inputs = read_inputs(sources, predicted, self._specs, self.roles)
        files, runs = inputs.files, inputs.runs
        meta = None
        if self.meta is not None:
            meta = read_table(self.meta, self.labels, name="the meta table")
        name = (
            distinct_names([str(sources[0])])[0]
            if sources and is_path(sources[0])
            else UNNAMED_DATA
        )
        for task in dict.fromkeys(run.task for run in runs):
            task_runs = [run for run in runs if run.task == task]
            tables = without_spare_lines([*files, *(r.table for r in task_runs)], len(meta or ()))
            references, predictions = tables[: len(files)], tables[len(files) :]
            pairs = zip(task_runs, predictions, strict=True)
            task_runs = [
                replace(
                    run,
                    task=task or name,
                    table=table,
                    sources=self._sources(table, references, meta),
                )
                for run, table in pairs
            ]
            yield self._task(task or name, references, predictions, meta, inputs), task_runs

    def _sources(self, predicted: Table, files: list[Table], meta: Table | None) -> Table | None:
        """The first table that says what was asked, beside its other columns."""
        is_named = self.roles.find(predicted, "prediction") or has_probabilities(predicted)
        tables = [predicted] if is_named else []
        tables += [table for table in files if self.roles.several(table, "reference")]
        having = (t for t in (*tables, meta) if t and source_columns(t, self.roles))
        return next((table for table in having if not is_private(Path(table.name).name)), None)

    def _task(
        self,
        name: str,
        files: list[Table],
        predicted: list[Table],
        meta: Table | None,
        inputs: MetricInputs,
    ) -> Task:
        kind = inputs.kind
        tables = files or [
            t for t in predicted if self._reference_columns(t, beside_predictions=True)
        ]
        if not tables and not any(reads_references(spec.maker) for spec in self._specs):
            return self._unreferenced(name, predicted, meta)
        if not tables:
            raise HowsureError(
                f"{predicted[0].name} has no reference column; pass --references FILE or --task, "
                "or name the column with --column reference=NAME"
            )
        columns = [self._reference_columns(table, beside_predictions=not files) for table in tables]
        ability = (
            STRUCTURED[kind].name if kind in STRUCTURED else self._ability(tables[0], columns[0])
        )
        by_table = [
            self._items(t, names, ability) for t, names in zip(tables, columns, strict=True)
        ]
        items = _side_by_side(tables, by_table) if files else self._merged(tables, by_table)
        is_bare_list = len(files) == 1 and list(files[0].columns) == [VALUE]
        if is_bare_list and not files[0].is_text and ability in ("answer", "regress"):
            _check_nesting(items, predicted[0], self.roles)
        if files and not self.roles.id_columns(files[0]):
            items = self._with_ids(items, predicted, indexed=UNNAMED in files[0].columns)
        if files:
            for table in predicted:
                items = self._labelled(items, table, is_meta=False)
        if meta:
            items = self._labelled(items, meta, is_meta=True)
        classes = None
        if ability == "answer" and self._kinds & _OF_CLASSES:
            ability, items, classes = self._classified(items, predicted)
        assumed = [note for table in tables for note in self.roles.assumed(table, "reference")]
        assumed += [*inputs.notes, *label_sets.assumed(self._specs, kind, items)]
        dataset = Dataset(items, listing(table.name for table in tables), classes, notes=assumed)
        if kind in STRUCTURED:
            return self.rules.with_tags(self._task_of(name, dataset, STRUCTURED[kind]))
        return self._task_of(name, dataset, ability)

    def _classified(
        self, items: ItemColumns, predicted: list[Table]
    ) -> tuple[str, ItemColumns, Classes | None]:
        """The type of task, the items and their classes, for metrics that take classes."""
        references = references_of(items)
        gold = list(dict.fromkeys(chain.from_iterable(distinct(references))))
        needs_classes = any(
            spec.source in _NEED_CLASSES or spec.takes == "probabilities" for spec in self._specs
        )
        has_classes = needs_classes or len(gold) <= _MOST_CLASSES
        classes = self._classes(gold, predicted) if has_classes else None
        single = set(map(len, distinct(references))) == {1}
        if classes and single and (self._kinds <= _OF_CLASSES or "probabilities" in self._kinds):
            named = mapped(lambda own: (classes.named(own[0]),), references)
            return "classify", replace(items, references=named), classes
        if needs_classes and not single:
            raise HowsureError(
                f"{listing(spec.name for spec in self._specs)} need one reference for each "
                "item; fill in the empty ones"
            )
        return "answer", items, classes

    def _merged(self, tables: list[Table], by_table: list[ItemColumns]) -> ItemColumns:
        first, *others = by_table
        reads_fields = others and any(reads_item(spec.maker) for spec in self._specs)
        if not reads_fields and all(_are_alike(first, other) for other in others):
            return first
        return as_columns(_merged(tables, by_table))

    def _unreferenced(self, name: str, predicted: list[Table], meta: Table | None) -> Task:
        """For metrics that need no reference, the items are the predictions' own rows."""
        items = self._merged(predicted, [self._items(table, [], "answer") for table in predicted])
        items = self._labelled(items, meta, is_meta=True) if meta else items
        dataset = Dataset(items, listing(table.name for table in predicted))
        return self._task_of(name, dataset, "json" if "json" in self._kinds else "answer")

    def _task_of(self, name: str, dataset: Dataset, ability: str | TaskType) -> Task:
        metrics = tuple(self.metrics)
        return Task(
            name=name, load=lambda _: dataset, ability=ability, metrics=metrics, splits=("",)
        )

    def _reference_columns(self, table: Table, *, beside_predictions: bool) -> list[str]:
        """`reference`, or numbered ones such as `ref1` and `ref2`."""
        if not beside_predictions and VALUE in table.columns:
            return [VALUE]
        numbered = [
            c for c in table.columns if fold(c).rstrip("_0123456789") in ("ref", "reference")
        ]
        columns = self.roles.several(table, "reference")
        if "reference" not in self.roles.given and len(numbered) > 1:
            columns = [table.require(column) for column in numbered]
        if (
            beside_predictions
            and has_probabilities(table)
            and not self.roles.find(table, "prediction")
        ):
            return columns
        if beside_predictions:
            return [column for column in columns if column != prediction_column(table, self.roles)]
        return columns or [self.roles.require(table, "reference")]

    def _ability(self, table: Table, columns: list[str]) -> str:
        kinds = self._kinds
        if "json" in kinds:
            return "json"
        if "program" in kinds:
            raise HowsureError(
                "pass@k needs problems with tests; pass --task humaneval, or a .toml file"
            )
        if "number" in kinds and kinds - {"number", None}:
            raise HowsureError(
                "spearman and pearson take numbers, and the other metrics do not; score them apart"
            )
        # A user's own metric gets numbers if it was given numbers, and otherwise text.
        first = table.take(np.arange(1)).values(columns[0])[0]
        typed = isinstance(first, int | float) and mostly_numbers(table, columns[0])
        return "regress" if "number" in kinds or (kinds == {None} and typed) else "answer"

    def _items(self, table: Table, columns: list[str], ability: str) -> ItemColumns:
        references: Sequence[References] | None
        if not columns:
            references = None
        elif ability == "regress":
            references = table_items.number_references(table, columns[0])
        elif ability != "answer":
            references = table_items.json_references(table, columns)
        elif table.is_text:
            references = [(line,) for line in table.values(columns[0])]
        elif self._kinds <= _OF_CLASSES:
            references = table_items.label_references(table, columns)
        else:
            references = table_items.text_references(table, columns)
        ids = self.roles.id_columns(table)
        inputs = [WORDS] if ability == Tagging.name and WORDS in table.columns else []
        return table_items.columns_of(
            table,
            ids=ids,
            inputs=inputs,
            references=references,
            labels=self.labels,
            json_values=True,
        )[0]

    def _with_ids(
        self, items: ItemColumns, predicted: list[Table], *, indexed: bool
    ) -> ItemColumns:
        """References with no ids pair by position, and take the predictions' ids."""
        for table in predicted:
            columns = self.roles.id_columns(table)
            if len(table) != len(items) or (cells := item_ids(table, columns)) is None:
                continue
            ids, lines = cells.tolist(), items.ids.tolist()
            if ids != lines and set(ids) == set(lines) and (indexed or columns != [UNNAMED]):
                raise HowsureError(
                    f"{table.name} has ids that may be the references' line numbers, in another "
                    "order; give the references ids too, or give the predictions none"
                )
            return replace(items, ids=cells, counted=ids == lines and items.counted)
        return items

    def _labelled(self, items: ItemColumns, table: Table, *, is_meta: bool) -> ItemColumns:
        """With labels from another table: by id if it has the items' ids, and else by position."""
        named = {name: column for name in self.labels if (column := table.find([name])) is not None}
        if is_meta:  # all of its columns, so that a saved run can be sliced later
            named = {**{c: c for c in table.columns if c and c not in named.values()}, **named}
        reads_fields = any(reads_item(spec.maker) for spec in self._specs)
        if not (named or reads_fields):
            return items
        ids = item_ids(table, self.roles.id_columns(table))
        row_of = {} if ids is None else {name: row for row, name in enumerate(ids.tolist())}
        names = items.ids.tolist()
        counted = names == list(map(str, range(len(names))))
        if not counted and all(name in row_of for name in names):
            rows: Sequence[int] = [row_of[name] for name in names]
        elif len(table) == len(items) and (counted or ids is None or len(row_of) < len(table)):
            rows = range(len(items))
        elif is_meta:
            raise HowsureError(
                f"{table.name} has {count(len(table), 'row')}, and there are {len(items):,} items; "
                "--meta needs a header and then a row for each item, in order or with its id"
            )
        else:
            return items
        cells = {
            n: (item_labels(table, c) if n in self.labels else table.labels(c))[rows]
            for n, c in named.items()
        }
        fields = partial(_shared_row, items, table, rows)
        return replace(items, labels={**items.labels, **cells}, fields=fields)

    def _classes(self, gold: list[str], predicted: list[Table]) -> Classes:
        gold = [label for label in gold if label.strip()]
        has_labels = self.roles.find(predicted[0], "prediction")
        if "probabilities" in self._kinds or (class_columns(predicted[0]) and not has_labels):
            names = class_names(predicted[0], self.roles)
            stated = self.rules.classes_among(gold)
            return classes_with(gold, stated if len(stated) == len(names) else names)
        classes = Classes.of(gold)
        if len(classes.names) > 1:
            return classes
        columns = (table.text(prediction_column(table, self.roles)) for table in predicted)
        labels = [label for column in columns for label in column.tolist()]
        return Classes.of(label for label in (*labels, *gold) if label.strip())


def _side_by_side(files: list[Table], by_file: list[ItemColumns]) -> ItemColumns:
    """Several files of references for the same items."""
    if len(by_file) == 1:
        return by_file[0]
    if not all(np.array_equal(items.ids, by_file[0].ids) for items in by_file):
        sizes = listing(
            f"{file.name} has {len(items):,}" for file, items in zip(files, by_file, strict=True)
        )
        raise HowsureError(
            f"the references do not line up ({sizes}); give each the same items in one order"
        )
    rows = zip(*map(references_of, by_file), strict=True)
    return replace(by_file[0], references=[sum(row, ()) for row in rows])


def _shared_row(items: ItemColumns, table: Table, rows: Sequence[int], position: int) -> SharedRow:
    return SharedRow(items.ids[position], [items.fields(position), Row(table, rows[position])])


def _are_alike(ours: ItemColumns, theirs: ItemColumns) -> bool:
    same_ids = np.array_equal(ours.ids, theirs.ids)
    return same_ids and list(references_of(ours)) == list(references_of(theirs))


def _merged(tables: list[Table], by_table: list[ItemColumns]) -> list[Item]:
    """Each system's table brings its own copy of the references, and they must agree."""
    items: dict[str, Item] = {}
    for table, copies in zip(tables, by_table, strict=True):
        if items and not any(item.id in items for item in copies):
            raise HowsureError(
                f"{table.name} shares no item id with the others; check the item column, and "
                "rename any such as fold, seed or model that only parts the items"
            )
        for item in copies:
            known = items.setdefault(item.id, item)
            if known is not item and _plain(known.references) != _plain(item.references):
                raise HowsureError(
                    f"item {quoted(item.id)} has another reference in {table.name} "
                    f"({quoted(listing(item.references or ()), 30)}) than for another system; "
                    "check that the rows line up, or add an item column"
                )
            if known is not item:
                fields = SharedRow(item.id, [known.fields, item.fields])
                items[item.id] = replace(known, fields=fields)
    return list(items.values())


def _plain(references: References | None) -> list[str]:
    return sorted(" ".join(str(text).casefold().split()) for text in references or ())


def _check_nesting(items: Sequence[Item], predicted: Table, roles: Roles) -> None:
    """Refuse a list for each set of references, as sacreBLEU nests them, in place of each item."""
    grid = references_of(items)
    if len(predicted) < 2 or any(len(row) != len(predicted) for row in distinct(grid)):
        return
    texts = predicted.text(prediction_column(predicted, roles)).tolist()
    predicted_words = [set(words_of(text)) for text in texts]

    def overlap(rows: Any) -> int:
        return sum(
            len(words & set(words_of(text)))
            for words, row in zip(predicted_words, rows, strict=True)
            for text in row
        )

    if len(grid) != len(texts) or overlap(zip(*grid, strict=True)) > 1.5 * overlap(grid):
        raise HowsureError(
            f"the references are {count(len(grid), 'list')} of {len(texts):,} for {len(texts):,} "
            "predictions, and seem nested the wrong way round; give a list for each item, as "
            "list(zip(*references)) does"
        )
