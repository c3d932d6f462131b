"""The `number` parser: the one number that a reply gives as its answer."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache

from howsure.core import statements
from howsure.core.numerals import Numeral, numerals, plain, spelling

_MARK = re.compile(rf"{statements.STATES}|^A:", re.MULTILINE)
_LEAD = re.compile(rf"(?:[^\w\\√π±<>≤≥-]|{statements.ASIDES}|\\boxed|\b[A-Za-z] ?=|\n- )*+")
_NO_NUMBER = re.compile(
    r"[\\√π±<>≤≥-]|[a-z] ?[-+*/^]|\W*(?i:not|no\b|none|unknown|undefined|impossible|cannot|sqrt)"
)
_PRONOUN = (" of ", " that ", " which ")
"""What follows the `one` that is no number."""
_BOX = re.compile(r"\\(?:boxed|fbox) ?(?:\{([^{}]{0,200})\}|(?=\{))")
_WORDS_ALONE = re.compile(r"(?:[^\W\d_]|[\s$%°./()'\"-]|(?<=[A-Za-z]) ?=)*+")


def final_number(reply: str, *, cut: bool = False) -> str | None:
    """The number last stated as the answer, or else the last of all; None unless that is whole.

    A `cut` reply is unfinished, so it must state its answer, and not stop in the middle of it.
    """
    text = _BOX.sub(_unboxed, plain(reply))
    found = numerals(text)
    stated, start = _stated(text, found)
    if stated is None and not cut:
        stated = _last(text, [numeral for numeral in found if numeral.start >= start])
    if stated is None or stated.value is None or not stated.whole:
        return None
    if cut and re.fullmatch(r"[.,/]?", text[stated.end :]):
        return None
    rejected = (n for n in found if n.start > stated.start and n.value == stated.value)
    if any(statements.is_rejected(text, n.start, n.end) for n in rejected):
        return None
    return spelling(stated.value)


@lru_cache(maxsize=1 << 14)
def gold_number(reference: str) -> str | None:
    """The number that a right answer is, or that a worked one states. None if it is no number."""
    text = plain(reference)
    several = sum(not numeral.in_words for numeral in numerals(text)) > 1
    is_more = several or re.search(r"\d!|[\\√π^{\[]", text)
    return None if is_more and not _MARK.search(text) else final_number(reference)


def _unboxed(box: re.Match[str]) -> str:
    """A box holds a number and its unit, or a sum and its result. Anything else is a formula."""
    if box[1] is not None and not box[1].strip():  # as in "put your answer in \boxed{}"
        return ""
    content = re.sub(r"^- ", "-", (box[1] or "").rpartition("=")[2].strip())
    found = [numeral for numeral in numerals(content) if not numeral.in_words] or numerals(content)
    if len(found) == 1 and _WORDS_ALONE.fullmatch(
        content[: found[0].start] + content[found[0].end :]
    ):
        return rf"\boxed {content}"
    return r"\boxed \formula"


def _stated(text: str, found: Sequence[Numeral]) -> tuple[Numeral | None, int]:
    """The number after the last mark that counts. Or None, and from where an unmarked one may."""
    starts, retracted = [numeral.start for numeral in found], statements.last_retraction(text)
    answer, start, conditional = None, 0, True
    for mark in _MARK.finditer(text):
        lead = _LEAD.match(text, mark.end(), mark.end() + 40)
        assert lead is not None
        at = bisect_left(starts, mark.end())
        numeral = found[at] if at < len(found) and starts[at] <= lead.end() else None
        if numeral and numeral.in_words and text.startswith(_PRONOUN, numeral.end):
            numeral = None
        span = (numeral.start, numeral.end) if numeral else (lead.end(), lead.end())
        if statements.is_rejected(text, *span) or statements.is_unreal(text, *span):
            continue
        depends = statements.is_conditional(text, *span) and mark[0] != r"\boxed"
        if depends and not conditional:
            continue
        if numeral:
            answer, conditional = _result(text, found, at), depends
        elif _NO_NUMBER.match(text, lead.end(), lead.end() + 20) and not (
            answer and text.startswith("not", lead.end())
        ):
            answer, start = None, len(text) if mark[0] == r"\boxed" else lead.end()
    if answer and answer.start < retracted:
        return None, retracted
    return answer, start


def _result(text: str, found: Sequence[Numeral], at: int) -> Numeral:
    """Of `5 + 3 = 8 apples`, the answer is 8."""
    answer = found[at]
    for one, other in zip(found[at : at + 50], found[at + 1 : at + 51], strict=False):
        gap = text[one.end : min(other.start, one.end + 40)]
        equals = re.fullmatch(r"[ )%]*= ?" if one.whole else r"[^.\n=]*[=≈] ?", gap)
        if equals and other.whole:
            answer = other
        elif not equals and (one.whole or other.whole):
            break
    return answer


def _last(text: str, found: Sequence[Numeral]) -> Numeral | None:
    """A number in words counts only where there is no other, as in `there are three`."""
    in_digits = [numeral for numeral in found if not numeral.in_words]
    if not in_digits:
        alone = len(found) == 1 and (found[0].value != 1 or len(text.split()) == 1)
        in_digits = [*found] if alone else []
    for numeral in reversed(in_digits):
        if not statements.is_rejected(text, numeral.start, numeral.end):
            return numeral
    return None
