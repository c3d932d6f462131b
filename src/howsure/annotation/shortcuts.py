"""The keyboard's shortcut for each choice."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from howsure.annotation.job import Question

_DIGITS, _LETTERS = "1234567890", "qwertyuiop"
_NUMBER = re.compile(r"(?:(?<!\w)-?\.?)?\d+(?:\.\d+)?", re.ASCII)


def shortcuts(question: Question) -> dict[str, str]:
    """By choice, as far as the keys go. No key is the name of another choice."""
    choices = list(question.choices)
    if question.paired:
        return dict(zip(choices, "abtn", strict=True))
    if question.mode == "label":
        return _of_labels(choices)
    if question.mode == "checklist":
        return dict(zip(choices, "yn", strict=True))
    low, high = question.bounds
    if low < 0 or high > 10:
        return _of_labels(choices)
    return {step: {"10": "0" if low else "t"}.get(step, step) for step in choices}


def numbers(question: Question) -> dict[str, str]:
    """By choice, the number that can be typed for it, where no other choice has the same."""
    return _unshared({choice: _number(choice) for choice in question.choices})


def _of_labels(labels: Sequence[str]) -> dict[str, str]:
    """Where labels have numbers in them, a digit is only ever the key of its own number."""
    own = {label: _own_key(label) for label in labels}
    keys = _unshared(own)
    numbered = any(re.search(r"\d", label) for label in labels)
    row = _LETTERS if numbered else _DIGITS + _LETTERS
    spare = [key for key in row if key not in own.values()]
    return keys | dict(zip((label for label in labels if label not in keys), spare, strict=False))


def _own_key(label: str) -> str:
    """A label's one letter, or its number if that is one digit."""
    key = _number(label) or label.lower()
    return key if re.fullmatch(r"[a-z0-9]", key) else ""


def _number(label: str) -> str:
    """A label's only number, as of `-2`, `0.5 (partly)` or `LABEL_2`."""
    found = _NUMBER.findall(label.replace("−", "-").replace(",", "."))
    return found[0] if len(found) == 1 else ""


def _unshared(keys: Mapping[str, str]) -> dict[str, str]:
    uses = Counter(keys.values())
    return {choice: key for choice, key in keys.items() if key and uses[key] == 1}
