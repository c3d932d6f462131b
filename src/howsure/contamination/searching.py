"""What every search shares: a chunk of a corpus in memory, and what was found in it."""

import re
from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Self

from howsure.contamination.hashing import BETWEEN
from howsure.contamination.record_text import text_in, text_under

LONGEST_QUOTE = 400


@dataclass(frozen=True)
class Chunk:
    """Running text, which is one document; or records, each a document."""

    text: str
    starts: Sequence[int]
    """Of each document, and where one more would start."""
    lines: Sequence[int]
    """Each document's first line in its piece."""
    records: Sequence[Any] | None = None

    @classmethod
    def of_text(cls, text: str, line: int) -> Self:
        return cls(text, (0, len(text) + 1), (line,))

    @classmethod
    def of_records(
        cls, records: Sequence[Any], lines: Sequence[int], fields: Collection[str]
    ) -> Self:
        texts = [text_under(r, fields) for r in records] if fields else list(map(text_in, records))
        starts = list(accumulate((len(text) + 1 for text in texts), initial=0))
        return cls(BETWEEN.join(texts), starts, lines, records)

    @property
    def characters(self) -> int:
        return self.starts[-1] - len(self.lines)

    def document_at(self, place: int) -> int:
        return bisect_right(self.starts, place) - 1

    def size_of(self, document: int) -> int:
        return self.starts[document + 1] - self.starts[document] - 1

    @cached_property
    def _line_ends(self) -> list[int]:
        return [match.start() for match in re.finditer("\n", self.text)]

    def line_at(self, document: int, place: int) -> int:
        within = bisect_left(self._line_ends, place) if self.records is None else 0
        return self.lines[document] + within

    def excerpt(self, document: int, start: int, end: int) -> tuple[str, int]:
        """Some of a document, and the place at which that starts.

        A word is put at each end. Where the cut is within a word it joins that, so that the words
        between the first and the last are all whole.
        """
        first, last = self.starts[document], self.starts[document + 1] - 1
        head, tail = "0" if start > first else "0 ", "0" if end < last else " 0"
        start, end = max(start, first), min(end, last)
        return head + self.text[start:end] + tail, start

    def parts(self) -> Iterator[tuple[int, str]]:
        """Each line or record, with its number."""
        if self.records is None:
            return enumerate(self.text.split("\n"), self.lines[0])
        return zip(
            self.lines, (self.text[a : b - 1] for a, b in pairwise(self.starts)), strict=True
        )


class Match(NamedTuple):
    strength: float
    """The words in a row, or the similarity."""
    line: int
    """Counted from the start of its piece, where the first is 0."""
    quote: str
    file: int = 0
    piece: int = 0

    def beats(self, other: "Match") -> bool:
        """Of equals, the first in the corpus."""
        ours, theirs = ((-m.strength, m.file, m.piece, m.line) for m in (self, other))
        return ours < theirs


@dataclass
class Finds:
    """What a search of some of a corpus found. Any two such can be joined, in any order."""

    best: dict[int, Match] = field(default_factory=dict)
    """By passage."""
    covered: dict[int, int] = field(default_factory=dict)
    """By passage, a bit for each of its words."""
    answered: set[int] = field(default_factory=set)
    """The items whose answers stand beside a match."""

    def add(self, passage: int, match: Match, covered: int = 0) -> None:
        if passage not in self.best or match.beats(self.best[passage]):
            self.best[passage] = match
        self.covered[passage] = self.covered.get(passage, 0) | covered

    def join(self, other: "Finds", file: int, piece: int) -> None:
        for passage, match in other.best.items():
            self.add(passage, match._replace(file=file, piece=piece), other.covered[passage])
        self.answered |= other.answered

    def to_json(self) -> dict[str, Any]:
        rows = [[at, f"{self.covered[at]:x}", *match[:3]] for at, match in self.best.items()]
        return {"matches": rows, "answered": sorted(self.answered)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        rows = stored["matches"]
        best = {at: Match(*match) for at, _, *match in rows}
        return cls(best, {at: int(bits, 16) for at, bits, *_ in rows}, set(stored["answered"]))


def quote(text: str) -> str:
    text = " ".join(text.split()).encode(errors="replace").decode()
    return text if len(text) <= LONGEST_QUOTE else f"{text[:LONGEST_QUOTE]}…"


class Search(ABC):
    """It is sent to each worker once."""

    label: str
    fingerprint: str
    """Of all that could change what it finds."""
    piece_bytes: int
    """About how much of a corpus is one piece of work."""
    lookahead: tuple[int, int] = 0, 0
    """By how many words, and then characters, a chunk of running text must overlap the next."""
    by_line: bool = False
    """Whether running text may be cut only between lines."""

    @abstractmethod
    def search(self, chunk: Chunk, finds: Finds) -> None: ...
