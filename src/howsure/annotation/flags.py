"""Each rater's record, and the flags that it raises."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from statistics import median
from typing import Any

import scipy

from howsure.annotation.job import Question, Rules
from howsure.annotation.votes import StoredVote
from howsure.core.grouping import grouped
from howsure.stats.proportions import mcnemar, wilson

_GOLD_BAR, _GOLD_ALPHA = 0.8, 0.05
_SIDE_SHARE, _SIDE_ALPHA = 0.8, 0.01
_FEWEST_TIMED, _OF_OTHERS = 5, 0.25
_FEWEST_ALIKE, _ALIKE_ALPHA = 10, 0.001


def rater_records(
    votes: Sequence[StoredVote],
    question: Question,
    rules: Rules,
    level: float,
    apart: Collection[str],
) -> dict[str, dict[str, Any]]:
    """By rater, with flags for one who fails gold items, rushes, or always gives one answer.

    `votes` are those that stand, gold among them. Raters in `apart` are far from the others.
    """
    by_rater = grouped(votes, lambda vote: vote.rater)
    paces = {name: median(vote.seconds for vote in cast) for name, cast in by_rater.items()}
    timed = [paces[name] for name, cast in by_rater.items() if len(cast) >= _FEWEST_TIMED]
    least = rules.min_seconds
    if least is None:
        usual = median(timed) if len(timed) >= 3 else 0.0
        least = max(1.0 if question.mode == "label" else 2.0, _OF_OTHERS * usual)
    answers = Counter(tuple(vote.as_shown) for vote in votes)
    records = {}
    for name, cast in by_rater.items():
        checks = [question.is_right(vote.answer, vote.gold) for vote in cast if vote.gold]
        answered = Counter(tuple(vote.as_shown) for vote in cast)
        first, second = (answered[side,] if question.paired else 0 for side in "ab")
        flags = list(_flags(checks, first, second))
        if len(cast) >= _FEWEST_TIMED and paces[name] < least:
            flags.append("rushed")
        if "one-sided" not in flags and _never_varies(answered, answers - answered):
            flags.append("one-answer")
        if name in apart:
            flags.append("stands-apart")
        records[name] = {
            "votes": len(cast),
            "seconds": round(paces[name], 2),
            "gold": _share(sum(checks), len(checks), level),
            "first": _share(first, first + second, level),
            "flags": flags,
        }
    return records


def _flags(checks: Sequence[bool], first: int, second: int) -> Iterator[str]:
    """Exact binomial tests. Sides are random, so a fair rater picks each half the time."""
    if checks and scipy.special.bdtr(sum(checks), len(checks), _GOLD_BAR) < _GOLD_ALPHA:
        yield "fails-gold"
    lopsided = max(first, second) >= _SIDE_SHARE * (first + second)
    if lopsided and mcnemar(first, second) < _SIDE_ALPHA:
        yield "one-sided"


def _never_varies(own: Counter[Any], others: Counter[Any]) -> bool:
    """Whether one answer every time is too long a run for how often the others give it."""
    if len(own) > 1 or own.total() < _FEWEST_ALIKE:
        return False
    share = (others[next(iter(own))] + 1) / (others.total() + 1)
    return bool(share ** own.total() < _ALIKE_ALPHA)


def _share(hits: int, n: int, level: float) -> dict[str, Any] | None:
    if not n:
        return None
    found = wilson(hits / n, n, level)
    return {"hits": hits, "n": n, "value": found.value, "low": found.low, "high": found.high}
