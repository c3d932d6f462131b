"""Texts as arrays of token numbers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from howsure.core.arrays import Ints
from howsure.core.metric import References

Splitter = Callable[[list[str]], list[Sequence[str]]]
"""From some words to each one's tokens."""

_BLOCK_CHARACTERS = 100_000


@dataclass(frozen=True)
class Tokens:
    """Several texts' tokens, end to end."""

    ids: Ints
    lengths: Ints

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum(self.lengths) - self.lengths

    @property
    def owners(self) -> Ints:
        """The text that each token belongs to."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def take(self, texts: Ints) -> "Tokens":
        lengths = self.lengths[texts]
        return Tokens(self.ids[spans(self.starts[texts], lengths)], lengths)

    def joined(self, counts: Ints) -> "Tokens":
        """With each run of so many texts made one."""
        totals = np.concatenate([[0], np.cumsum(self.lengths)])[np.cumsum(counts)]
        return Tokens(self.ids, np.diff(totals, prepend=0))


def spans(starts: Ints, lengths: Ints) -> Ints:
    """The ranges from each start, end to end."""
    shifts: Ints = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    shifts += np.arange(len(shifts))
    return shifts


def lengths_of(parts: Sequence[Sequence[object]]) -> Ints:
    return np.fromiter(map(len, parts), dtype=np.int64, count=len(parts))


class _Numbering(dict[str, int]):
    def __missing__(self, key: str) -> int:
        self[key] = number = len(self)
        return number


class Vocabulary:
    """Splits texts at white space, and each distinct word into tokens just once."""

    def __init__(self, splitter: Splitter | None = None) -> None:
        self._splitter = splitter
        self._words, self._tokens = _Numbering(), _Numbering()
        self._pieces = Tokens(np.zeros(0, dtype=np.int64), np.zeros(0, dtype=np.int64))

    def encode(self, texts: Sequence[str]) -> Tokens:
        split = list(map(str.split, texts))
        known = len(self._words)
        words = Tokens(self._numbers(self._words, split), lengths_of(split))
        if self._splitter is None:
            return words
        if len(self._words) > known:
            backwards = reversed(self._words)
            new_words = [next(backwards) for _ in range(len(self._words) - known)]
            pieces = self._splitter(new_words[::-1])
            self._pieces = Tokens(
                np.concatenate([self._pieces.ids, self._numbers(self._tokens, pieces)]),
                np.concatenate([self._pieces.lengths, lengths_of(pieces)]),
            )
        return self._pieces.take(words.ids).joined(words.lengths)

    @staticmethod
    def _numbers(numbering: _Numbering, parts: Sequence[Sequence[str]]) -> Ints:
        return np.fromiter(map(numbering.__getitem__, chain.from_iterable(parts)), dtype=np.int64)


def characters(texts: Sequence[str]) -> Tokens:
    """Each text's code points, without its white space."""
    packed = ["".join(text.split()) for text in texts]
    points = np.frombuffer("".join(packed).encode("utf-32-le", "surrogatepass"), dtype="<u4")
    return Tokens(points.astype(np.int64), lengths_of(packed))


@dataclass(frozen=True)
class Block:
    """A run of items as columns of text: the predictions, then each reference."""

    columns: list[list[str]]
    present: Ints
    """How many references each item has. Its other cells are empty."""

    def texts(self, lowercase: bool) -> list[list[str]]:
        return [list(map(str.lower, c)) for c in self.columns] if lowercase else self.columns

    @property
    def absent(self) -> np.typing.NDArray[np.bool_]:
        """References × items: the cells that stand for no reference."""
        return np.arange(len(self.columns) - 1)[:, None] >= self.present


def blocks(predictions: Sequence[str | None], references: Sequence[References]) -> Iterator[Block]:
    """The items in runs that are small enough to stay in a cache. A missing text is empty."""
    texts = [prediction or "" for prediction in predictions]
    golds = [gold or ("",) for gold in references]
    sizes = lengths_of(texts) + np.array([sum(map(len, gold)) for gold in golds]) + 50
    edges = np.flatnonzero(np.diff(np.cumsum(sizes) // _BLOCK_CHARACTERS)) + 1
    for start, end in zip([0, *edges], [*edges, len(texts)], strict=True):
        part = golds[start:end]
        present = lengths_of(part)
        columns = [
            [gold[i] if i < len(gold) else "" for gold in part] for i in range(present.max())
        ]
        yield Block([texts[start:end], *columns], present)
