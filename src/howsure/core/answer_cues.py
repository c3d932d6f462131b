"""Cues around an answer in a reply, which state, reject, suppose or retract it.

Numbers, choices and judges' verdicts share these. Each looks only a short way from the answer, so
that reading a reply takes time in step with its length.
"""

import re

NEAR = 200
"""How many characters on either side of an answer can bear on it."""

STATES = (
    r"(?<![^\W_])(?i:answer|(?:correct|best|right) (?:option|choice|letter|one|response))"
    r"(?i:(?: to (?:the|this|your) \w+)?(?:,? (?:therefore|thus|then),?)?[*_]{0,2}"
    r"(?: (?:is|(?:must|should|would|will) be)\b|[\"']? ?[:：=]| [-–—] ))"
    r"|(?i:final|correct) (?i:answer)[*_]{0,2}(?=\n)|答案(?:[:：]|是)|<answer>|\\boxed"
    r"|(?<!#)#{4}(?!#)(?! \**\d+(?:[.)]|\ufe0f\u20e3) +\**[^\W\d])"  # "#### 2. Money" is a heading
)
"""A pattern for the marks that say that the answer comes next."""

ASIDES = (
    r"(?i:(?:therefore|thus|then|indeed|clearly|definitely|actually|simply|just|still|again|most"
    r"|likely|probably|exactly|about|approximately|roughly|around|equal to|option|choice|letter"
    r"|statement|the(?= (?:option|choice|letter)))\b)"
)
"""A pattern for the words that may stand between such a mark and the answer."""

HEDGES = (
    r"(?i:\b(?:or|and/or|maybe|perhaps|possibly|alternatively|otherwise"
    r"|(?:could|might|may|can) (?:also |equally |as well |even )?be)\b)"
)
"""A pattern for the words that offer another answer."""

_SENTENCE_END = re.compile(r"[.!?。](?=[\s*\"')]|$)|\n")
_MARKUP = r"[ \t*_`\"'“”()\[\]{}$]*"
_REJECTS = re.compile(
    r"(?:(?:\b(?:not|never|neither|nor|cannot|except|unlike(?:ly)?|hardly|far from|none of"
    r"|(?:rather|better|other) than"
    r"|instead of|rul(?:es?|ed|ing) out|eliminat\w+|exclud\w+|reject\w*)|n['’]t)"
    r"(?: (?:be|say|call|classify|consider|describe|pick|choose|select|give|equal|think|believe"
    r"|tell|know|sure|that|whether|if|it['’]s|it|this|is|as|to|quite|very|at all|(?!only)\w+ly"
    r"|an?|the|options?|choices?|answer|assistant|response)){0,6}"
    r"|\b(?:wrong|incorrect|mistaken|common|tempting|naive|intuitive|previous|earlier|initial) "
    rf"(?:answer|option|choice|guess)(?: is| was| would be|:)?(?: option)?){_MARKUP}\Z",
    re.IGNORECASE,
)
_IS_WRONG = re.compile(
    rf"{_MARKUP}(?:,? ?(?:which|but (?:that|this)) )?"
    r"(?:(?:is|are|was|would be|seems) (?:also |clearly )?(?:wrong|incorrect|ruled out"
    r"|a (?:distractor|mistake|trap)|not (?:the )?(?:correct|right|answer|best))\b"
    r"|isn['’]t (?:the )?(?:correct|right|answer)|can be (?:ruled out|eliminated)|\? *No\b)",
    re.IGNORECASE,
)
_TURN = re.compile(
    r"; |, (?:but|yet|however|so|therefore|thus)\b|\bif (?:I (?:had|have) to|I must|forced)\b",
    re.IGNORECASE,
)
"""What ends a supposition within a sentence, or only seems to begin one."""
_CLAUSE = r"(?:^|[,:(—]|\b(?:but|and|or|so|only|even|though|however)\b)\W{0,4}"
_CONDITION = re.compile(rf"{_CLAUSE}(?:if|unless)\b", re.IGNORECASE)
_UNREAL = re.compile(
    rf"{_CLAUSE}(?:if\b.{{0,80}}\b(?:had|were)\b|suppose"
    r"|(?:had|were) (?:it|the|this|that|there|they|we|s?he|answer|response|assistant|\w)\b)"
    r"|\b(?:could|would|might|I['’]d)(?: have|['’]ve)(?! to)(?: \w+){1,3}[ (*$]{0,3}\Z"
    r"|\b(?:some|one|you|many|people|students?) (?:might |may |could |would )?(?:think|say|assume)"
    r"[^,]*\Z|\b(?:at first|initially)\b[^:]*\Z",
    re.IGNORECASE,
)
_UNREAL_AFTER = re.compile(r"\W*(?:(?:only )?if\b.{0,80}\b(?:had|were)\b|(?:had|were) it\b|\?)")
_RETRACTS = re.compile(
    r"\b(?:no,? wait|(?:wait|actually),? no|scratch that|on (?:second thought|reflection)"
    r"|I (?:made (?:a mistake|an error)|was wrong)|let me (?:recalculate|redo|correct)"
    r"|(?:wait|hmm|no),? (?:that|this)(?:['’]s| is) (?:not right|not correct|wrong|incorrect))\b"
    r"|\b(?:actually|wait|sorry),? (?=it['’]s|it (?:is|should be)\b)"
    r"|(?:\bI meant?|(?<![a-z] )\bcorrection:),? (?=[\[($\d]|\w\W*\Z)"
    r"|(?<=[;.—] )(?=no, (?:[\[(\d]|it(?:['’]s| is) \W?(?:\d|\w\b)|\w is ))",
    re.IGNORECASE,
)
_DOUBT = re.compile(r"\b(?:wait|hmm|actually|let me (?:recheck|reconsider))\b", re.IGNORECASE)


def sentence_before(text: str, position: int) -> str:
    """From the start of the sentence up to this place."""
    return _SENTENCE_END.split(text[max(0, position - NEAR) : position] + "·")[-1][:-1]


def sentence_after(text: str, position: int) -> str:
    """From this place to the end of the sentence, with the mark that ends it."""
    rest = text[position : position + NEAR]
    end = _SENTENCE_END.search(rest)
    return rest[: end.end()] if end else rest


def is_formal(mark: str) -> bool:
    """Whether one of `STATES` sets the answer apart, so that its sentence has no bearing on it."""
    return not mark.lower().endswith((" is", " be"))


def is_rejected(text: str, start: int, end: int) -> bool:
    """Whether the answer is rejected: `not A`, `a common wrong answer is A`, `A is wrong`."""
    before = text[max(0, start - 60) : start]
    return bool(_REJECTS.search(before) or _IS_WRONG.match(text[end : end + 60]))


def is_conditional(text: str, start: int, end: int) -> bool:
    """Whether the answer hangs on an `if`. In working, that is often just a premise."""
    before, after = _TURN.split(sentence_before(text, start))[-1], sentence_after(text, end)
    return bool(_CONDITION.search(before) or re.match(r"\W*(?:only )?(?:if|unless)\b", after))


def is_unreal(text: str, start: int, end: int) -> bool:
    """Whether the sentence asks, or tells of what is not so: `had it been shorter, A`."""
    before, after = _TURN.split(sentence_before(text, start))[-1], sentence_after(text, end)
    return bool(_UNREAL.search(before) or _UNREAL_AFTER.match(after))


def last_retraction(text: str) -> int:
    """Where the reply last takes back what it has said; 0 if it never does."""
    return max((match.end() for match in _RETRACTS.finditer(text)), default=0)


def is_doubted(text: str, end: int) -> bool:
    """Whether the reply goes straight on to think again about an answer that ends here."""
    return bool(_DOUBT.search(text, end, end + 20))
