"""The search for shared n-grams. Hashes say where to look, and the words there decide."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from howsure.contamination import hashing
from howsure.contamination.choices import Choices
from howsure.contamination.passages import Entry, Passages
from howsure.contamination.record_text import leaves
from howsure.contamination.searching import Chunk, Finds, Match, Search, quote
from howsure.contamination.words import alphabet, places, words
from howsure.core.values import digest

ANSWER_WITHIN = 2000
"""Characters after a match."""
_VERSION = 2
_MARGIN, _LARGEST_RECORD, _REMEMBERED = 64, 20_000, 20_000

Grams = dict[tuple[str, ...], int]
"""A passage's n-grams, each with a bit for every word that it covers there."""


class NgramSearch(Search):
    label, piece_bytes = "n-grams", 16 << 20

    def __init__(self, passages: Passages, entries: Sequence[Entry], ngram: int) -> None:
        texts = passages.texts
        self._ngram, self._texts, self._alphabet = ngram, texts.texts, alphabet()
        lengths = np.minimum(texts.sizes, ngram)
        starts, owners = texts.windows(lengths)
        self._index = hashing.Index(texts.sums, starts, lengths[owners], owners)
        self._entries = entries
        self._owners: dict[int, list[int]] = {}
        """For each passage, the items that have it, and an answer."""
        for item, (entry, ways) in enumerate(zip(entries, passages.readings, strict=True)):
            for passage in {p for way in ways for p in way} if entry.answers else ():
                self._owners.setdefault(passage, []).append(item)
        self.lookahead = int(texts.sizes.max()), ANSWER_WITHIN
        answers = [(e.answers, e.letter and (e.letter, e.texts, e.options)) for e in entries]
        self.fingerprint = digest([_VERSION, ngram, self._texts, [*self._owners.items()], answers])
        self._grams: dict[int, tuple[Grams, int]] = {}

    def search(self, chunk: Chunk, finds: Finds) -> None:
        sums, ends = hashing.read_words(chunk.text, self._alphabet)
        for passage, first, last in self._index.spans(sums).tolist():
            self._confirm(passage, chunk, int(ends[first]), int(ends[last]), finds)

    def _grams_of(self, passage: int) -> tuple[Grams, int]:
        """With the passage's size."""
        if (known := self._grams.get(passage)) is None:
            passage_words, grams = words(self._texts[passage]), Grams()
            size = min(len(passage_words), self._ngram)
            for at, gram in enumerate(_runs(passage_words, size)):
                grams[gram] = grams.get(gram, 0) | ((1 << size) - 1) << at
            if len(self._grams) >= _REMEMBERED:
                self._grams.clear()
            known = self._grams[passage] = grams, len(passage_words)
        return known

    def _confirm(self, passage: int, chunk: Chunk, start: int, end: int, finds: Finds) -> None:
        grams, size = self._grams_of(passage)
        length, document = min(size, self._ngram), chunk.document_at(end - 1)
        text, origin = chunk.excerpt(document, start - _MARGIN, end + _MARGIN)
        seen, at = words(text)[1:-1], 0
        for is_shared, run in groupby(
            (grams.get(gram, 0) for gram in _runs(seen, length)), key=bool
        ):
            bits = list(run)
            if is_shared:
                covered, stretch = 0, len(bits) + length - 1
                for mask in bits:
                    covered |= mask
                match = Match(min(stretch, size), chunk.line_at(document, origin), "")
                if passage not in finds.best or match.beats(finds.best[passage]):
                    plain, spans = places(text)
                    first, last = spans[at + 1][0], spans[at + min(stretch, size)][1]
                    line = match.line + plain.count("\n", 0, first) * (chunk.records is None)
                    match = Match(match.strength, line, quote(plain[first:last]))
                finds.add(passage, match, covered)
                if waiting := {*self._owners.get(passage, ())} - finds.answered:
                    longer, _ = chunk.excerpt(document, start - _MARGIN, end + ANSWER_WITHIN)
                    fields = _fields(chunk, document)
                    around = _Surroundings(longer, 1 + at, stretch, seen[at : at + length], fields)
                    finds.answered.update(
                        item for item in waiting if around.answer(self._entries[item], self._ngram)
                    )
            at += len(bits)


class _Surroundings:
    """What follows a match, and the fields of its record."""

    def __init__(
        self, text: str, start: int, size: int, gram: list[str], fields: Sequence[str]
    ) -> None:
        """The match is `size` words from the one at `start` of the text, and begins with `gram`."""
        self._text, self._start, self._end = text, start, start + size
        self._fields = list(map(words, fields))
        self._others = {
            field: field_words
            for field, field_words in zip(fields, self._fields, strict=True)
            if tuple(gram) not in _runs(field_words, len(gram))
        }

    def answer(self, entry: Entry, ngram: int) -> bool:
        """Whether they hold the item's answer. A long one counts by any n-gram."""
        if entry.letter:
            choices = Choices(entry)
            return (
                choices.marked_by(self._fields)
                or choices.stated_in(self._text, self._start) == choices.right
                or choices.right in map(choices.stated_in, self._others)
            )
        after = words(self._text)[self._end : -1]
        return any(
            not set(_runs(answer, size)).isdisjoint(_runs(place, size))
            for answer in map(words, entry.answers)
            if (size := min(len(answer), ngram))
            for place in (after, *self._others.values())
        )


def _runs(sequence: list[str], length: int) -> Iterator[tuple[str, ...]]:
    return zip(*(sequence[at:] for at in range(length)), strict=False)


def _fields(chunk: Chunk, document: int) -> list[str]:
    """A short record's values, whether they are searched or not."""
    if chunk.records is None or chunk.size_of(document) > _LARGEST_RECORD:
        return []
    return [str(value)[:_LARGEST_RECORD] for value in leaves(chunk.records[document])]
