"""The parts of an item's card in HTML: passages with marks, options, and folds around those."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import ClassVar, Literal, NamedTuple

Style = Literal["text", "code", "absent", "passed", "failed", "asked", "call", "result"]
Outcome = Literal["right", "wrong", ""]
_SHORT = 30
_FENCED = re.compile(r"^ {0,3}(`{3,}).*?(?:^ {0,3}\1`*[ \t\r]*(?:\n|\Z)|\Z)", re.M | re.S)


class Mark(NamedTuple):
    start: int
    end: int
    kind: Literal["changed", "right", "wrong", "missed"]
    label: str = ""


class Stretch(NamedTuple):
    """Of a passage: text that is all marked in one way, or not at all."""

    text: str
    mark: Mark | None


@dataclass(frozen=True)
class Passage:
    form: ClassVar[str] = "passage"

    name: str
    text: str
    style: Style = "text"
    marks: Sequence[Mark] = ()
    """In order, and apart."""

    @property
    def is_short(self) -> bool:
        """Whether it can stand on one line with its name."""
        return bool(self.name) and len(self.text) <= _SHORT and "\n" not in self.text

    def blocks(self) -> Iterator[tuple[bool, list[Stretch]]]:
        """All its text in order: whether each block is fenced code, and its stretches."""
        fences = () if self.style == "code" else _FENCED.finditer(self.text)
        edges = [0, *(edge for fence in fences for edge in fence.span()), len(self.text)]
        for number, (start, end) in enumerate(pairwise(edges)):
            if start < end:
                yield bool(number % 2), list(self._stretches(start, end))

    def _stretches(self, start: int, end: int) -> Iterator[Stretch]:
        for mark in self.marks:
            if (first := max(mark.start, start)) < (last := min(mark.end, end)):
                yield from (
                    Stretch(self.text[start:first], None),
                    Stretch(self.text[first:last], mark),
                )
                start = last
        yield Stretch(self.text[start:end], None)


class Option(NamedTuple):
    name: str
    is_right: bool
    text: str = ""
    probability: float | None = None
    logprob: float | None = None


@dataclass(frozen=True)
class OptionList:
    form: ClassVar[str] = "options"

    name: str
    options: Sequence[Option]


@dataclass(frozen=True)
class Fold:
    form: ClassVar[str] = "fold"

    name: str
    parts: Sequence["ItemPart"]
    is_open: bool = False


ItemPart = Passage | OptionList | Fold


@dataclass(frozen=True)
class Side:
    """What one system made of an item."""

    system: str
    score: str
    outcome: Outcome
    parts: Sequence[ItemPart]


@dataclass(frozen=True)
class Card:
    item: str
    start: str
    """Of its question, to know it by."""
    question: Sequence[ItemPart]
    sides: Sequence[Side] = ()
    labels: Mapping[str, str] = field(default_factory=dict)

    @property
    def size(self) -> int:
        """In characters."""
        return _size([*self.question, *(part for side in self.sides for part in side.parts)])


@dataclass(frozen=True)
class ItemList:
    title: str
    ids: Sequence[str]
    cards: Iterable[Card]
    """In the order of `ids`. They are made only as far as they are shown."""
    order: str = ""
    """How they are sorted, as a sentence."""


def _size(parts: Sequence[ItemPart]) -> int:
    folded = (_size(part.parts) for part in parts if isinstance(part, Fold))
    return sum(folded) + sum(len(part.text) for part in parts if isinstance(part, Passage))
