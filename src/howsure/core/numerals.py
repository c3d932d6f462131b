"""Tokenizer for the numbers in a text, in digits, words or LaTeX.

    number   = [sign] [currency] value [scale]
    value    = decimal | decimal e exponent | decimal * 10^exponent | fraction | whole fraction
             | words, up to ninety-nine
    decimal  = digits, perhaps in groups of three, and perhaps a point and more digits

A number stands whole unless what lies beside it makes it a part of something else: of a formula
(`3\\sqrt{2}`), of a list or range (`3 or 4`), or of a measure (`3 hours 20 minutes`).
"""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Context, Decimal
from fractions import Fraction
from functools import cached_property
from itertools import pairwise

from howsure.core.answer_cues import HEDGES, NEAR

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: value for value, word in enumerate(_SMALL.split())}
_WORDS |= {word: 10 * tens for tens, word in enumerate(_TENS.split(), 2)}
_SCALES = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
_SCALES |= {"lakh": 5, "lakhs": 5, "crore": 7, "crores": 7}
_MONEY_SCALES = {"k": 3, "m": 6, "mn": 6, "b": 9, "bn": 9}
_LONGEST = 100
"""Characters in a number, and the most that its exponent can be."""

_VULGAR, _RAISED = "¼½¾⅐⅑⅒⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"
_CHARACTERS = {
    **dict.fromkeys("−–‑－", "-"),
    **dict.fromkeys("\u00a0\u2007\u2009\u202f", " "),
    **dict.fromkeys("×·⋅", "*"),
    **dict.fromkeys("÷⁄", "/"),
    **{c: unicodedata.normalize("NFKC", c).replace("⁄", "/") for c in _VULGAR},
    **dict(zip(_RAISED, "0123456789-", strict=True)),
    "．": ".",
}
_STYLED = r"\\(?:text[a-z]{0,2}|math[a-z]{2,4}|mbox|bm|boldsymbol|underline) ?\{([^{}]{0,200})\}"
_REWRITES = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"(?<=\d)\{,\}", ","),
        (r"\\[!()\[\]]|\\(?:left|right|displaystyle)\b|(?<![\d*])\*\*+|\*\*+(?![\d*])", ""),
        (r"</?(?:b|i|em|strong)>|__|\\(?:text)?color\{\w+\}|\\(?:checkmark|(?:black)?square)", ""),
        (r"\\pmod ?\{\d+\}", ""),
        (r"[-=]>", "→"),
        (r"\\(?:Omega|mu)\b", " units"),
        (r"\\[,;: ]|\\q?quad\b|~", " "),
        (r"\\([$%])", r"\1"),
        (r"\^(?:\{\\circ\}|\\circ)", "°"),
        (r"\\(?:times|cdot)(?![a-z])", "*"),
        (r"\\approx\b", "≈"),
        (r"\^\{([-+]?\d+)\}", r"^\1"),
        (r"(?<=\w)(?=\\(?:[dt]?frac|text|math|mbox))", " "),
        *[(_STYLED, r"\1")] * 2,  # one style may lie within another
        (r"\\[dt]?frac ?(?:\{ ?(-?[\d,.]+) ?\}|(\d)) ?(?:\{ ?([\d,.]+) ?\}|(\d))", r"\1\2/\3\4"),
        (r"(\\[a-z]+)(?=\d)", r"\1 "),
        (r"(?<![\w\\])(\d*+(?:(?!pi\b)[a-z]{2,12}|[ms]))\^-?[123]\b", r"\1"),  # as in m^2
        (r"  +", " "),
    )
]

_DECIMAL = r"""(?: \d{1,3} (?: (?:,\d{3})++ | (?:[ ]\d{3})++ | (?:['’_]\d{3})++
                             | (?:,\d\d){1,9},\d{3} ) (?!\d)
                 | \d++ ) (?:\.\d++)?
               | (?<![\w.]) \.\d++"""
_NUMBER = re.compile(
    rf"""(?= [-\d.$€£¥₹] | \b[efmnorstuz] )
    (?P<sign> (?<![\w)%}}-]) - | \b(?:negative|minus)[ ] )?
    (?P<currency> [$€£¥₹][ ]? | \b(?:USD|EUR|Rs\.?)[ ]? | (?<![a-z\d]) )
    (?P<inner_sign> (?<=[$€£¥₹]) - )?
    (?: (?: (?P<whole>\d++)[ ] )? (?P<above>\d{{1,3}}(?:,\d{{3}})++|\d++)
        [ ]?/[ ]? (?P<below>{_DECIMAL})
      | (?P<points> [1-9]\d{{0,2}} (?: (?:\.\d{{3}}){{1,9}},\d++ | (?:\.\d{{3}}){{2,9}}(?!\d) ) )
      | (?P<decimal>{_DECIMAL}) (?: (?: e | [ ]?[*x][ ]?10\^ ) (?P<exponent>[-+]?\d++)
                                  | :00(?![\d:]) )?
      | (?P<words> (?:{"|".join(_TENS.split())}) (?:[- ](?:{"|".join(_SMALL.split()[1:10])})\b)?
                 | {"|".join(_SMALL.split())} ) \b )
    (?P<scale> (?:[ ](?:{"|".join(_SCALES)})\b){{1,3}} | (?:{"|".join(_MONEY_SCALES)})\b )?""",
    re.VERBOSE | re.IGNORECASE,
)

_SHORT_UNITS = (
    "[ghlmsACFJLNVW]"
    "|(?i:am|cc|cm|ft|gb|hr|hz|in|kg|kj|km|kw|lb|mb|mg|mi|ml|mm|ms|nd|nm|oz|pm|rd|st|th|yd|yr)"
)
_FUNCTIONS = r"[π√∛∞]|(?<![a-z])(?:pi|sqrt|log|ln|sin|cos|tan|exp|mod|square root|root)\b"
_PARTS = r"(?:hal(?:f|ves)|(?:third|fourth|fifth|sixth|eighth|tenth|hundredth)s?)\b"
_FORMULA_AFTER = re.compile(
    rf"""[ ]?(?: \.?\\(?!end|boxed|n\b)[a-z] | [\^±] | (?i:{_FUNCTIONS}) | \(?[b-fi-knq-ru-z]\b
               | (?:squared|cubed|factorial|to[ ]the[ ](?:power|\w+th))\b
               | (?:times|over|plus|minus|divided[ ]by)[ ](?:{_FUNCTIONS}|\\|[xyne]\b|the[ ]sq)
               | and[ ]an?[ ](?:quarter|{_PARTS}) | or[ ](?:more|less|fewer)\b
               | (?:\+|\*[ ]?(?=\S)|[/-](?=[ ]?(?:\\|[xyzn]\b))) [ ]?(?:[\\(√π]|[a-z]\b|pi|sqrt) )
      | [ -](?:halves|thirds|fourths|fifths|sixths|eighths|tenths|hundredths)\b | -{_PARTS}
      | \((?![a-z]{{3}}) | \}}[{{^] | \)[ ]?[\^*/] | _[{{\d] | /[\\(√π]
      | [ ][-/][ ][a-z](?![ ]?\w) | ,[ ]?(?:\\infty|∞)
      | (?!(?:{_SHORT_UNITS})\b) [A-Za-z]{{1,2}} (?![A-Za-z])""",
    re.VERBOSE,
)
_FORMULA_BEFORE = re.compile(
    rf"""(?: [\^±≤≥≠] | (?:\b[a-z]|\bis|[\d)])[ ]?[<>]=? | <(?=\Z) | (?:\\infty|∞),
           | (?:{_FUNCTIONS})(?:[ ]of)? | \\(?!boxed)[a-z]++(?:\[\d\])? | \}}(?=\{{)
           | (?:\b[a-z]\d?|[)}}]|{_FUNCTIONS})[ ]?[-+*/] | \b[a-z](?=\() | \w_(?=\{{|\Z) | =[ ]?-
           | \b(?:twice|{_PARTS}[ ]of|(?:more|less|fewer|greater)[ ]than) ) [ ]?[({{]?[ ]? \Z""",
    re.VERBOSE,
)
_OF_A_WHOLE = re.compile(rf" (?:quarters?|{_PARTS})")
_UNIT = r"[ %°$)}]*+(?P<unit>(?:[^\W\d]++\.? ?){0,3}?)"
_OPERATOR = re.compile(
    r"[.,:_]|[ $}{]*+|(?:\) ?)?\("
    r"|[ %°$)}]*+(?:[-+*/^x±]++|times|plus|minus|over|point"
    r"|(?<=% )of|divided by|multiplied by)[ $({]*+"
)
_UNIT_AND_OPERATOR = re.compile(rf"{_UNIT} ?(?P<sign>[-+*/]) ?\(?")
_OFFER = re.compile(
    rf"{_UNIT}[\s,;.($]*+(?:but |though |although )?(?:it |that )?{HEDGES}"
    r"[\s,]*+(?:(?:maybe|perhaps|possibly|even|about|else|it|is|it's|the|answer|could|might|be"
    r"|[a-z] ?=|\\boxed),? ?){0,5}[ $({]*+"
)
_RANGE = re.compile(r"[ %°$}]*+(?:to|through|and|&)[ ${]*+(?:\\boxed[ {]*+|[a-z] ?= ?)?")
_LIST = re.compile(r"[ %°$}]*+(?:[,;]|, and|(?:out )?of|: )[ $]*+(?:\\boxed[ {]*+|[a-z] ?= ?)?")
_MEASURES = (
    r"(?:h|hr|hour|min|minute|sec|second|day|week|month|year|dollar|cent|f(?:ee|oo)?t|inche?|yard"
    r"|mile|k?g|[kc]?m"
    r"|(?:kilo|centi|milli)?(?:gram|met(?:er|re)|lit(?:er|re))|pound|lb|ounce|oz)s?\b"
)
_COMPOUND = re.compile(rf" ?{_MEASURES},? (?:and )?")


class Numeral:
    """A number in a text. Most are only working, so all but its span is computed on demand."""

    def __init__(self, matches: Sequence[re.Match[str]], index: int) -> None:
        self._matches, self._index = matches, index
        self._match = match = matches[index]
        self.start, self.end = match.span()
        self.in_words = bool(match["words"])
        self.currency = "dollars" if (match["currency"] or "").startswith("$") else ""
        self._scale = (match["scale"] or "").lower()
        if self._scale in _MONEY_SCALES and not _is_money(match):
            self._scale, self.end = "", match.start("scale")

    @cached_property
    def value(self) -> Fraction | None:
        """None past the limit on length, and for a fraction over 0."""
        if self.end - self.start > _LONGEST or (size := _size(self._match)) is None:
            return None
        sign = -1 if self._match["sign"] or self._match["inner_sign"] else 1
        power = sum((_SCALES | _MONEY_SCALES)[word] for word in self._scale.split())
        return sign * size * Fraction(10) ** power

    @cached_property
    def whole(self) -> bool:
        text = self._match.string
        before = text[max(0, self.start - 20) : self.start].replace(">>", "")
        if _FORMULA_AFTER.match(text, self.end) or _FORMULA_BEFORE.search(before):
            return False
        if self.in_words and _OF_A_WHOLE.match(text, self.end):
            return False
        nearby = range(max(0, self._index - 1), min(len(self._matches), self._index + 2))
        neighbours = pairwise(Numeral(self._matches, index) for index in nearby)
        return self.value is not None and not any(_are_joined(text, *two) for two in neighbours)


def plain(text: str) -> str:
    """The text without the LaTeX, Markdown and Unicode that only format a number."""
    if not text.isascii():
        text = re.sub(rf"(?<=\w)(?=[{_VULGAR}])", " ", re.sub(f"[{_RAISED}]+", r"^\g<0>", text))
        text = text.translate(str.maketrans(_CHARACTERS))
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text


def numerals(text: str) -> list[Numeral]:
    """The numbers of a `plain` text, in order."""
    matches = list(_NUMBER.finditer(text))
    return [Numeral(matches, index) for index in range(len(matches))]


def spelling(value: Fraction) -> str:
    """The canonical text of a value: all its decimals, or if endless, the nearest float's."""
    digits = Context(prec=4 * _LONGEST)
    number = digits.divide(value.numerator, value.denominator)
    if Fraction(number) != value:
        number = Decimal(repr(float(value)))
    return f"{digits.normalize(number):f}"


def _is_money(match: re.Match[str]) -> bool:
    """Whether a number is money: `$3m` is, but `3m` may be metres, and `$3m$` is LaTeX."""
    return bool(match["currency"]) and not match.string.startswith("$", match.end())


def _size(match: re.Match[str]) -> Fraction | None:
    def decimal(digits: str) -> Fraction:
        return Fraction(Decimal(re.sub(r"[^\d.]", "", digits)))

    if match["words"]:
        return Fraction(sum(_WORDS[word] for word in re.split("[- ]", match["words"].casefold())))
    if match["points"]:
        return decimal(match["points"].replace(".", "").replace(",", "."))
    if match["below"]:
        above, below = decimal(match["above"]), decimal(match["below"])
        return int(match["whole"] or 0) + above / below if below else None
    exponent = int(match["exponent"] or 0)
    if abs(exponent) > _LONGEST:
        return None
    return decimal(match["decimal"]) * Fraction(10) ** exponent


def _are_joined(text: str, one: Numeral, other: Numeral) -> bool:
    """Whether what lies between two numbers makes one thing of them."""
    if other.start - one.end > NEAR:
        return False
    gap, rest = text[one.end : other.start], text[other.end : other.end + 40]
    unit = re.match(r" ?(%|[^\W\d]*)", rest)[1]  # type: ignore[index]
    if offer := _OFFER.fullmatch(gap):
        # `1/2 or 0.5`, `0.5 or 50%` and `120 minutes, or 2 hours` say one thing twice.
        first_unit = offer["unit"].strip(". ") or ("%" if gap.startswith("%") else one.currency)
        values = _as_fraction(one.value, first_unit), _as_fraction(other.value, unit)
        are_measures = re.match(_MEASURES, first_unit) and re.match(_MEASURES, unit)
        converts = bool(are_measures) and first_unit[:3] != unit[:3]
        return not (values[0] == values[1] or converts)
    if _RANGE.fullmatch(gap):
        return not re.search(r"(?<!where)(?<!is) from \Z", text[max(0, one.start - 12) : one.start])
    if _LIST.fullmatch(gap):
        return not unit.isalpha() or unit in ("or", "and")
    if other.in_words and not one.in_words and re.fullmatch(rf" (?:{_MEASURES} )?", gap):
        return False  # as in `$20 four months from now`
    if _COMPOUND.fullmatch(gap):
        return bool(re.match(_MEASURES, unit))
    if not gap.strip(" $") and re.match(r"-[a-z]{2}", rest):  # as in `two 5-dollar bills`
        return False
    operator = _UNIT_AND_OPERATOR.fullmatch(gap)
    if operator and (operator["sign"] in "+*" or "=" in rest.partition("\n")[0]):
        return True
    return bool(_OPERATOR.fullmatch(gap))


def _as_fraction(value: Fraction | None, unit: str) -> Fraction | None:
    return value / 100 if value and unit == "%" else value
