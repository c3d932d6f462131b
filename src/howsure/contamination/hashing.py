"""The compiled inner loops: a hash for each word of a text, and the n-grams that an index has."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from howsure.contamination.words import ALONE, BREAK, LETTER, MARK, Alphabet

Hashes = NDArray[np.uint64]
Array = NDArray[Any]

BETWEEN = "\uffff"
"""Between two documents. It is no character, and counts as a word, so no n-gram crosses it."""
PASSAGE_BITS = 24
"""An index's entry is an n-gram's hash, with its passage's number in these lowest bits."""

_LOW = np.uint64((1 << PASSAGE_BITS) - 1)
_BASE, _PRIME = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)
_ZERO, _ONE, _HALF, _BIT = np.uint64(0), np.uint64(1), np.uint64(32), np.uint64(63)
_IOTA, _BETWEEN = 0x3B9, ord(BETWEEN)
_MOST_WORDS_A_CHARACTER, _LONGEST_STRIDE = 5, 5

compiled: Callable[[Any], Any] = numba.njit(cache=True, nogil=True)


@compiled
def _letter(code: Any) -> Any:
    """An odd number that looks random."""
    value = np.uint64(code) * _BASE
    value = (value ^ (value >> _HALF)) * _PRIME
    return value ^ (value >> _HALF) | _ONE


@compiled
def _read(text: Array, kinds: Array, starts: Array, parts: Array, sums: Array, ends: Array) -> int:
    """Fill in the running hash and each word's end, from place 1. Returns the next place.

    A word in hand has an odd hash, and 0 stands for none.
    """
    letters, keep = np.zeros(128, dtype=np.uint64), np.zeros(128, dtype=np.uint64)
    for plain in range(128):
        if kinds[plain] == LETTER:
            letters[plain], keep[plain] = _letter(plain | 32), ~_ZERO
    size, at, found, word, alone = np.uint64(len(text)), _ZERO, _ONE, _ZERO, False
    while at < size:
        # Without a branch, which each word's end would send the wrong way.
        while not alone and at < size and text[at] < 128:
            code = text[at]
            sums[found], ends[found] = word, at
            found += word & _ONE & ~keep[code]
            word = (word + word + letters[code]) & keep[code]
            at += _ONE
        if at == size:
            break
        code = text[at]
        first, last = starts[code], starts[code + 1]
        for place in range(first, max(last, first + 1)):
            part = np.int64(parts[place]) if last > first else np.int64(code)
            kind = kinds[part]
            if kind == MARK:
                continue
            if word and (alone or kind != LETTER):
                sums[found], ends[found] = word, at + np.uint64(place > first)
                found, word = found + _ONE, _ZERO
            alone = kind == ALONE
            if kind != BREAK and part != _IOTA:  # which may have been a mark
                word = word + word + _letter(part)
            word |= np.uint64(kind != BREAK)
        at += _ONE
        if code == _BETWEEN:
            sums[found], ends[found] = _letter(code), at
            found += _ONE
    sums[found], ends[found] = word, size
    running, own = _ZERO, sums[1 : found + (word & _ONE)]
    for each in range(len(own)):
        running = running * _BASE + (own[each] ^ (own[each] >> _HALF))
        own[each] = running
    return len(own) + 1


def read_words(text: str, alphabet: Alphabet) -> tuple[Hashes, Array]:
    """Running hashes of the words, and the place after each; both start with 0."""
    room = _MOST_WORDS_A_CHARACTER * len(text) + 2  # only what is used is ever touched
    sums, ends = np.empty(room, dtype=np.uint64), np.empty(room, dtype=np.uint32)
    sums[0] = ends[0] = 0
    codes = np.array([text], dtype=f"U{len(text) or 1}").view(np.uint32)[: len(text)]
    size = _read(codes, *alphabet, sums, ends)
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
def _sift(sums: Array, sieve: Array, shift: Any, length: int, power: Any, stride: int) -> Array:
    """The places, of every so many, from which so many words may be in the sieve."""
    places, found = np.empty(len(sums) // stride + 1, dtype=np.int64), 0
    for at in range(0, len(sums) - length, stride):
        key = (sums[at + length] - sums[at] * power) * _PRIME
        places[found] = at
        found += _bits(key) & ~sieve[key >> shift] == _ZERO
    return places[:found]


@compiled
def _look(
    sums: Array,
    starts: Array,
    sieve: Array,
    shift: Any,
    entries: Array,
    lengths: Array,
    powers: Array,
) -> Array:
    spans, latest = [(0, 0, 0)], {-1: 0}  # first entries, from which Numba takes the types
    for at in starts:
        for which in range(len(lengths)):
            end = at + lengths[which]
            if at < 0 or end >= len(sums):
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


def _sieve(keys: Hashes) -> tuple[Hashes, np.uint64]:
    """A Bloom filter with a key's three bits in one cell, and the shift that gives that cell."""
    size = max(10, (len(keys) // 6).bit_length())
    cells, shift = np.zeros(1 << size, dtype=np.uint64), np.uint64(64 - size)
    _fill(cells, shift, keys)
    return cells, shift


class Index:
    """The hashes of some n-grams.

    Any 13 words hold 9 that start at every fifth place. So only those places are looked up at
    first, among the shorter runs of words, as each look is a wait for memory.
    """

    def __init__(self, sums: Hashes, starts: Array, lengths: Array, passages: Array) -> None:
        """An n-gram is so many words from a start among `sums`, and belongs to a passage."""
        self._lengths = np.flatnonzero(np.bincount(lengths))
        self._powers = np.array([_power(n) for n in self._lengths.tolist()], dtype=np.uint64)
        keys = np.empty(len(starts), dtype=np.uint64)
        for length in self._lengths.tolist():
            keys[lengths == length] = grams(sums, starts[lengths == length], length)
        entries = np.sort(keys & ~_LOW | passages.astype(np.uint64))
        self._entries = entries[np.append(True, entries[1:] != entries[:-1])]
        self._stride = min(_LONGEST_STRIDE, (int(self._lengths[0]) + 1) // 2)
        self._short = int(self._lengths[0]) - self._stride + 1
        wanted = np.zeros(len(sums), dtype=bool)
        for step in range(self._stride):
            wanted[starts + step] = True
        self._coarse = _sieve(grams(sums, np.flatnonzero(wanted), self._short))
        self._fine = _sieve(keys)

    def spans(self, sums: Hashes) -> Array:
        """Rows of a passage, and the first and after-last word of a stretch that may match it."""
        power = np.uint64(_power(self._short))
        places = _sift(sums, *self._coarse, self._short, power, self._stride)
        starts = (places[:, None] + np.arange(1 - self._stride, 1)).ravel()
        found: Array = _look(sums, starts, *self._fine, self._entries, self._lengths, self._powers)
        return found
