"""The `number` parser: the one number that a reply gives as its answer."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from howsure.core import statements
from howsure.core.numerals import Numeral, numerals, plain, spelling

_MARK = re.compile(rf"{statements.STATES}|^A:", re.MULTILINE)
_LEAD = re.compile(rf"(?:\n[->] |[^\w\\√π±<>≤≥-]|{statements.ASIDES}|\\boxed|\b[A-Za-z] ?=)*+")
_NO_NUMBER = re.compile(
    r"[\\√π±<>≤≥-]|[a-z] ?[-+*/^]|\W*(?i:not|no\b|none|unknown|undefined|impossible|cannot|sqrt)"
)
_PRONOUN = (" of ", " that ", " which ")
"""What follows the `one` that is no number."""
_LIST_NUMBER = re.compile(r"(?<=\n)\d{1,2}[.)] +\S")
_WORKING = re.compile(r"(?: (?!because|since|as\b)[a-z]+){3}[^=]{0,200}=")
_CIRCUMSTANCE = re.compile(r"\b(?:after|in|over|for|from|with|at|on|by|of|the|all|each) \Z", re.I)
_BOX = re.compile(r"\\(?:boxed|fbox) ?(?:\{\{?([^{}]{0,200})\}\}?|(?=\{))")
_EQUATION = re.compile(r"=.*(?:,|\bor\b|\band\b).*=|(?:\d[a-z]|[a-z]\^\d)[^=]*[-+][^=]*=")
_WORDS_ALONE = re.compile(r"(?:[^\W\d_]|[\s$€£¥₹%°≈.,:/()'\"-])*+")


def final_number(reply: str, *, cut: bool = False) -> str | None:
    """The number last stated as the answer, or else the last of all; None unless that is whole.

    A `cut` reply is unfinished, so it must state its answer, and not stop in the middle of it.
    """
    text = _BOX.sub(_unboxed, plain(reply))
    found = numerals(text)
    answer, start = _stated(text, found)
    if answer is None and not cut:
        answer = _last(text, [numeral for numeral in found if numeral.start >= start])
    elif answer and _is_doubted(text, answer, found):
        return None
    if answer is None or answer.value is None or not answer.whole:
        return None
    return None if cut and text[answer.end :] in ("", ".", ",", "/") else spelling(answer.value)


def states_answer(reply: str) -> bool:
    return bool(_MARK.search(reply))


@lru_cache(maxsize=1 << 14)
def gold_number(reference: str) -> str | None:
    """The number that a right answer is, or that a worked one states. None if it is no number."""
    text = plain(reference)
    several = sum(not numeral.in_words for numeral in numerals(text)) > 1
    is_more = several or re.search(r"\d!|[\\√π^{\[]", text)
    return None if is_more and not states_answer(text) else final_number(reference)


def _unboxed(box: re.Match[str]) -> str:
    """A box holds a number and its unit, or a sum and its result. Anything else is a formula."""
    if box[1] is not None and not box[1].strip():  # as in "put your answer in \boxed{}"
        return ""
    content = re.sub(r"^- ", "-", (box[1] or "").rpartition("=")[2].strip())
    found = [numeral for numeral in numerals(content) if not numeral.in_words] or numerals(content)
    if len(found) == 1 and not _EQUATION.search(box[1]):
        rest = content[: found[0].start] + content[found[0].end :]
        if _WORDS_ALONE.fullmatch(rest):
            return rf"\boxed {content}"
    return r"\boxed \formula"


def _stated(text: str, found: Sequence[Numeral]) -> tuple[Numeral | None, int]:
    """The number after the last mark that counts. Or None, and from where an unmarked one may."""
    starts = [numeral.start for numeral in found]
    answer, start, conditional = None, 0, True
    for mark in _MARK.finditer(text):
        lead = _LEAD.match(text, mark.end(), mark.end() + 40)
        assert lead is not None
        at = bisect_left(starts, mark.end())
        follows = at < len(found) and starts[at] <= lead.end() and _is_given(text, mark, found[at])
        span = (starts[at], found[at].end) if follows else (lead.end(), lead.end())
        formal = statements.is_formal(mark[0])
        if statements.is_rejected(text, *span):
            continue
        depends, would = statements.is_conditional(text, *span), mark[0].endswith("would be")
        if not formal and statements.is_unreal(text, *span) and (would or not depends):
            start = span[1] if would else start
            continue
        depends = depends and not formal
        if depends and not conditional:
            continue
        if follows:
            answer, conditional = _result(text, found[at : at + 50]), depends
        elif _NO_NUMBER.match(text, lead.end(), lead.end() + 20):
            if not (answer and text.startswith("not", lead.end())):
                answer, start = None, len(text) if mark[0] == r"\boxed" else lead.end()
        elif "final answer" in text[max(0, mark.start() - 6) : mark.end()].lower():
            end = lead.end() + len(statements.sentence_after(text, lead.end()))
            if own := [n for n in found[at : at + 50] if n.start < end and not n.in_words]:
                answer = _of_sentence(text, own)
                start = end if answer is None else start
    retracted = statements.last_retraction(text)
    return answer if answer and answer.start >= retracted else None, max(start, retracted)


def _is_given(text: str, mark: re.Match[str], numeral: Numeral) -> bool:
    """Not so if the mark only opens the working: `Answer: 16 eggs are laid, so 16 - 3 = ...`."""
    if numeral.in_words:
        return not text.startswith(_PRONOUN, numeral.end)
    opens = mark.start() == 0 and mark[0].endswith(":") and _WORKING.match(text, numeral.end)
    return not (opens or _LIST_NUMBER.match(text, numeral.start))


def _result(text: str, found: Sequence[Numeral]) -> Numeral:
    """Of `5 + 3 = 8 apples`, the answer is 8."""
    answer = found[0]
    for one, other in pairwise(found):
        gap = text[one.end : min(other.start, one.end + 40)]
        equals = re.fullmatch(r"[ )%]*= ?" if one.whole else r"[^.\n=]*[=≈] ?", gap)
        if equals and other.whole:
            answer = other
        elif not equals and (one.whole or other.whole):
            break
    return answer


def _of_sentence(text: str, found: Sequence[Numeral]) -> Numeral | None:
    """Of `after 3 days she has 18`, the answer is 18. Of two that may be it, neither is."""
    if not found[0].whole:
        return _result(text, found)
    main = [n for n in found if not _CIRCUMSTANCE.search(text, max(0, n.start - 8), n.start)]
    return found[-1] if all(numeral.value == found[-1].value for numeral in main) else None


def _is_doubted(text: str, answer: Numeral, found: Sequence[Numeral]) -> bool:
    """Whether the reply goes on to doubt a stated answer, and never comes to it again."""
    if not statements.is_doubted(text, answer.end):
        return False
    later = [n for n in found if n.start > answer.start and not n.in_words]
    same = [n for n in later if n.value == answer.value]
    return bool(later) and all(statements.is_rejected(text, n.start, n.end) for n in same)


def _last(text: str, found: Sequence[Numeral]) -> Numeral | None:
    """A number in words counts only where there is no other, as in `there are three`."""
    in_digits = [numeral for numeral in found if not numeral.in_words]
    if not in_digits:
        alone = len(found) == 1 and (found[0].value != 1 or len(text.split()) == 1)
        in_digits = [*found] if alone else []
    rejected = set()
    for numeral in reversed(in_digits):
        if statements.is_rejected(text, numeral.start, numeral.end):
            rejected.add(numeral.value)
            continue
        before = statements.sentence_before(text, numeral.start)
        supposed = re.match(r"\W*(?:If|Had)\b.*\b(?:would|could) have \w+ \Z", before)
        asked = text.startswith("?", numeral.end)
        return None if supposed or asked or numeral.value in rejected else numeral
    return None
