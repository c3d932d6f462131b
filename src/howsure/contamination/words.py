"""What a word is: a run of letters and digits, in NFKC and without case."""

import re
import unicodedata
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー"
_ALONE = rf"[[\p{{L}}\p{{N}}]&&[{_UNSPACED}]]"
_JOINED = rf"[[\p{{L}}\p{{N}}]--[{_UNSPACED}]]"
_WORD = regex.compile(rf"{_JOINED}[{_JOINED}\p{{M}}]*|{_ALONE}\p{{M}}*", regex.V1)
_ASCII_WORD = re.compile("[a-z0-9]+")

BREAK, LETTER, ALONE, MARK = range(4)
_CODES, _DECOMPOSABLE = 0x110000, 0x30000


def words(text: str) -> list[str]:
    """In scripts that have no spaces, each character is one. Marks stay with their letters."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    return [word.casefold() for word in _WORD.findall(unicodedata.normalize("NFKC", text))]


def places(text: str) -> tuple[str, list[tuple[int, int]]]:
    """The text in NFKC, and where each of its words stands in that."""
    text = unicodedata.normalize("NFKC", text)
    return text, [match.span() for match in _WORD.finditer(text)]


class Alphabet(NamedTuple):
    """The same rule for a scanner that sees one character at a time.

    It takes each character apart and passes over marks, so that it needs no context. Texts with
    equal words then have equal hashes, as do a few others, which `words` tells apart.
    """

    kinds: NDArray[np.uint8]
    starts: NDArray[np.int32]
    parts: NDArray[np.int32]
    """Character c stands for `parts[starts[c]:starts[c + 1]]`, or if that is empty for itself."""


@cache
def alphabet() -> Alphabet:
    every = np.arange(_CODES, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    kinds = np.full(_CODES, BREAK, dtype=np.uint8)
    for kind, pattern in ((LETTER, _JOINED), (ALONE, _ALONE), (MARK, r"\p{M}")):
        for start, end in ((0, 0x40000), (0xE0000, 0xE1000)):  # the rest is unassigned or private
            for match in regex.compile(f"{pattern}+", regex.V1).finditer(every, start, end):
                kinds[slice(*match.span())] = kind
    changed: dict[int, str] = {}
    for start in range(0, _DECOMPOSABLE, 128):
        if _apart(chunk := every[start : start + 128]) != chunk:
            changed.update((ord(c), apart) for c in chunk if (apart := _apart(c)) != c)
    sizes: NDArray[Any] = np.zeros(_CODES + 1, dtype=np.int32)
    sizes[np.array(list(changed)) + 1] = list(map(len, changed.values()))
    parts = np.frombuffer("".join(changed.values()).encode("utf-32-le"), dtype="<i4")
    return Alphabet(kinds, sizes.cumsum(dtype=np.int32), parts.copy())


def _apart(text: str) -> str:
    """Greek's subscript iota folds to a letter, but stays a mark here, as it starts no word."""
    parts = unicodedata.normalize("NFKD", text).replace("\u0345", "\u0301")
    return unicodedata.normalize("NFKD", parts.casefold())
