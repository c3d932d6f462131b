"""The search for shared n-grams. Hashes say where to look, and the words there decide."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from howsure.contamination import hashing
from howsure.contamination.passages import Entry, Passages
from howsure.contamination.searching import Chunk, Finds, Match, Search, leaves, quote
from howsure.contamination.words import alphabet, places, words
from howsure.core.values import digest

ANSWER_WITHIN = 2000
"""Characters after a match."""
_VERSION = 1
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
        self._answers: dict[int, list[tuple[int, Sequence[str], str]]] = {}
        for item, (entry, ways) in enumerate(zip(entries, passages.readings, strict=True)):
            for passage in {p for way in ways for p in way} if entry.answers else ():
                self._answers.setdefault(passage, []).append((item, entry.answers, entry.letter))
        self.lookahead = int(texts.sizes.max()), ANSWER_WITHIN
        self.fingerprint = digest([_VERSION, ngram, self._texts, list(self._answers.items())])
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
                if waiting := [
                    a for a in self._answers.get(passage, ()) if a[0] not in finds.answered
                ]:
                    longer, _ = chunk.excerpt(document, start - _MARGIN, end + ANSWER_WITHIN)
                    after = words(longer)[1 + at + stretch : -1]
                    beside = _other_fields(chunk, document, seen[at : at + length])
                    finds.answered.update(
                        item for item, *answer in waiting if self._has(after, beside, *answer)
                    )
            at += len(bits)

    def _has(self, after: list[str], beside: list[list[str]], answers: Any, letter: Any) -> bool:
        """A long answer counts by any n-gram. Every option is there, so a choice must be stated."""
        wanted = [answer for answer in map(words, answers) if answer]
        if letter:
            stated = any(
                word == "answer" and letter.lower() in field[at + 1 : at + 3]
                for field in (after, *beside)
                for at, word in enumerate(field)
            )
            return stated or [letter.lower()] in beside
        return any(
            not set(_runs(answer, size)).isdisjoint(_runs(place, size))
            for answer in wanted
            for size in [min(len(answer), self._ngram)]
            for place in (after, *beside)
        )


def _runs(sequence: list[str], length: int) -> Iterator[tuple[str, ...]]:
    return zip(*(sequence[at:] for at in range(length)), strict=False)


def _other_fields(chunk: Chunk, document: int, matched: list[str]) -> list[list[str]]:
    """The words of a short record's other values, whether they are searched or not."""
    if chunk.records is None or chunk.size_of(document) > _LARGEST_RECORD:
        return []
    values = (words(str(value)[:_LARGEST_RECORD]) for value in leaves(chunk.records[document]))
    return [
        field_words
        for field_words in values
        if tuple(matched) not in _runs(field_words, len(matched))
    ]
