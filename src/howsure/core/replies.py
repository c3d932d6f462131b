"""Reading the answer out of a language model's reply."""

import re
from collections.abc import Mapping
from fractions import Fraction

from howsure.core.language import after_thinking
from howsure.core.prompt import Prompt

PARSERS = ("text", "line", "number", "choice")

_INVENTED = re.compile(r"(?<=\S)\s*\n\W{0,3}(?:Question|Q|Problem):")
_DIGITS = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+"
_NUMBER = re.compile(rf"((?<![\w)])-)?[$€£]?((?<![\d.])(?:{_DIGITS}))(?:/(\d+)(?![\d.]))?")
_FINAL = (
    re.compile(r"####(?=\W{0,6}\d)(.*)"),
    re.compile(r"\\boxed\{(.*)"),
    re.compile(r"(?:^A:|\b(?i:answer)(?: is\b|\W{0,2}:))\s*(.*)", re.MULTILINE),
)
_STATED = r"(?:\b(?i:answer)(?: is\b|\W{0,2}:)|\\boxed|####)\W*(?:(?i:option|choice) \W*)?"


def read_reply(
    text: str, prompt: Prompt, words: Mapping[str, str], *, cut: bool = False
) -> str | None:
    """The answer, or None. `words` has each class's word; a `cut` reply is unfinished."""
    answer = after_thinking(text)
    if answer is None or prompt.parser == "text":
        return answer and answer.strip()
    answer = _INVENTED.split(answer, maxsplit=1)[0].strip()
    if prompt.parser == "line":
        return answer.partition("\n")[0].strip()
    if prompt.parser == "number":
        return final_number(answer, stated_only=cut)
    if prompt.parser == "choice":
        return _choice(answer, words)
    found = list(re.finditer(prompt.parser, answer))
    return (found[-1][min(1, found[-1].re.groups)] or "").strip() if found else None


def final_number(text: str, *, stated_only: bool = False) -> str | None:
    """The number last given as the answer, or else the last of all, in one form for each value."""
    text = text.replace("−", "-").replace("{,}", ",").replace("\\$", "$").replace("\\!", "")
    text = re.sub(r"\\d?frac\{(\d+)\}\{(\d+)\}", r"\1/\2", text)
    for marker in _FINAL:
        for line in reversed(marker.findall(text)):
            # Of "5 + 3 = 8 apples in 2 days", the answer is 8.
            if found := _NUMBER.search(line.rpartition("=")[2]) or _NUMBER.search(line):
                return _canonical(found)
    numbers = list(_NUMBER.finditer(text))
    return _canonical(numbers[-1]) if numbers and not stated_only else None


def _canonical(number: re.Match[str]) -> str | None:
    sign, digits, below = number.groups()
    if len(number[0]) > 100 or (below and not int(below)):
        return None
    value = Fraction(digits.replace(",", "")) / int(below or 1) * (-1 if sign else 1)
    return str(value.numerator) if value.denominator == 1 else f"{float(value):.10g}"


def _choice(text: str, words: Mapping[str, str]) -> str | None:
    classes = {word.casefold(): name for name, word in words.items()}
    if (whole := re.sub(r"^\W+|\W+$", "", text[:200]).casefold()) in classes:
        return classes[whole]
    letters = all(len(word) == 1 for word in words.values())
    any_word = "|".join(map(re.escape, sorted(words.values(), key=len, reverse=True)))
    # A capital letter before a lower-case word may be the article, or the pronoun.
    word = (
        rf"(?<!\w)(?![AI] (?!is\b|because\b|or\b|and\b)[a-z])({any_word})(?![\w'’])"
        if letters
        else rf"(?i:\b({any_word})\b)"
    )
    if stated := re.findall(_STATED + word, text):
        return classes[stated[-1].casefold()]
    if first := re.match(rf"\W*{word}" + (r"(?:[.):*]|\s*\n)" if letters else ""), text):
        return classes[first[1].casefold()]
    named = {
        found.casefold() for found in re.findall(rf"\({word}\)", text) or re.findall(word, text)
    }
    return classes[named.pop()] if len(named) == 1 else None
