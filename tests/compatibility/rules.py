"""Models whose scores can be counted on paper. Stored runs name them: move and change none."""

import re

CALLS = []


def rule(function):
    def counted(text):
        CALLS.append(text)
        return function(text, int(re.search(r"number (\d+)", text)[1]))

    counted.__name__ = counted.__qualname__ = function.__name__
    counted.version = "1"
    return counted


@rule
def old(_, n):
    return "even"


@rule
def new(_, n):
    """Wrong on multiples of five."""
    return "odd" if (n % 2 == 1) != (n % 5 == 0) else "even"


@rule
def speaker(_, n):
    return f"after the number {n} comes {n + 1 if n % 4 else 'nothing'}"


@rule
def judge(text, n):
    """For the new answer, in either place, but for the old on multiples of four."""
    new_first = text.index("new answer") < text.index("old answer")
    return "[[A]]" if new_first == bool(n % 4) else "[[B]]"


@rule
def rater(text, n):
    return f"[[{(8 if 'new answer' in text else 4) + n % 2}]]"


@rule
def checker(text, n):
    return "[[yes]]" if "new answer" in text or n % 2 else "[[no]]"


@rule
def drafter(*_):
    return "1. Is it short?"
