"""The `choice` parser: extraction of the chosen option from a model's reply.

Each mention of an option is rejected, hedged, stated, called right, or just made. The answer is the
last that is stated; or else the one that is called right, that the reply opens with, or that it
picks.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from howsure.core import answer_cues
from howsure.core.answer_cues import ASIDES, HEDGES, NEAR

_BOLD_LETTER = re.compile(r"(?<!\()\*\*([A-Z])\*\*")
_DRESS = re.compile(r"\\(?:text[a-z]{0,2}|math[a-z]{2}|[()\[\]]|(?=_))|[*`$]|(?<!\w)__|__(?!\w)")
_MARK = re.compile(answer_cues.STATES)
_LEAD = re.compile(rf"(?:[^\w-]|{ASIDES}|\\boxed|-\s)*+")
_NO_OPTION = re.compile(r"(?i:none|neither|not (?!\(?\w\b)|unknown|unclear|both|either|all\b)")
_NEXT_PART = re.compile(r"\)?\.?\s{1,4}\((?:[b-e]|ii+|[2-5])\) ")
_IS_RIGHT = re.compile(
    r"[.)\]\"']*(?: [^.\n()]{1,40}?)?,? (?:which )?(?:(?:is|seems|must be) "
    r"(?:(?:the|my|our|only|most|final|indeed|therefore|likely|clearly) )*"
    r"(?:correct|right|best|answer)\b(?! (?:in|about|that|only|but|known|described|for)\b)"
    r"|best (?:describes|fits|matches|explains))",
    re.IGNORECASE,
)
_PICKS = re.compile(
    r"\b(?:(?:it|that|this|which|choice|option|guess|closest|"
    r"(?:(?:in)?correct|true|false|likely) \w+)"
    r"(?:['’]s| is| (?:must|should|would) be)|choose|pick|select|say|think|guess|go(?:ing)? with"
    r"|corresponds? to|matches|so|hence|thus|therefore|no|answer is [^.(]{1,40}(?=\())"
    r"[:,]? ?(?:(?:option|choice) )?\(?\Z",
    re.IGNORECASE,
)
_NAMED = re.compile(r"(?:\b(?i:option|choice|letter|answer):? |\()\Z")
_CLAUSE_END = re.compile(r"[)\]}\"']*(?:[.,;:!—–<]|[ \t]*(?:\n|\Z)| [-(—–])")
_LINK = re.compile(r" (?:because|since|as|for|which|and|or|but|so|if|is|seems|given|based)\b")
_SUBJECT = re.compile(r" (?:it|the|this|that|they|there|s?he|I)\b")
_OPENER = r"[ (\[{\"']*+(?:\\boxed ?\{|(?i:option) \(?)?"
_LIST = re.compile(rf"[ )\]}}\"']*+(?:[,/&+;]|,? ?and){_OPENER}|\)\(| ")
_OFFER = re.compile(
    rf"(?P<text>[^.\n]{{0,60}}?)[ )\]}},;.(]*{HEDGES}[\s,]*+"
    rf"(?:(?:{ASIDES}|maybe|perhaps|possibly|it's|it|is|answer|could|be) ?){{0,5}}{_OPENER}"
)
_THEN_ANOTHER_QUESTION = re.compile(r"(\W?\w\W?)\n\n(?:.*\n){1,9}?\W?A[.)] .*\n\W?B[.)] ")
_EXPLAINS = re.compile(r"\n(?:\n- |.*\b(?i:other|wrong|incorrect|why|explanation|because))")


@dataclass(slots=True)
class _Mention:
    name: str
    start: int
    end: int
    closer: str
    """The `)`, `.` or `:` that makes it a label, before the option's own text."""
    rejected: bool
    hedged: bool = False


def read_choice(reply: str, words: Mapping[str, str], *, cut: bool = False) -> str | None:
    """The class whose word the reply gives. A `cut` reply must state it, or open with it."""
    classes = {word.casefold(): name for name, word in words.items()}
    bare = reply.strip().casefold()
    for whole in (bare, bare.strip(".:*()[]'\"`$")):
        if whole in classes:
            return classes[whole]
    text = _DRESS.sub("", _BOLD_LETTER.sub(r"(\1)", reply)).strip()
    letters = all(len(word) == 1 for word in words.values())
    if letters and (alone := _THEN_ANOTHER_QUESTION.match(text)):
        text = alone[1]
    mentions = _mentions(text, classes, _pattern(tuple(words.values()), letters))
    offered = [mention for mention in mentions if not mention.rejected]
    answer, start = _stated(text, offered)
    if answer is None:
        real = (m for m in offered if not answer_cues.is_unreal(text, m.start, m.end))
        answer = _unstated(text, [m for m in real if m.start >= start], letters, cut)
    if answer and answer_cues.is_doubted(text, answer.end):
        later = {m.name for m in offered if m.start > answer.start}
        answer.hedged |= bool(later) and answer.name not in later
    return None if answer is None or answer.hedged else answer.name


@lru_cache(maxsize=64)
def _pattern(words: tuple[str, ...], letters: bool) -> re.Pattern[str]:
    any_word = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    if not letters:
        whole = rf"(?<![\w-])(?<!\bno )(?:{any_word})(?![\w+#]|-\w|\.\d)"
        return re.compile(whole, re.IGNORECASE)
    # A letter in lower case counts only before a bracket, or where the reply ends with it.
    lower = rf"(?i:{any_word})(?=\)(?!\w)|[.)\]}}]{{0,3}}\Z)"
    alone = rf"(?<![A-Za-z\d_°'’.-])(?<!\w\()(?:{any_word}|{lower})(?![A-Za-z\d_'’+#]|[-.]\w)"
    return re.compile(alone)


def _mentions(text: str, classes: Mapping[str, str], pattern: re.Pattern[str]) -> list[_Mention]:
    mentions = []
    for match in pattern.finditer(text):
        if (word := match[0].casefold()) in classes and not _is_plain_word(match):
            after = text[match.end() : match.end() + 2]
            closer = after[0] if after in (") ", ". ", ": ", ").", ")") else ""
            rejected = answer_cues.is_rejected(text, *match.span())
            mentions.append(_Mention(classes[word], *match.span(), closer, rejected))
    for one, other in pairwise(mentions):
        if one.name != other.name and _are_joined(text, one, other):
            other.rejected |= one.rejected  # not A or B
            one.hedged |= not other.rejected
            other.hedged = True
    return mentions


def _is_plain_word(match: re.Match[str]) -> bool:
    """Whether it is the article, the pronoun, the Roman numeral, or the `no` of `no doubt`."""
    text, word = match.string, match[0]
    before = text[max(0, match.start() - 12) : match.start()]
    rest = text[match.end() : match.end() + NEAR].partition("\n")[0]
    if word == "I" and ("II" in rest or before.endswith("tatement ")):
        return not rest.startswith((")", ".", ":"))
    before_word = word in ("A", "I", "no", "No") and re.match(r" [a-z]| I\b", rest)
    if not before_word or _LINK.match(rest):
        return False
    if word != "A":
        return word == "I" or not _SUBJECT.match(rest)
    # Within a sentence the article has no capital; and `Answer: A basalt` is no sentence.
    has_text = before.endswith(": ") and re.fullmatch(r" \w+", rest)
    return not (has_text or re.search(r"[a-z,] \Z", before))


def _are_joined(text: str, one: _Mention, other: _Mention) -> bool:
    """Whether two mentions form a list: `A or B`, `(A) femur and (B) tibia`; not `(D) A and B`."""
    if len(gap := text[one.end : min(other.start, one.end + NEAR)]) == NEAR:
        return False
    goes_on = re.match(r"\)? (?:is|are|was|has|does)\b", text[other.end : other.end + 6])
    if goes_on and not re.search(r"\bn?or \(?\Z", gap):
        return False
    alike = text[one.start].islower() == text[other.start].islower()
    both_labels = one.closer == other.closer == ")" and alike
    if offer := _OFFER.fullmatch(gap):
        is_own_text = one.closer == ")" and not both_labels and re.search(r"\w", offer["text"])
        return not is_own_text
    return bool(_LIST.fullmatch(gap) or (both_labels and re.fullmatch(r"[^.\n]* and \(?", gap)))


def _stated(text: str, offered: Sequence[_Mention]) -> tuple[_Mention | None, int]:
    """The option after the last mark that counts. Or None, and from where an unmarked one may."""
    by_start = {mention.start: mention for mention in offered}
    answer, start, conditional = None, 0, True
    for mark in _MARK.finditer(text):
        lead = _LEAD.match(text, mark.end(), mark.end() + 40)
        assert lead is not None
        mention = by_start.get(lead.end())
        span = lead.end(), mention.end if mention else lead.end()
        in_prose = not answer_cues.is_formal(mark[0])
        depends = in_prose and answer_cues.is_conditional(text, *span)
        if (depends and not conditional) or (in_prose and answer_cues.is_unreal(text, *span)):
            continue
        if mention:
            if answer and answer.name != mention.name and _NEXT_PART.match(text, answer.end):
                return None, len(text)  # each part of the question got an answer of its own
            mention.hedged |= bool(answer and depends and answer.name != mention.name)
            answer, conditional = mention, depends
        elif _NO_OPTION.match(text, lead.end()):
            answer, start = None, lead.end()
    retracted = answer_cues.last_retraction(text)
    return answer if answer and answer.start >= retracted else None, max(start, retracted)


def _unstated(text: str, offered: Sequence[_Mention], letters: bool, cut: bool) -> _Mention | None:
    labels = [mention for mention in offered if _is_label(text, mention, letters)]
    opening = labels[0] if labels and not re.search(r"\w", text[: labels[0].start]) else None
    if opening and "\n" not in text and opening.closer == ")" and ". " not in text:
        offered = labels = [m for m in labels if m.closer == ")"]  # the rest is its own text
    following = [*(mention.start for mention in offered[1:]), len(text)]
    spans = zip(offered, following, strict=False)
    if right := [m for m, end in spans if _IS_RIGHT.match(text, m.end, min(end, m.end + 80))]:
        return _only(right)
    if opening:
        others = [m for m in labels if m.name != opening.name and m.closer == opening.closer]
        if not others or _EXPLAINS.search(text, opening.end, min(others[0].start, 10 * NEAR)):
            return opening
        offered = [m for m in offered if m.start > others[-1].start]  # the options, listed again
    if cut:
        return None
    return _picked(text, offered) if letters else _only(offered)


def _is_label(text: str, mention: _Mention, letters: bool) -> bool:
    """Whether it starts a line as `C) basalt` or `Yes, it is` does, or labels a list's entry."""
    before = text[max(0, mention.start - 8) : mention.start]
    after = text[mention.end : mention.end + 12]
    starts_line = not re.search(r"\w", before.rpartition("\n")[2])
    if not letters:
        return starts_line and bool(_CLAUSE_END.match(after) or _SUBJECT.match(after))
    opens_part = text[mention.start].islower() and ". " in text[mention.end : mention.end + NEAR]
    is_subject = before.endswith("(") and re.match(r"\) (?:is|are|was|has)\b", after)
    if opens_part or is_subject or re.match(r"(?::| -) (?i:wrong|incorrect)", after):
        return False
    if starts_line:
        return bool(_CLAUSE_END.match(after) or re.match(r"[)\]]| [A-Z][a-z]| \d+ \w", after))
    return bool(re.match(r"[.)] \w", after))


def _picked(text: str, offered: Sequence[_Mention]) -> _Mention | None:
    """The only option of the last sentence that names any, if that picks it: `it is (C)`."""
    if not offered:
        return None
    last = offered[-1]
    start = last.start - len(sentence := answer_cues.sentence_before(text, last.start))
    if not _only([m for m in offered if m.start >= start]):
        return None
    if answer_cues.is_conditional(text, last.start, last.end):
        return None
    rest = len(text) - last.end - len(answer_cues.sentence_after(text, last.end))
    ends = _CLAUSE_END.match(text, last.end) or _LINK.match(text, last.end)
    labelled = _is_label(text, last, letters=True) and text[last.end : last.end + 3].strip(".) ")
    alone = _only(offered) and re.search(r"(?:\bis:? |^)\(?\Z", sentence)
    if _PICKS.search(sentence) or (labelled and alone):
        picks = ends or labelled or sentence.endswith("(")
        return last if picks and (rest <= 0 or _only(offered)) and rest < 10 * NEAR else None
    return last if rest <= 0 and ends and _NAMED.search(sentence) else None


def _only(mentions: Sequence[_Mention]) -> _Mention | None:
    return mentions[-1] if len({mention.name for mention in mentions}) == 1 else None
