"""Items held by column, so that a million are scored without an object for each."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from howsure.core.arrays import Texts, texts
from howsure.core.metric import References
from howsure.core.task import Item, LazyItems


@dataclass(frozen=True, kw_only=True, eq=False)
class ItemColumns(LazyItems):
    """It serves wherever a list of items does, and makes them when they are first asked for."""

    ids: Texts
    references: Sequence[References] | None
    fields: Callable[[int], Mapping[str, Any]]
    """Gives the row of the item at a position."""
    inputs: Sequence[Sequence[Any]] = ()
    labels: Mapping[str, Texts] = field(default_factory=dict)
    counted: bool = False
    """Whether the ids are known to be the positions."""

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: Any) -> Any:
        return self._items[index] if isinstance(index, slice) else self._item(index)

    def __iter__(self) -> Iterator[Item]:
        return iter(self._items)

    @cached_property
    def _items(self) -> list[Item]:
        return list(map(self._item, range(len(self))))

    def _item(self, position: int) -> Item:
        return Item(
            self.ids[position],
            tuple(column[position] for column in self.inputs),
            None if self.references is None else self.references[position],
            {name: values[position] for name, values in self.labels.items()},
            fields=self.fields(position),
        )


def ids_of(items: Sequence[Item]) -> Texts:
    return items.ids if isinstance(items, ItemColumns) else texts(item.id for item in items)


def references_of(items: Sequence[Item]) -> Sequence[References]:
    """Empty for an item that has none."""
    if isinstance(items, ItemColumns):
        return [()] * len(items) if items.references is None else items.references
    return [item.references or () for item in items]


def inputs_of(items: Sequence[Item]) -> Sequence[Sequence[Any]]:
    """A column for each input."""
    if isinstance(items, ItemColumns):
        return items.inputs
    return list(zip(*(item.inputs for item in items), strict=False))


def labels_of(items: Sequence[Item]) -> Mapping[str, Texts]:
    if isinstance(items, ItemColumns):
        return items.labels
    names = dict.fromkeys(name for item in items for name in item.labels)
    return {name: texts(item.labels.get(name, "") for item in items) for name in names}


def as_columns(items: Sequence[Item]) -> ItemColumns:
    return ItemColumns(
        ids=ids_of(items),
        references=None if items[0].references is None else references_of(items),
        fields=partial(_fields_at, items),
        inputs=inputs_of(items),
        labels=labels_of(items),
    )


def _fields_at(items: Sequence[Item], position: int) -> Mapping[str, Any]:
    return items[position].fields


def place_of(item: Item) -> str:
    """The line that it was read from, or else its id."""
    return getattr(item.fields, "place", "") or f"item {item.id}"
