"""The keyboard's shortcut for each choice."""

import re
from collections.abc import Sequence

from howsure.annotation.job import Question

_DIGITS, _LETTERS = "1234567890", "qwertyuiop"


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
        return dict(zip(choices, _LETTERS + "a", strict=False))
    return {step: {"10": "0" if low else "t"}.get(step, step) for step in choices}


def _of_labels(labels: Sequence[str]) -> dict[str, str]:
    """Where labels have numbers in them, a digit is only ever the key of its own number."""
    own = list(map(_own_key, labels))
    keys = {label: k for label, k in zip(labels, own, strict=True) if k and own.count(k) == 1}
    numbered = any(re.search(r"\d", label) for label in labels)
    row = _LETTERS if numbered else _DIGITS + _LETTERS
    spare = [key for key in row if key not in own]
    return keys | dict(zip((label for label in labels if label not in keys), spare, strict=False))


def _own_key(label: str) -> str:
    """A label's one letter, or its one digit, as of `2`, `2 stars` or `LABEL_2` but not `-2`."""
    found = re.fullmatch(r"([a-z])|(?![-−])\D*(\d)\D*", label.lower(), re.ASCII)
    return (found[1] or found[2]) if found else ""
