"""Entities from tags such as `B-PER`, in the schemes IOB, IOB2 and IOBES, or from spans."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from howsure.core.arrays import Bools, Ints

OUTSIDE, LENIENT = "O", "conlleval"
TAG = re.compile(r"O|([BIESLUM])(?:-(\S(?:.*\S)?))?")
TAG_FORM = "O, or B, I, E or S and then a hyphen and the type, as in B-PER"
_O, _B, _I, _E, _S = range(5)
_PREFIXES = {"B": _B, "I": _I, "M": _I, "E": _E, "L": _E, "S": _S, "U": _S}
"""BILOU and BMES are IOBES in other letters."""
FEWEST_FOR_SCHEME = 20
"""So many entities show whether tags with no `E-` or `S-` are in IOB1 or IOB2."""

Entities = Ints
"""A row for each: its sentence, its start, its end (exclusive) and its type's number."""


def are_tags(sentences: Iterable[Sequence[Any] | None]) -> bool:
    """Whether sentences hold tags. If not, they hold spans, or nothing."""
    return isinstance(next(filter(None, sentences), [None])[0], str)


def type_of(tag: str) -> str | None:
    """None for `O`, and empty for a bare `B`."""
    return None if tag == OUTSIDE else tag[2:]


class Numbering(dict[str, int]):
    """It numbers names in the order in which they are asked for."""

    def __missing__(self, key: str) -> int:
        return self.setdefault(key, len(self))


@dataclass(frozen=True)
class Chunks:
    """The entities that conlleval finds, where an `I-` may start one. Each array has one each."""

    entities: Entities
    first: NDArray[Any]
    last: NDArray[Any]
    """The prefixes of its first and last tags."""
    follows_its_type: Bools

    @property
    def marks_ends(self) -> bool:
        return bool((self.last >= _E).any())

    def scheme(self) -> str:
        """The one that they are written in."""
        if self.marks_ends:
            return "iobes"
        is_iob1 = ((self.first == _I) | self.follows_its_type).all()
        return "iob1" if is_iob1 and len(self.entities) >= FEWEST_FOR_SCHEME else "iob2"

    def valid_in(self, scheme: str) -> Entities:
        """Those that a strict reading keeps. In IOB1 a stray `B-` is passed over."""
        if scheme == LENIENT:
            return self.entities
        entities, valid = self.entities.copy(), self.first == _B
        if scheme == "iob1":
            entities[:, 1] += valid & ~self.follows_its_type
            valid = entities[:, 1] < entities[:, 2]
        elif scheme == "iobes":
            valid = (valid & (self.last == _E)) | (self.first == _S)
        return np.asarray(entities[valid])


def chunks_of(sentences: Sequence[Sequence[str]], names: Numbering) -> Chunks:
    lengths = np.fromiter(map(len, sentences), np.int64, len(sentences))
    tags = Numbering()
    codes = np.fromiter(
        map(tags.__getitem__, chain.from_iterable(sentences)), np.int32, lengths.sum()
    )
    prefixes = np.array([_PREFIXES.get(tag[0], _O) for tag in tags], dtype=np.int8)
    types = np.array([names[tag[2:]] for tag in tags], dtype=np.int32)
    # Most tags are O, so only the others are looked at.
    places = np.flatnonzero(prefixes[codes])
    prefix, kind = prefixes[codes[places]], types[codes[places]]
    sentence = np.searchsorted(np.cumsum(lengths), places, side="right")
    word = places - (np.cumsum(lengths) - lengths)[sentence]
    follows = np.zeros(len(places), dtype=bool)
    follows[1:] = (np.diff(places) == 1) & (word[1:] > 0) & (kind[1:] == kind[:-1])
    continues = follows & ((prefix == _I) | (prefix == _E)) & (np.roll(prefix, 1) < _E)
    starts, ends = np.flatnonzero(~continues), np.flatnonzero(~np.roll(continues, -1))
    entities = np.column_stack([sentence[starts], word[starts], word[ends] + 1, kind[starts]])
    return Chunks(entities, prefix[starts], prefix[ends], follows[starts])


def span_entities(sentences: Sequence[Sequence[Any]], names: Numbering) -> Entities:
    """From `[start, end, type]`. One that is given twice counts once."""
    spans = {
        (at, start, end, names[kind])
        for at, own in enumerate(sentences)
        for start, end, kind in own
    }
    return np.array(sorted(spans), dtype=np.int64).reshape(-1, 4)


def shared_entities(gold: Entities, predicted: Entities) -> Entities:
    both = np.vstack([gold, predicted])
    both = both[np.lexsort(both.T[::-1])]
    return np.asarray(both[1:][(both[1:] == both[:-1]).all(axis=1)])
