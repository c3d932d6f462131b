"""The compiled inner loops: a hash for each word of a text, and the n-grams that an index has."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from howsure.contamination.words import ALONE, BREAK, LETTER, MARK, Alphabet

Hashes = NDArray[np.uint64]
Array = NDArray[Any]

BETWEEN = b"\xff"
"""Between two documents. No UTF-8 has this byte, and no n-gram crosses it."""
PASSAGE_BITS = 24
"""An index's entry is an n-gram's hash, with its passage's number in these lowest bits."""

_LOW = np.uint64((1 << PASSAGE_BITS) - 1)
_BASE, _PRIME = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)
_ZERO, _ONE, _HALF, _BIT = np.uint64(0), np.uint64(1), np.uint64(32), np.uint64(63)
_IOTA = 0x3B9
_ASCII = np.array([ord(c.lower()) * c.isalnum() for c in map(chr, range(128))], dtype=np.uint64)

compiled: Callable[[Any], Any] = numba.njit(cache=True, nogil=True)


@compiled
def _mixed(value: Any) -> Any:
    value = (value ^ (value >> _HALF)) * _PRIME
    return value ^ (value >> _HALF)


@compiled
def _read(data: Array, kinds: Array, starts: Array, parts: Array, sums: Array, ends: Array) -> int:
    """Fill in each word's hash and the byte that ends it, from place 1. Returns the next place.

    A word in hand has an odd hash, and 0 stands for none.
    """
    size, at, found, word, alone = len(data), 0, np.uint64(1), _ZERO, False
    while at < size:
        byte = data[np.uint64(at)]
        if byte < 128 and not alone:
            # Without a branch, which each word's end would send the wrong way.
            letter = _ASCII[byte]
            sums[found], ends[found] = word, at
            inside = np.uint64(letter != _ZERO)
            found += word & (inside ^ _ONE)
            word = ((word * _PRIME + (letter << _ONE)) | _ONE) & (_ZERO - inside)
            at += 1
            continue
        length, code = 1, np.int64(byte)
        if 128 <= byte < 255:
            length = 2 + (byte >= 0xE0) + (byte >= 0xF0)
            code &= 0x7F >> length
            for step in range(1, length):
                code = code << 6 | data[at + step] & 0x3F
        first, last = starts[code], starts[code + 1]
        for place in range(first, max(last, first + 1)):
            part = np.int64(parts[place]) if last > first else code
            kind = BREAK if byte == 255 else kinds[part]
            if kind == MARK:
                continue
            if word and (alone or kind != LETTER):
                sums[found], ends[found] = word, at + length * (place > first)
                found, word = found + _ONE, _ZERO
            alone = kind == ALONE
            if kind != BREAK and part != _IOTA:  # which may have been a mark
                word = word * _PRIME + (np.uint64(part) << _ONE)
            word |= np.uint64(kind != BREAK)
        if byte == 255:
            sums[found], ends[found] = _ZERO, at + 1
            found += _ONE
        at += length
    sums[found], ends[found] = word, size
    return int(found + (word & _ONE))


@compiled
def _accumulate(sums: Array) -> None:
    for at in range(1, len(sums)):
        sums[at] = sums[at - 1] * _BASE + _mixed(sums[at] + _BASE)


def read_words(data: bytes, alphabet: Alphabet) -> tuple[Hashes, Array]:
    """Running hashes of the words, and the byte after each; both start with 0.

    `BETWEEN` counts as a word. One character can stand for as many as two words a byte.
    """
    room = 2 * len(data) + 2
    sums, ends = np.empty(room, dtype=np.uint64), np.empty(room, dtype=np.int64)
    sums[0] = ends[0] = 0
    size = _read(np.frombuffer(data, dtype=np.uint8), *alphabet, sums, ends)
    _accumulate(sums[:size])
    return sums[:size], ends[:size]


def _power(length: int) -> int:
    return pow(int(_BASE), length, 1 << 64)


def grams(sums: Hashes, starts: Array, length: int) -> Hashes:
    """The hashes of so many words from each start."""
    hashes: Hashes = (sums[starts + length] - sums[starts] * np.uint64(_power(length))) * _PRIME
    return hashes


@compiled
def _bits(key: Any) -> Any:
    return (
        _ONE << (key >> np.uint64(14) & _BIT)
        | _ONE << (key >> np.uint64(20) & _BIT)
        | _ONE << (key >> np.uint64(26) & _BIT)
    )


@compiled
def _fill(sieve: Array, shift: Any, keys: Array) -> None:
    for key in keys:
        sieve[key >> shift] |= _bits(key)


@compiled
def _look(
    sums: Array, sieve: Array, shift: Any, entries: Array, lengths: Array, powers: Array
) -> Array:
    spans, latest = [(0, 0, 0)], {-1: 0}  # first entries, from which Numba takes the types
    later = sums[lengths[0] :]
    for at in range(len(later)):
        key = (later[at] - sums[at] * powers[0]) * _PRIME
        if _bits(key) & ~sieve[key >> shift]:
            continue
        for which in range(len(lengths)):
            end = at + lengths[which]
            if end >= len(sums):
                break
            key = (sums[end] - sums[at] * powers[which]) * _PRIME
            if _bits(key) & ~sieve[key >> shift]:
                continue
            place = np.searchsorted(entries, key & ~_LOW)
            while place < len(entries) and entries[place] | _LOW == key | _LOW:
                passage: Any = np.int64(entries[place] & _LOW)
                if passage in latest and at < spans[latest[passage]][2]:
                    spans[latest[passage]] = passage, spans[latest[passage]][1], end
                else:
                    latest[passage] = len(spans)
                    spans.append((passage, at, end))
                place += 1
    return np.array(spans)[1:]


class Index:
    """Hashes of n-grams, behind a Bloom filter that stays in the processor's cache."""

    def __init__(self, sums: Hashes, starts: Array, lengths: Array, passages: Array) -> None:
        """An n-gram is so many words from a start among `sums`, and belongs to a passage."""
        self._lengths = np.flatnonzero(np.bincount(lengths))
        self._powers = np.array([_power(n) for n in self._lengths.tolist()], dtype=np.uint64)
        keys = np.empty(len(starts), dtype=np.uint64)
        for length in self._lengths.tolist():
            keys[lengths == length] = grams(sums, starts[lengths == length], length)
        entries = np.sort(keys & ~_LOW | passages.astype(np.uint64))
        self._entries = entries[np.append(True, entries[1:] != entries[:-1])]
        cells = max(10, (len(keys) // 3).bit_length())
        self._sieve, self._shift = np.zeros(1 << cells, dtype=np.uint64), np.uint64(64 - cells)
        # Every n-gram is also listed by its start, so that a word costs one look.
        for own in (keys, grams(sums, starts, int(self._lengths[0]))):
            _fill(self._sieve, self._shift, own)

    def spans(self, sums: Hashes) -> Array:
        """Rows of a passage, and the first and after-last word of a stretch that may match it."""
        found: Array = _look(
            sums, self._sieve, self._shift, self._entries, self._lengths, self._powers
        )
        return found
