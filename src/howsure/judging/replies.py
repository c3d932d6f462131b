"""Reading the verdict out of a judge's reply."""

import math
import re
from collections.abc import Sequence
from itertools import pairwise

from howsure.core import answer_cues
from howsure.core.model import Output
from howsure.core.thinking import after_thinking
from howsure.judging.prompts import MARKER, JudgePrompt

_SAME = {
    "c": "tie",
    "draw": "tie",
    "equal": "tie",
    "pass": "yes",
    "true": "yes",
    "fail": "no",
    "false": "no",
}
_WORD = r"(?:(?:answer|assistant|response|output) )?[(\[]?([a-z]+|\d+(?:\.\d+)?)[)\]]?"
_VERDICT = rf"{_WORD}(?: ?(?:/|out of) ?10\]?)?(?: is (?:the )?better(?: one| answer)?| wins)?"
_ALONE = re.compile(rf"[^\w-]{{0,20}}{_VERDICT}\W*+")
_OPENING = re.compile(r"\W*+(yes|no|pass|fail)(?:[*_]*+\s*[.,:;!\n—–]| - | (?:it|the|this)\b)")
_LABEL = (
    r"(?:(?:\b(?:verdict|final|winner|rating|score|overall|passed|judge?ment|decision|grade|result)"
    r"|(?:^|(?<=[.!\"] )|(?<=[\"*]))(?:the |my )?(?:final )?answer|\bfinal answer)"
    r"\W{0,3}(?::| is:?| of)[ \n*\"']{0,8}|\b(?:rate|give) (?:it|this) (?:an? )?)"
)
_STATED = re.compile(
    rf"(?:{_LABEL}|\\boxed\{{){_VERDICT}(?=[*\"']*+(?:[.,;!}}]*+\s*$|\. | \(|, \"))", re.MULTILINE
)
_LABELLED = re.compile(rf"{_LABEL}\Z", re.IGNORECASE)
_DATA = re.compile(r"(?:\b(?:array|list|matrix|link|citation|(?:return|output|print)s?)|=) \Z")
_IS_SUBJECT = re.compile(r" (?:is|are|was|has|does)\b")
_OTHER_SCALE = re.compile(r" ?(?:/|out of) ?(?!10\b)\d")
_BOTH = re.compile(rf"[\s,(]*+(?:/|-|to|and|{answer_cues.HEDGES}(?: \w+){{0,2}})?\s*+")
_LOSES = re.compile(r"\b(?:than|over|beats)\W*\Z")
_IMAGINED = re.compile(
    r"(?:^|[,;] )\W*(?:with(?:out)?\b.{0,80}\b(?<!\bI )(?:would|could)\b|to (?:get|earn|reach)\b)"
    r"|\botherwise\b|\bleaned\b"
    r"|\b(?:could|might|may)(?: \w+){1,3} \Z|\b(?:perfect|ideal|better) \w+ would\b",
    re.IGNORECASE,
)
_OVERALL = re.compile(r"\b(?:overall|final)\b", re.IGNORECASE)
_CONCLUDES = re.compile(r"\b(?:so|therefore|thus|hence|overall|in the end|on balance|but)\b", re.I)
_LONGEST_QUOTE = 2000
_QUOTES = "\"'`“‘«"


def verdict_in(
    output: Output, prompt: JudgePrompt, inputs: Sequence[str]
) -> tuple[float | None, float | None]:
    """What the verdict counts for, or None; and its mean over any probabilities."""
    if output.get("cut"):  # its last marker may be a leaning that it would have taken back
        return None, None
    said = read_verdict(str(output["prediction"] or ""), prompt, inputs)
    if said is None or not (logprobs := output.get("logprobs")):
        return said, None
    if prompt.values.get(str(output.get("weighed", output["prediction"])).rstrip(".")) != said:
        return said, None
    top = max(value for value in logprobs if value is not None)
    chances = [0.0 if value is None else math.exp(value - top) for value in logprobs]
    if "weighed" in output and len(chances) == 10 and said > 5 and not chances[9]:
        chances[0], chances[9] = 0.0, chances[0]  # where digits are tokens, that 1 starts a 10
    return said, sum(c * v for c, v in zip(chances, prompt.values.values(), strict=True)) / sum(
        chances
    )


def read_verdict(reply: str, prompt: JudgePrompt, inputs: Sequence[str]) -> float | None:
    """The verdict that is the judge's own, and that it means: in a marker, or else in words."""
    text = (after_thinking(reply) or "").strip()
    if whole := MARKER.fullmatch(text):
        return _value(whole[1], prompt)
    judged = " ".join(" ".join(inputs).casefold().split())
    for again in (False, True):  # some judges repeat their instructions
        text = text.replace(prompt.rule(reasons=True, again=again), "")
    markers = [marker for marker in MARKER.finditer(text) if not _is_quoted(marker, judged)]
    given = [m for m in markers if _is_verdict(m) and _is_meant(m)]
    if not given:
        return _in_words(text.casefold(), prompt, judged)
    meant = _chosen(given)
    if meant is None or _OTHER_SCALE.match(text, meant.end()):
        return None
    for one, other in pairwise(markers):
        offered = meant in (one, other) and one[1].casefold() != other[1].casefold()
        if offered and _BOTH.fullmatch(text, one.end(), other.start()):
            return None
    return _value(meant[1], prompt)


def _is_verdict(marker: re.Match[str]) -> bool:
    """Not so in `the array [[1]] is wrong`, where it is what the sentence is about."""
    text, (start, end) = marker.string, marker.span()
    before = text[max(0, start - 40) : start]
    is_subject = marker[1][0].isdigit() and _IS_SUBJECT.match(text, end)
    return bool(_LABELLED.search(before)) or not (is_subject or _DATA.search(before))


def _is_meant(verdict: re.Match[str]) -> bool:
    """Not one that is rejected, or that the judge would give in some other case."""
    text, (start, end) = verdict.string, verdict.span()
    if verdict.re is _STATED:
        start = verdict.start(1)
    before = answer_cues.sentence_before(text, start)
    rejected = answer_cues.is_rejected(text, start, end) and not before.endswith("does not ")
    if rejected or _LOSES.search(before[-20:]):
        return False
    if answer_cues.is_unreal(text, start, end):
        return False
    return _is_called(verdict) or not (
        answer_cues.is_conditional(text, start, end) or _IMAGINED.search(before.rpartition(":")[2])
    )


def _is_called(verdict: re.Match[str]) -> bool:
    """Whether it has a label such as `Rating:`, or is a sentence by itself."""
    before = answer_cues.sentence_before(verdict.string, verdict.start())
    after = answer_cues.sentence_after(verdict.string, verdict.end())
    if verdict.re is _STATED:
        return ":" in verdict[0]
    label = _LABELLED.search(before[-40:])
    return bool(label and ":" in label[0]) or not re.search(r"\w", before + after)


def _chosen(markers: Sequence[re.Match[str]]) -> re.Match[str] | None:
    """Since any retraction: the one that all agree on, or the last that is called the verdict."""
    text = markers[0].string
    retracted = answer_cues.last_retraction(text)
    markers = [marker for marker in markers if marker.start() >= retracted]
    if len({marker[1].casefold() for marker in markers}) <= 1:
        return markers[-1] if markers else None
    called = [
        m
        for m in markers
        if _is_called(m) or _LABELLED.search(text, max(0, m.start() - 40), m.start())
    ]
    overall = [m for m in called if _OVERALL.search(answer_cues.sentence_before(text, m.start()))]
    called, last = overall or called, markers[-1]
    concludes = not re.search(r"\w", text[last.end() :]) and _CONCLUDES.search(
        answer_cues.sentence_before(text, last.start())
    )
    return last if concludes else called[-1] if called else None


def _in_words(text: str, prompt: JudgePrompt, judged: str) -> float | None:
    retracted = answer_cues.last_retraction(text)
    stated = [
        found
        for found in _STATED.finditer(text, retracted)
        if " ".join(found[0].split()) not in judged and _is_meant(found)
    ]
    stated = [found for found in stated if _value(found[1], prompt) is not None]
    values = {_value(found[1], prompt) for found in list(filter(_is_called, stated)) or stated}
    if found := _ALONE.fullmatch(text) or (not values and _OPENING.match(text)):
        words = found[1], *re.findall(r"(?<!is )\b(yes|no)[.!]", text)
        values = {_value(word, prompt) for word in words} - {None}
    if re.match(rf"\W*+\w+\W{{1,3}}{answer_cues.HEDGES}", text):  # yes, or maybe no
        return None
    return values.pop() if len(values) == 1 else None


def _is_quoted(marker: re.Match[str], judged: str) -> bool:
    """Whether an answer holds it, and the judge has it in quotes or among that answer's words."""
    if marker[0].casefold() not in judged:
        return False
    text, (start, end) = marker.string, marker.span()
    before = text[max(0, start - _LONGEST_QUOTE) : start].rpartition("\n")[2].casefold()
    after = text[end : end + answer_cues.NEAR].partition("\n")[0].casefold()
    if (
        before.lstrip().startswith(">")
        or before.count('"') % 2
        or before.count("“") > before.count("”")
    ):
        return True
    if before[-1:] and before[-1] in _QUOTES:
        return True
    left = re.search(r"\w+\W+\w+\W*$", before[-80:])
    right = re.match(r"\W*\w+\W+\w+", after)
    runs = (left and left[0] + marker[0], right and marker[0] + right[0])
    return any(run and " ".join(run.casefold().split()) in judged for run in runs)


def _value(word: str, prompt: JudgePrompt) -> float | None:
    known = {name.casefold(): value for name, value in prompt.values.items()}
    word = word.casefold().replace(" ", "")
    if compared := re.fullmatch(r"([ab])([<>=])\2?(?!\1)([ab])", word):
        word = {">": compared[1], "<": compared[3], "=": "tie"}[compared[2]]
    if word[0].isdigit() and "10" in known:
        return float(word) if 1 <= float(word) <= 10 else None
    return known.get(_SAME.get(word, word))
