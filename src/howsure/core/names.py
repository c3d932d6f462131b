"""Normalisation and natural ordering of the names that people type."""

import re
import unicodedata
from functools import lru_cache

_GAPS = re.compile(r"[\s_\-\u200b\ufeff]+")
_WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[^\W\dA-Z_]+\d*|\d+")
_DIGITS = re.compile(r"([0-9]{1,30})")


@lru_cache(maxsize=8192)
def fold(name: str) -> str:
    """A header or label without what people vary: letter case, spaces, `_` and `-`."""
    text = unicodedata.normalize("NFKC", name).casefold().strip()
    # A leading minus is a sign: the labels -1 and 1 are not the same.
    return text[:1].strip("\ufeff\u200b") + _GAPS.sub("_", text[1:]).rstrip("_")


@lru_cache(maxsize=8192)
def words(name: str) -> tuple[str, ...]:
    """In lower case: `eval/loss_mean` and `evalLossMean` are both eval, loss and mean."""
    return tuple(word.casefold() for word in _WORD.findall(unicodedata.normalize("NFKC", name)))


def natural(name: str) -> list[tuple[int, str]]:
    """A sort key that puts `seed2` before `seed10`."""
    parts = _DIGITS.split(name)
    return [(int(part), "") if place % 2 else (-1, part) for place, part in enumerate(parts)]
