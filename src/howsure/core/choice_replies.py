"""The `choice` parser: the one option that a reply gives as its answer.

Each mention of an option is rejected, hedged, stated, called right, or just made. The answer is the
last that is stated; or else the one that is called right, that the reply opens with, or that it
ends on.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from howsure.core import statements
from howsure.core.statements import ASIDES, HEDGES, NEAR

_DRESS = re.compile(r"\\(?:text[a-z]{0,2}|math[a-z]{2}|[()\[\]])|[*`$]|(?<!\w)_+|_+(?!\w)")
_MARK = re.compile(statements.STATES)
_LEAD = re.compile(rf"(?:[^\w-]|{ASIDES}|\\boxed|-\s)*+")
_NO_OPTION = re.compile(r"(?i:none|neither|not\b|unknown|unclear|no option|both|either|all\b)")
_IS_RIGHT = re.compile(
    r"[.)\]\"']*(?: [^.\n()]{1,40}?)?,? (?:which )?(?:is|seems|must be) "
    r"(?:(?:the|my|our|only|most|final|indeed|therefore|likely|clearly) )*"
    r"(?:correct|right|best|answer)\b(?! (?:in|about|that|only|but|known|described|for)\b)",
    re.IGNORECASE,
)
_PICKS = re.compile(
    r"\b(?:(?:it|that|this|which|choice|option|guess)(?:['’]s| is| (?:must|should|would) be)"
    r"|choose|pick|select|say|think|guess|go(?:ing)? with|corresponds? to|matches|so|hence|thus"
    r"|therefore)[:,]? ?\(?\Z",
    re.IGNORECASE,
)
_NAMED = re.compile(r"\b(?i:option|choice|letter|answer):? \Z")
_NEXT_PART = re.compile(r"\)?\.?\s{1,4}\((?:[b-e]|ii+|[2-5])\) ")
_CLAUSE_END = re.compile(r"[)\]}\"']*(?:[.,;:!—–<]|[ \t]*(?:\n|\Z)| [-(—–])")
_LINK = re.compile(r" (?:because|since|as|for|which|and|or|but|so|if|is|seems)\b")
_LIST = re.compile(r"[ )\]}\"']*+(?:[,/&+;]|,? ?and)?[ (\[{\"']*+(?:\\boxed ?\{|(?i:option) \(?)?")
_OFFER = re.compile(
    rf"(?:[^.\n]{{0,60}}|[)\]]?\.\s*){HEDGES}[\s,]*+"
    rf"(?:(?:{ASIDES}|maybe|perhaps|possibly|it|is|it's|answer|could|be|\\boxed) ?){{0,5}}[(\[{{]?"
)


@dataclass(slots=True)
class _Mention:
    name: str
    start: int
    end: int
    rejected: bool
    hedged: bool = False


def read_choice(reply: str, words: Mapping[str, str], *, cut: bool = False) -> str | None:
    """The class whose word the reply gives. A `cut` reply must state it, or open with it."""
    classes = {word.casefold(): name for name, word in words.items()}
    bare = reply.strip().casefold()
    for whole in (bare, bare.strip(".:*()[]'\"`$")):
        if whole in classes:
            return classes[whole]
    text = _DRESS.sub("", reply).strip()
    letters = all(len(word) == 1 for word in words.values())
    mentions = _mentions(text, classes, _pattern(tuple(words.values()), letters))
    offered = [
        mention
        for mention in mentions
        if not (mention.rejected or statements.is_unreal(text, mention.start, mention.end))
    ]
    answer, start = _stated(text, offered)
    if answer is None:
        answer = _unstated(text, [m for m in offered if m.start >= start], letters, cut)
    if answer is None or answer.hedged:
        return None
    later = (m for m in mentions if m.start > answer.start and m.name == answer.name)
    return None if any(mention.rejected for mention in later) else answer.name


@lru_cache(maxsize=64)
def _pattern(words: tuple[str, ...], letters: bool) -> re.Pattern[str]:
    any_word = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    if not letters:
        return re.compile(rf"(?<![\w-])(?:{any_word})(?![\w+#]|-\w|\.\d)", re.IGNORECASE)
    # A letter in lower case counts only in brackets, or where the reply ends with it.
    lower = rf"(?<=\()(?i:{any_word})(?=\))|(?i:{any_word})(?=[.)\]}}]{{0,3}}\Z)"
    return re.compile(rf"(?<![\w°'’.-])(?<!\w\()(?:{any_word}|{lower})(?![\w'’+#]|[-.]\w)")


def _mentions(text: str, classes: Mapping[str, str], pattern: re.Pattern[str]) -> list[_Mention]:
    mentions = [
        _Mention(classes[word], *found.span(), statements.is_rejected(text, *found.span()))
        for found in pattern.finditer(text)
        if (word := found[0].casefold()) in classes and not _is_plain_word(found)
    ]
    for one, other in pairwise(mentions):
        gap = text[one.end : min(other.start, one.end + NEAR)]
        goes_on = re.match(r"\)? (?:is|are|was|has|does)\b", text[other.end : other.end + 6])
        if _OFFER.fullmatch(gap) or (_LIST.fullmatch(gap) and not goes_on):
            other.rejected |= one.rejected  # not A or B
            one.hedged |= one.name != other.name and not other.rejected
            other.hedged |= one.name != other.name
    return mentions


def _is_plain_word(found: re.Match[str]) -> bool:
    """Whether it is the article, the pronoun, or the `no` of `no doubt`."""
    text, word = found.string, found[0]
    rest = text[found.end() : found.end() + NEAR].partition("\n")[0]
    if word not in ("A", "I", "no", "No") or not re.match(r" \w", rest) or _LINK.match(rest):
        return False
    before = text[max(0, found.start() - 12) : found.start()]
    if word == "A" and re.search(r"[a-z,] \Z", before):  # there, the article has no capital
        return False
    # `Answer: A basalt` gives the letter and the option's text, and is no sentence.
    return not (word == "A" and before.endswith(": ") and re.fullmatch(r" \w+", rest))


def _stated(text: str, offered: Sequence[_Mention]) -> tuple[_Mention | None, int]:
    """The option after the last mark that counts. Or None, and from where an unmarked one may."""
    by_start = {mention.start: mention for mention in offered}
    answer, start, conditional = None, 0, True
    for mark in _MARK.finditer(text):
        lead = _LEAD.match(text, mark.end(), mark.end() + 40)
        assert lead is not None
        depends = statements.is_conditional(text, lead.end(), lead.end())
        if depends and not conditional:
            continue
        if mention := by_start.get(lead.end()):
            if answer and answer.name != mention.name and _NEXT_PART.match(text, answer.end):
                return None, len(text)  # each part of the question got an answer of its own
            answer, conditional = mention, depends
        elif _NO_OPTION.match(text, lead.end()) and not re.match(
            r"not \(?\w\b", text[lead.end() : lead.end() + 8]
        ):
            answer, start = None, lead.end()
    retracted = statements.last_retraction(text)
    if answer and answer.start < retracted:
        return None, retracted
    return answer, max(start, retracted)


def _unstated(text: str, offered: Sequence[_Mention], letters: bool, cut: bool) -> _Mention | None:
    following = [*(mention.start for mention in offered[1:]), len(text)]
    spans = zip(offered, following, strict=False)
    if right := [m for m, end in spans if _IS_RIGHT.match(text, m.end, min(end, m.end + 80))]:
        return _only(right)
    labels = [m for m in offered if _is_label(text, m, letters)]
    if labels and not re.search(r"\w", text[: labels[0].start]):
        # Several of them are the options, listed again.
        return _only(labels) or _picked(text, offered[offered.index(labels[-1]) + 1 :])
    if cut:
        return None
    if not letters:
        return _only(offered)
    alone = [m for m in labels if len(offered) == 1 and "\n" in text[max(0, m.start - 2) : m.start]]
    return _picked(text, offered) or _only(alone)


def _is_label(text: str, mention: _Mention, letters: bool) -> bool:
    """Whether it starts a line as `C) basalt` or `Yes, it is` does, or labels a list's entry."""
    before = text[max(0, mention.start - 8) : mention.start]
    after = text[mention.end : mention.end + 8]
    starts_line = not re.search(r"\w", before.rpartition("\n")[2])
    if not letters:
        return starts_line and bool(_CLAUSE_END.match(after))
    opens_part = text[mention.start].islower() and ". " in text[mention.end : mention.end + NEAR]
    if opens_part or re.match(r"[.)\]:,]? (?:is|are|was|has)\b", after):
        return False
    if starts_line:
        return bool(_CLAUSE_END.match(after) or re.match(r"[)\]]", after))
    return bool(re.match(r"[.)] \w", after))


def _picked(text: str, offered: Sequence[_Mention]) -> _Mention | None:
    """The option that the last sentence picks, as in `it is (C)`, if it names no other."""
    last = [
        m for m in offered[-10:] if len(statements.sentence_after(text, m.end)) >= len(text) - m.end
    ]
    if (mention := _only(last)) is None or statements.is_conditional(
        text, mention.start, mention.end
    ):
        return None
    before = text[max(0, mention.start - 30) : mention.start]
    bracketed = before.endswith("(") and text.startswith(")", mention.end)
    ends = _CLAUSE_END.match(text, mention.end) or _LINK.match(text, mention.end)
    if bracketed or _NAMED.search(before):
        return mention if _PICKS.search(_NAMED.sub("", before.rstrip("("))) or ends else None
    return mention if _PICKS.search(before) and ends else None


def _only(mentions: Sequence[_Mention]) -> _Mention | None:
    return mentions[-1] if len({mention.name for mention in mentions}) == 1 else None
