"""What the task types whose answers are lists have in common."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from howsure.core.errors import HowsureError, quoted
from howsure.core.task_types import TaskType
from howsure.core.values import as_text

Place = Callable[[int], str]
"""Where the value at a position came from, for a message."""


@dataclass(frozen=True)
class Structured(TaskType, ABC):
    """It reads a whole column of values at once, as their form is the column's."""

    unit: ClassVar[str] = "item"
    part: ClassVar[str] = ""
    """What the names in its values are called."""

    numbered: tuple[str, ...] = ()
    """The tags or labels that numbers stand for."""

    @abstractmethod
    def references(self, cells: Sequence[Any], place: Place) -> Sequence[Any]:
        """The cells in their standard form. A fault is refused, with its place."""

    @abstractmethod
    def predictions(
        self, cells: Sequence[Any], references: Sequence[Any], place: Place
    ) -> Sequence[Any]:
        """The same for predictions, of which None is a missing one."""

    def fitted(self, cells: Sequence[Any]) -> Self:
        """With whatever these references say of the predictions' form."""
        return self

    def names(self, values: Sequence[Any]) -> Collection[str]:
        """The entity types or labels that some values hold."""
        return ()

    def renamed(self, value: Any, rename: Callable[[str], str]) -> Any:
        """With other names. Whatever is renamed `O` is dropped."""
        return value

    def _named(self, value: Any) -> Any:
        number = as_text(value).removeprefix("LABEL_")
        is_known = number.isdecimal() and int(number) < len(self.numbered)
        return self.numbered[int(number)] if is_known and number not in self.numbered else value

    def canonical(self, value: Any) -> Any:
        """A reply may be JSON, perhaps in a code fence."""
        if isinstance(value, str):
            with suppress(ValueError, RecursionError):
                parsed = json.loads(value.strip().strip("`").removeprefix("json"))
                return parsed if isinstance(parsed, list | dict) else value
        return value


def read_each(read: Callable[[Any], Any], cells: Sequence[Any], place: Place) -> Iterator[Any]:
    for position, cell in enumerate(cells):
        try:
            yield None if cell is None else read(cell)
        except HowsureError as error:
            raise HowsureError(f"{place(position)}: {error}") from None


def shown(value: Any) -> str:
    return quoted(as_text(value), 40)


def is_whole(value: Any) -> bool:
    return type(value) is int or (isinstance(value, float) and value.is_integer())
