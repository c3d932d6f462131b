"""Porter's (1980) stemmer, in the variant that NLTK, and so rouge-score, uses by default.

It is written out because importing NLTK takes longer than scoring a test set.
"""

import re
from collections.abc import Mapping


def _rules(text: str) -> dict[str, str]:
    return dict(rule.split(">") for rule in text.split())


_IRREGULAR = _rules(
    "skies>sky dying>die lying>lie tying>tie news>news howe>howe proceed>proceed exceed>exceed "
    "succeed>succeed inning>inning innings>inning outing>outing outings>outing canning>canning "
    "cannings>canning sky>sky"
)
_DOUBLE_SUFFIXES = _rules(
    "ational>ate tional>tion enci>ence anci>ance izer>ize bli>ble alli>al entli>ent eli>e "
    "ousli>ous ization>ize ation>ate ator>ate alism>al iveness>ive fulness>ful ousness>ous "
    "aliti>al iviti>ive biliti>ble fulli>ful"
)
_ENDINGS = _rules("icate>ic ative> alize>al iciti>ic ical>ic ful> ness>")
_LAST_SUFFIXES = _rules(
    "al> ance> ence> er> ic> able> ible> ant> ement> ment> ent> ou> ism> ate> iti> ous> ive> ize>"
)
_SHAPES = dict.fromkeys(range(128), "c") | dict.fromkeys(b"aeiou", "v") | {ord("y"): "y"}
_LONG_Y = re.compile("y+")


def stem(word: str) -> str:
    """The stem of a word in lower-case ASCII."""
    if word in _IRREGULAR or len(word) <= 2:
        return _IRREGULAR.get(word, word)
    word = _without_tense(_singular(word))
    if word[-1] == "y" and len(word) > 2 and _shape(word)[-2] == "c":
        word = word[:-1] + "i"
    if word.endswith("alli") and _measure(word[:-4]):
        word = word[:-2]
    if word.endswith("logi") and _measure(word[:-3]):
        word = word[:-1]
    word = _replaced(_replaced(word, _DOUBLE_SUFFIXES, 0), _ENDINGS, 0)
    if word.endswith(("sion", "tion")):
        word = _replaced(word, {"ion": ""}, 1)
    else:
        word = _replaced(word, _LAST_SUFFIXES, 1)
    if word[-1] == "e" and _measure(word[:-1]) > int(_ends_short(word[:-1])):
        word = word[:-1]
    return word[:-1] if word.endswith("ll") and _measure(word[:-1]) > 1 else word


def _shape(word: str) -> str:
    """A `c` or `v` for each letter. A y is a vowel just when it follows a consonant."""
    shape = word.translate(_SHAPES)

    def alternate(run: re.Match[str]) -> str:
        after_consonant = run.start() > 0 and shape[run.start() - 1] == "c"
        return (("vc" if after_consonant else "cv") * len(run[0]))[: len(run[0])]

    return _LONG_Y.sub(alternate, shape) if "y" in shape else shape


def _measure(word: str) -> int:
    """Porter's m: roughly, syllables."""
    return _shape(word).count("vc")


def _ends_short(word: str) -> bool:
    shape = _shape(word)
    return shape == "vc" or (shape.endswith("cvc") and word[-1] not in "wxy")


def _replaced(word: str, rules: Mapping[str, str], more_than: int) -> str:
    """The first suffix that fits is the only one tried."""
    if word.endswith(tuple(rules)):
        suffix = next(suffix for suffix in rules if word.endswith(suffix))
        if _measure(base := word.removesuffix(suffix)) > more_than:
            return base + rules[suffix]
    return word


def _singular(word: str) -> str:
    if word.endswith("sses") or (word.endswith("ies") and len(word) != 4):
        return word[:-2]
    return word if word.endswith("ss") else word.removesuffix("s")


def _without_tense(word: str) -> str:
    if word.endswith("ied"):
        return word[:-1] if len(word) == 4 else word[:-2]
    if word.endswith("eed"):
        return _replaced(word, {"eed": "ee"}, 0)
    base = word[:-2] if word.endswith("ed") else word.removesuffix("ing")
    if base == word or "v" not in (shape := _shape(base)):
        return word
    if base.endswith(("at", "bl", "iz")):
        return base + "e"
    if base[-2:] == base[-1] * 2 and shape[-1] == "c":
        return base if base[-1] in "lsz" else base[:-1]
    return base + "e" if shape.count("vc") == 1 and _ends_short(base) else base
