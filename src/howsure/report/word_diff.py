"""The words in which a text differs from another that is nearly the same."""

import regex
from rapidfuzz.distance import Indel

from howsure.report.item_parts import Mark

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"(?V1)[\w--[{_UNSPACED}]]+|\s{{2,}}|(?! )\X")
"""One space is none, or any two texts would be half alike."""
_NEAR = 0.5
_LONGEST = 50_000
"""In characters. Aligning takes time and memory in the product of two lengths."""


def differences(text: str, other: str) -> list[Mark]:
    """Marks on what `other` lacks. None if the texts share less than half of their words."""
    if text == other or max(len(text), len(other)) > _LONGEST:
        return []
    words = list(_WORD.finditer(text))
    ours, theirs = [word[0] for word in words], _WORD.findall(other)
    if not Indel.normalized_similarity(ours, theirs, score_cutoff=_NEAR):
        return []
    return [
        Mark(words[edit.src_start].start(), words[edit.src_end - 1].end(), "changed")
        for edit in Indel.opcodes(ours, theirs)
        if edit.tag == "delete"
    ]
