"""A stretch of a corpus in memory, and what a search of it must offer."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, Self

import numpy as np

from howsure.contamination.finds import Finds
from howsure.contamination.hashing import BETWEEN, Array

BETWEEN_FIELDS = "\x1e"


@dataclass(frozen=True)
class Block:
    """Running text, which is one document; or records, each a document."""

    data: bytes
    starts: Sequence[int]
    """Of each document, and where one more would start."""
    lines: Sequence[int]
    """Each document's first line in its piece."""
    records: Sequence[Any] | None = None

    @classmethod
    def of_text(cls, data: bytes, line: int) -> Self:
        return cls(data, (0, len(data) + 1), (line,))

    @classmethod
    def of_records(
        cls, records: Sequence[Any], lines: Sequence[int], fields: Collection[str]
    ) -> Self:
        texts = (_under(r, fields) for r in records) if fields else map(_text, records)
        coded = [text.encode(errors="replace") for text in texts]
        starts = list(accumulate((len(own) + 1 for own in coded), initial=0))
        return cls(BETWEEN.join(coded), starts, lines, records)

    @property
    def text_bytes(self) -> int:
        return self.starts[-1] - len(self.lines)

    def document_at(self, place: int) -> int:
        return bisect_right(self.starts, place) - 1

    def size_of(self, document: int) -> int:
        return self.starts[document + 1] - self.starts[document] - 1

    @cached_property
    def _line_ends(self) -> Array:
        return np.flatnonzero(np.frombuffer(self.data, dtype=np.uint8) == ord("\n"))

    def line_at(self, document: int, place: int) -> int:
        within = int(np.searchsorted(self._line_ends, place)) if self.records is None else 0
        return self.lines[document] + within

    def excerpt(self, document: int, start: int, end: int) -> tuple[str, int]:
        """Some of a document, and the byte at which that starts.

        A word is put at each end. Where the cut is within a word it joins that, so that the words
        between the first and the last are all whole.
        """
        first, last = self.starts[document], self.starts[document + 1] - 1
        head, tail = "0" if start > first else "0 ", "0" if end < last else " 0"
        start, end = max(start, first), min(end, last)
        return head + self.data[start:end].decode(errors="ignore") + tail, start

    def parts(self) -> Iterator[tuple[int, str]]:
        """Each line or record, with its number."""
        if self.records is None:
            return enumerate(self.data.decode().split("\n"), self.lines[0])
        return zip(self.lines, map(bytes.decode, self.data.split(BETWEEN)), strict=False)


def _text(value: Any) -> str:
    """Every text in a value, at any depth."""
    if type(value) is str:
        return value
    if type(value) is dict:
        value = value.values()
    elif not isinstance(value, list | tuple):
        return ""
    return BETWEEN_FIELDS.join(
        [v if type(v) is str else _text(v) for v in value if type(v) is not int]
    )


def _under(value: Any, fields: Collection[str]) -> str:
    """The texts under keys of these names, at any depth."""
    if type(value) is dict:
        found = [
            _text(v) if key in fields else _under(v, fields)
            for key, v in value.items()
            if key in fields or type(v) is not str
        ]
    else:
        found = [_under(v, fields) for v in value] if isinstance(value, list | tuple) else []
    return BETWEEN_FIELDS.join(filter(None, found))


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from leaves(each)
    elif value is not None:
        yield value


class Search(ABC):
    """It is sent to each worker once."""

    label: str
    fingerprint: str
    """Of all that could change what it finds."""
    piece_bytes: int
    """About how much of a corpus is one piece of work."""
    lookahead: tuple[int, int] = 0, 0
    """The words, and then the bytes, by which a block of running text must overlap the next."""
    by_line: bool = False
    """Whether running text may be cut only between lines."""

    @abstractmethod
    def search(self, block: Block, finds: Finds) -> None: ...
