"""The items of a task whose answers are lists, with their references checked and made standard."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from howsure.core.classes import Classes
from howsure.core.errors import HowsureError
from howsure.core.item_columns import ItemColumns, place_of, references_of
from howsure.core.names import natural
from howsure.core.notes import Note
from howsure.core.structured_types import MultiLabel, Structured, Tagging, is_joined
from howsure.core.tags import are_tags
from howsure.core.task import Dataset, Item
from howsure.io.row import with_lists
from howsure.io.table import Table

_SEPARATED = Note(
    "assumed-separator",
    "A text with a comma, a semicolon or | in it is read as several labels. For a label that "
    "holds one, write lists.",
)


def standard(kind: Structured, dataset: Dataset) -> tuple[Structured, Dataset]:
    """The type as it fits the data, whose classes are the references' entity types or labels."""
    items = dataset.items

    def place(position: int) -> str:
        return place_of(items[position])

    references = references_of(items)
    if items[0].references is None:
        return kind, dataset
    if max(map(len, references)) > 1:
        raise HowsureError(
            f"{place(next(at for at, own in enumerate(references) if len(own) > 1))} has several "
            "references, and this task takes one; in an Item, put its list inside another"
        )
    cells: list[Any] = [own[0] if own else [] for own in references]
    values = kind.references(cells, place)
    if values is not cells:
        items = _with_references(items, values)
    if isinstance(kind, Tagging) and are_tags(values):
        items = _in_words(items, values)
    names = kind.names(values)
    if isinstance(kind, MultiLabel) and not names:
        raise HowsureError(f"no reference in {dataset.origin} has any label; check their column")
    classes = Classes.of(names) if isinstance(kind, MultiLabel) else None
    notes = [_SEPARATED] if isinstance(kind, MultiLabel) and any(map(is_joined, cells)) else []
    return kind.fitted(cells), replace(
        dataset,
        items=items,
        classes=classes or Classes(tuple(sorted(names, key=natural)), ordered=False),
        notes=[*dataset.notes, *notes],
    )


def _with_references(items: Sequence[Item], values: Sequence[Any]) -> Sequence[Item]:
    if isinstance(items, ItemColumns):
        return replace(items, references=list(zip(values, strict=True)))
    return [replace(item, references=(own,)) for item, own in zip(items, values, strict=True)]


def _in_words(items: Sequence[Item], tags: Sequence[Sequence[str]]) -> Sequence[Item]:
    """Beside tags, a text is its words between spaces."""
    if len(items[0].inputs) != 1 or isinstance(items, ItemColumns):
        return items
    split = []
    for item, own in zip(items, tags, strict=True):
        words = item.inputs[0].split() if isinstance(item.inputs[0], str) else item.inputs[0]
        if isinstance(words, list) and len(words) != len(own):
            raise HowsureError(
                f"{place_of(item)} has {len(words):,} words and {len(own):,} tags; give a list of "
                "the words, with a tag for each"
            )
        split.append(item if words is item.inputs[0] else replace(item, inputs=(words,)))
    return split


def holds_label_lists(table: Table, columns: Sequence[str], *, joined: bool = False) -> bool:
    """Whether an item has a list of other than one label; or, if `joined`, a text of such."""
    lists = with_lists(replace(table, columns={name: table.columns[name] for name in columns}))
    return any(
        (isinstance(cell, list | tuple | set) and len(cell) != 1)
        or (joined and (cell == "" or is_joined(cell)))
        for name in columns
        if lists.columns[name].dtype.kind not in "biuf"
        for cell in lists.columns[name].tolist()
    )
