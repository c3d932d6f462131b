"""The task type of tagging, and the forms that its answers come in."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import chain
from typing import Any

from howsure.core.errors import HowsureError, count
from howsure.core.structured_types.base import Place, Structured, is_whole, read_each, shown
from howsure.core.tags import OUTSIDE, TAG, TAG_FORM, are_tags, type_of
from howsure.core.values import as_text

_SPAN_TYPES = ("type", "label", "entity_group", "tag")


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
        sentences = list(read_each(self._sentence, cells, place))
        tagged = are_tags(sentences)
        if tagged and not any(isinstance(cell, list | tuple) for cell in cells):
            _refuse_a_row_for_each_word(sentences, place)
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
                    f"{place(position)}: a span of the {'references' if tagged else 'predictions'} "
                    f"ends at {end:,}, past the "
                    f"{count(len(words), 'word')}; beside tags, spans count words, not characters"
                )
        return sentences

    def _sentence(self, cell: Any) -> list[Any]:
        values = cell.split() if isinstance(cell, str) else cell
        if not isinstance(values, list | tuple):
            raise HowsureError(f"{shown(cell)} is no list of tags or spans")
        if all(isinstance(value, list | tuple | Mapping) for value in values):
            return list(map(self._span, values))
        return [self._tag(value, word) for word, value in enumerate(values, 1)]

    def _tag(self, value: Any, word: int) -> str:
        number = as_text(value).removeprefix("LABEL_")
        if number == "-100":
            raise HowsureError(f"tag {word} is -100, which marks no word; leave those places out")
        if number.isdecimal() and not self.numbered:
            raise HowsureError(
                f"tag {word} is the number {number}; give the tags by name, or list the names in "
                "order with --labels O,B-PER,… (in a task file, as labels)"
            )
        value = self._named(value)
        if not (isinstance(value, str) and TAG.fullmatch(value.strip())):
            raise HowsureError(f"tag {word} is the unknown {shown(value)}; write {TAG_FORM}")
        return value.strip()

    def _span(self, value: Any) -> list[Any]:
        parts = value
        if isinstance(value, Mapping):
            kind = next((value[key] for key in _SPAN_TYPES if key in value), None)
            parts = [
                *(value.get(end, value.get(f"{end}_offset")) for end in ("start", "end")),
                kind,
            ]
        if not (len(parts) == 3 and all(map(is_whole, parts[:2])) and isinstance(parts[2], str)):
            raise HowsureError(
                f"{shown(value)} is no span; write [start, end, type], or an object with those"
            )
        if not 0 <= parts[0] < parts[1] < 1e15:
            raise HowsureError(
                f"the span {shown(value)} is empty; count from 0, and end after the last word"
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


def _refuse_a_row_for_each_word(sentences: Sequence[Any], place: Place) -> None:
    if len(sentences) > 1 and all(len(tags or ()) < 2 for tags in sentences):
        raise HowsureError(
            f"{place(0)} has one tag, as has every row, so a row seems to be a word; give a row "
            "for each sentence, with a list of its tags"
        )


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
