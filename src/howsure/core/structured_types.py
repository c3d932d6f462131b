"""Task types whose answers are lists: a sentence's tags, a ranking, and a set of labels."""

import json
import math
import re
from abc import ABC, abstractmethod
from array import array
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any, ClassVar, cast

from howsure.core.classes import class_key
from howsure.core.errors import HowsureError, count, quoted
from howsure.core.tags import OUTSIDE, TAG, TAG_FORM, are_tags, type_of
from howsure.core.task_types import TaskType
from howsure.core.values import as_text

Place = Callable[[int], str]
"""Where the value at a position came from, for a message."""
_SPAN_TYPES = ("type", "label", "entity_group", "tag")
_DOCUMENTS = ("id", "doc_id", "docid", "docno", "corpus_id")
_BASELINE_DEPTH = 1000
_SEPARATOR = re.compile(r"[|;,]")
_NUMBERS = re.compile(r"\s*[0-9]+(?: +[0-9]+)+\s*")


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


def _each(read: Callable[[Any], Any], cells: Sequence[Any], place: Place) -> Iterator[Any]:
    for position, cell in enumerate(cells):
        try:
            yield None if cell is None else read(cell)
        except HowsureError as error:
            raise HowsureError(f"{place(position)}: {error}") from None


def _shown(value: Any) -> str:
    return quoted(as_text(value), 40)


def _is_whole(value: Any) -> bool:
    return type(value) is int or (isinstance(value, float) and value.is_integer())


class Tagging(Structured):
    """A tag for each word, or a list of `[start, end, type]`."""

    name = "tag"
    predicts = "tags"
    head = "token"
    unit = "sentence"
    part = "entity type"

    def references(self, cells: Sequence[Any], place: Place) -> Sequence[Any]:
        if _are_plain_tags(cells):
            return cells
        sentences = list(_each(self._sentence, cells, place))
        tagged = are_tags(sentences)
        for position, sentence in enumerate(sentences):
            if sentence and are_tags([sentence]) != tagged:
                raise HowsureError(f"{place(position)}: tags and spans are mixed; write all alike")
        return sentences

    def predictions(
        self, cells: Sequence[Any], references: Sequence[Any], place: Place
    ) -> Sequence[Any]:
        sentences = self.references(cells, place)
        tagged, gold_tagged = are_tags(sentences), are_tags(references)
        if not (tagged or gold_tagged) or (
            tagged and gold_tagged and _line_up(sentences, references)
        ):
            return sentences
        for position, (said, gold) in enumerate(zip(sentences, references, strict=True)):
            if said is None or gold is None or (tagged and gold_tagged and len(said) == len(gold)):
                continue
            if tagged and gold_tagged:
                raise HowsureError(
                    f"{place(position)} has {count(len(said), 'tag')}, and its reference has "
                    f"{len(gold):,}; give one for each word"
                )
            words, spans = (said, gold) if tagged else (gold, said)
            if (end := max((span[1] for span in spans), default=0)) > len(words):
                raise HowsureError(
                    f"{place(position)}: a span ends at {end:,}, past the "
                    f"{count(len(words), 'word')}; beside tags, spans count words, not characters"
                )
        return sentences

    def _sentence(self, cell: Any) -> list[Any]:
        values = cell.split() if isinstance(cell, str) else cell
        if not isinstance(values, list | tuple):
            raise HowsureError(f"{_shown(cell)} is no list of tags or spans")
        if all(isinstance(value, list | tuple | Mapping) for value in values):
            return list(map(self._span, values))
        return [self._tag(value, word) for word, value in enumerate(values, 1)]

    def _tag(self, value: Any, word: int) -> str:
        number = as_text(value).removeprefix("LABEL_")
        if number.isdecimal() and not self.numbered:
            raise HowsureError(
                f"tag {word} is the number {number}; give the tags by name, or list the names in "
                "order with --labels O,B-PER,… (in a task file, as labels)"
            )
        value = self._named(value)
        if not (isinstance(value, str) and TAG.fullmatch(value.strip())):
            raise HowsureError(f"tag {word} is the unknown {_shown(value)}; write {TAG_FORM}")
        return value.strip()

    def _span(self, value: Any) -> list[Any]:
        parts = value
        if isinstance(value, Mapping):
            kind = next((value[key] for key in _SPAN_TYPES if key in value), None)
            parts = [value.get("start"), value.get("end"), kind]
        if not (len(parts) == 3 and all(map(_is_whole, parts[:2])) and isinstance(parts[2], str)):
            raise HowsureError(
                f"{_shown(value)} is no span; write [start, end, type], or an object with those"
            )
        if not 0 <= parts[0] < parts[1] < 1e15:
            raise HowsureError(
                f"the span {_shown(value)} is empty; count from 0, and end after the last word"
            )
        return [int(parts[0]), int(parts[1]), parts[2].strip()]

    def names(self, values: Sequence[Any]) -> Collection[str]:
        parts = chain.from_iterable(filter(None, values))
        if are_tags(values):
            return {kind for kind in map(type_of, set(parts)) if kind is not None}
        return {span[2] for span in parts}

    def renamed(self, value: Any, rename: Callable[[str], str]) -> Any:
        def tag_for(tag: str) -> str:
            kind = rename(tag[2:]) if tag[2:] else None
            return tag if kind is None else OUTSIDE if kind == OUTSIDE else tag[:2] + kind

        if are_tags([value]):
            return list(map(tag_for, value))
        spans = ([start, end, rename(kind)] for start, end, kind in value)
        return [span for span in spans if span[2] != OUTSIDE]

    def baseline(self, references: Sequence[Any]) -> Any:
        """No entity."""
        return []


def _line_up(ours: Sequence[Any], theirs: Sequence[Any]) -> bool:
    return all(ours) and all(theirs) and list(map(len, ours)) == list(map(len, theirs))


def _are_plain_tags(cells: Sequence[Any]) -> bool:
    """The usual case, which needs no look at each sentence."""
    if set(map(type, cells)) != {list}:
        return False
    try:
        tags = set(chain.from_iterable(cells))
    except TypeError:  # spans
        return False
    return all(type(tag) is str and TAG.fullmatch(tag) for tag in tags)


class Ranking(Structured):
    """Documents in order, against `{document: relevance}`."""

    name = "rank"
    predicts = "ranking"
    unit = "topic"

    def references(self, cells: Sequence[Any], place: Place) -> Sequence[Any]:
        return list(_each(_judgments, cells, place))

    def predictions(
        self, cells: Sequence[Any], references: Sequence[Any], place: Place
    ) -> Sequence[Any]:
        return list(_each(_ranking, cells, place))

    def baseline(self, references: Sequence[Any]) -> Any:
        """The documents that are most often relevant."""
        times = Counter(d for judged in references for d, grade in judged.items() if grade > 0)
        return sorted(times, key=lambda document: (-times[document], document))[:_BASELINE_DEPTH]


def _documents(cell: Any) -> dict[str, float | None]:
    """Each with its score or relevance, if it has one."""
    entries = cell if isinstance(cell, list | tuple) else [cell]
    if isinstance(cell, Mapping):
        entries = list(cell.items())
    documents: dict[str, float | None] = {}
    for entry in entries:
        document, number = entry, None
        if isinstance(entry, Mapping):
            document = next((entry[key] for key in _DOCUMENTS if key in entry), entry)
            number = entry.get("score", entry.get("relevance"))
        elif isinstance(entry, list | tuple) and len(entry) == 2:
            document, number = entry
        if not (isinstance(document, str) or _is_whole(document)):
            raise HowsureError(f"{_shown(entry)} is no document; give its id, or id and number")
        if number is not None and not (isinstance(number, int | float) and math.isfinite(number)):
            raise HowsureError(f"document {_shown(document)} has {_shown(number)}, not a number")
        if (name := as_text(document).strip()) in documents:
            raise HowsureError(f"document {_shown(name)} is given twice; keep one")
        documents[name] = number
    if 0 < list(documents.values()).count(None) < len(documents):
        raise HowsureError("only some of its documents have a number; give all one, or none")
    return documents


def _judgments(cell: Any) -> dict[str, float]:
    _refuse_joined(cell)
    return {name: 1 if grade is None else grade for name, grade in _documents(cell).items()}


def _ranking(cell: Any) -> list[str]:
    """As trec_eval orders them: by score in single precision, and then by id, from the highest."""
    _refuse_joined(cell)
    scores = _documents(cell)
    if None in scores.values():
        return list(scores)
    single = array("f", cast(Iterable[float], scores.values()))
    return [name for _, name in sorted(zip(single, scores, strict=True), reverse=True)]


def _refuse_joined(cell: Any) -> None:
    if isinstance(cell, str) and any(mark in cell.strip() for mark in " ,;|\t\n"):
        raise HowsureError(
            f'{_shown(cell)} may be one document or several; write a list, as ["d1", "d2"]'
        )


class MultiLabel(Structured):
    """Any number of labels."""

    name = "multilabel"
    predicts = "labels"
    head = "multilabel"
    part = "label"

    def references(self, cells: Sequence[Any], place: Place) -> Sequence[Any]:
        read = _marked if _are_marks(cells) else _labels
        return list(_each(lambda cell: sorted(map(self._named, read(cell))), cells, place))

    def predictions(
        self, cells: Sequence[Any], references: Sequence[Any], place: Place
    ) -> Sequence[Any]:
        return self.references(cells, place)

    def names(self, values: Sequence[Any]) -> Collection[str]:
        return set(chain.from_iterable(filter(None, values)))

    def renamed(self, value: Any, rename: Callable[[str], str]) -> Any:
        return sorted(set(map(rename, value)) - {OUTSIDE})


def _are_marks(cells: Sequence[Any]) -> bool:
    """Whether they are the rows of an indicator matrix, as scikit-learn takes."""
    rows = [cell for cell in cells if cell is not None]
    if not all(isinstance(row, list | tuple) and len(row) > 1 for row in rows):
        return False
    are_marks = all(
        isinstance(mark, int | float) and mark in (0, 1) for row in rows for mark in row
    )
    return are_marks and len(set(map(len, rows))) == 1


def _marked(row: Sequence[float]) -> list[str]:
    return [str(position) for position, mark in enumerate(row) if mark]


def is_joined(cell: Any) -> bool:
    """Whether it is a text of several labels."""
    return isinstance(cell, str) and bool(_SEPARATOR.search(cell) or _NUMBERS.fullmatch(cell))


def _labels(cell: Any) -> list[str]:
    values = cell if isinstance(cell, list | tuple | set) else [cell]
    if is_joined(cell):
        values = cell.split() if _NUMBERS.fullmatch(cell) else _SEPARATOR.split(cell)
    for value in values:
        if not (isinstance(value, str) or _is_whole(value)):
            raise HowsureError(
                f"{_shown(value)} is no label; list an item's labels, after any threshold"
            )
    by_key = {class_key(value): as_text(value).strip() for value in values}
    return list(filter(None, by_key.values()))


STRUCTURED: dict[str | None, Structured] = {
    kind.predicts: kind for kind in (Tagging(), Ranking(), MultiLabel())
}
"""By what a prediction is."""
