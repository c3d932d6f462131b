"""The `number` parser: extraction of the final numeric answer from a model's reply."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from howsure.core import answer_cues
from howsure.core.numerals import Numeral, numerals, plain, spelling

_MARK = re.compile(rf"{answer_cues.STATES}|^A:", re.MULTILINE)
_LEAD = re.compile(rf"(?:\n[->] |[^\w\\√π±<>≤≥-]|{answer_cues.ASIDES}|\\boxed|\b[A-Za-z] ?=)*+")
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
_GSM8K_END = re.compile(r"\n#### ([1-9][0-9]{0,11})\Z")
_WORDS_ALONE = re.compile(r"(?:[^\W\d_]|[\s$€£¥₹%°≈.,:/()'\"-])*+")


def final_number(reply: str, *, cut: bool = False) -> str | None:
    """The number last stated as the answer, or else the last of all; None unless that is whole.

    A `cut` reply is unfinished, so it must state its answer, and not stop in the middle of it.
    """
    text = _BOX.sub(_unboxed, plain(reply))
    numbers = numerals(text)
    answer, start = _stated(text, numbers)
    if answer is None and not cut:
        answer = _last(text, [numeral for numeral in numbers if numeral.start >= start])
    elif answer and _is_doubted(text, answer, numbers):
        return None
    if answer is None or answer.value is None or not answer.whole:
        return None
    return None if cut and text[answer.end :] in ("", ".", ",", "/") else spelling(answer.value)


def states_answer(reply: str) -> bool:
    return bool(_MARK.search(reply))


@lru_cache(maxsize=1 << 14)
def gold_number(reference: str) -> str | None:
    """The number that a right answer is, or that a worked one states. None if it is no number."""
    if marked := _GSM8K_END.search(reference):  # reading 7,473 examples' working takes seconds
        return marked[1]
    text = plain(reference)
    several = sum(not numeral.in_words for numeral in numerals(text)) > 1
    is_more = several or re.search(r"\d!|[\\√π^{\[]", text)
    return None if is_more and not states_answer(text) else final_number(reference)


def _unboxed(box: re.Match[str]) -> str:
    """A box's content, if it is a number and unit or a sum and its result; otherwise a formula."""
    if box[1] is not None and not box[1].strip():  # as in "put your answer in \boxed{}"
        return ""
    content = re.sub(r"^- ", "-", (box[1] or "").rpartition("=")[2].strip())
    numbers = [n for n in numerals(content) if not n.in_words] or numerals(content)
    if len(numbers) == 1 and not _EQUATION.search(box[1]):
        rest = content[: numbers[0].start] + content[numbers[0].end :]
        if _WORDS_ALONE.fullmatch(rest):
            return rf"\boxed {content}"
    return r"\boxed \formula"


def _stated(text: str, numbers: Sequence[Numeral]) -> tuple[Numeral | None, int]:
    """The number after the last mark that counts. Or None, and from where an unmarked one may."""
    starts = [numeral.start for numeral in numbers]
    answer, start, conditional = None, 0, True
    for mark in _MARK.finditer(text):
        lead = _LEAD.match(text, mark.end(), mark.end() + 40)
        assert lead is not None
        first = bisect_left(starts, mark.end())
        after = numbers[first : first + 50]
        follows = bool(after) and after[0].start <= lead.end() and _is_given(text, mark, after[0])
        span = (after[0].start, after[0].end) if follows else (lead.end(), lead.end())
        formal = answer_cues.is_formal(mark[0])
        if answer_cues.is_rejected(text, *span):
            continue
        depends, would = answer_cues.is_conditional(text, *span), mark[0].endswith("would be")
        if not formal and answer_cues.is_unreal(text, *span) and (would or not depends):
            start = span[1] if would else start
            continue
        depends = depends and not formal
        if depends and not conditional:
            continue
        if follows:
            answer, conditional = _result(text, after), depends
        elif _NO_NUMBER.match(text, lead.end(), lead.end() + 20):
            if not (answer and text.startswith("not", lead.end())):
                answer, start = None, len(text) if mark[0] == r"\boxed" else lead.end()
        elif "final answer" in text[max(0, mark.start() - 6) : mark.end()].lower():
            end = lead.end() + len(answer_cues.sentence_after(text, lead.end()))
            if in_sentence := [n for n in after if n.start < end and not n.in_words]:
                answer = _of_sentence(text, in_sentence)
                start = end if answer is None else start
    retracted = answer_cues.last_retraction(text)
    return answer if answer and answer.start >= retracted else None, max(start, retracted)


def _is_given(text: str, mark: re.Match[str], numeral: Numeral) -> bool:
    """Whether a mark gives this number, and is no start of working: `Answer: 16 eggs, so ...`."""
    if numeral.in_words:
        return not text.startswith(_PRONOUN, numeral.end)
    opens = mark.start() == 0 and mark[0].endswith(":") and _WORKING.match(text, numeral.end)
    return not (opens or _LIST_NUMBER.match(text, numeral.start))


def _result(text: str, numbers: Sequence[Numeral]) -> Numeral:
    """The result of a calculation: 8 in `5 + 3 = 8 apples`."""
    answer = numbers[0]
    for one, other in pairwise(numbers):
        gap = text[one.end : min(other.start, one.end + 40)]
        equals = re.fullmatch(r"[ )%]*= ?" if one.whole else r"[^.\n=]*[=≈] ?", gap)
        if equals and other.whole:
            answer = other
        elif not equals and (one.whole or other.whole):
            break
    return answer


def _of_sentence(text: str, numbers: Sequence[Numeral]) -> Numeral | None:
    """A sentence's one main number: 18 in `after 3 days she has 18`. None if two may be it."""
    if not numbers[0].whole:
        return _result(text, numbers)
    main = [n for n in numbers if not _CIRCUMSTANCE.search(text, max(0, n.start - 8), n.start)]
    return numbers[-1] if all(numeral.value == numbers[-1].value for numeral in main) else None


def _is_doubted(text: str, answer: Numeral, numbers: Sequence[Numeral]) -> bool:
    """Whether the reply goes on to doubt a stated answer, and never comes to it again."""
    if not answer_cues.is_doubted(text, answer.end):
        return False
    later = [n for n in numbers if n.start > answer.start and not n.in_words]
    same = [n for n in later if n.value == answer.value]
    return bool(later) and all(answer_cues.is_rejected(text, n.start, n.end) for n in same)


def _last(text: str, numbers: Sequence[Numeral]) -> Numeral | None:
    """The last number not rejected. One in words counts only if it is alone: `there are three`."""
    in_digits = [numeral for numeral in numbers if not numeral.in_words]
    if not in_digits:
        alone = len(numbers) == 1 and (numbers[0].value != 1 or len(text.split()) == 1)
        in_digits = [*numbers] if alone else []
    rejected = set()
    for numeral in reversed(in_digits):
        if answer_cues.is_rejected(text, numeral.start, numeral.end):
            rejected.add(numeral.value)
            continue
        before = answer_cues.sentence_before(text, numeral.start)
        supposed = re.match(r"\W*(?:If|Had)\b.*\b(?:would|could) have \w+ \Z", before)
        asked = text.startswith("?", numeral.end)
        return None if supposed or asked or numeral.value in rejected else numeral
    return None
