"""Precomputed scores: their standard names, and inferring their range and direction."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from howsure.core.defaults import LARGEST_SCORE
from howsure.core.errors import HowsureError, quoted
from howsure.core.metric import Bounds
from howsure.core.names import fold
from howsure.core.scores import Scores
from howsure.metrics.direction import Direction, direction_of, is_cost, metric_words
from howsure.metrics.mean import Mean

UNNAMED_METRIC = "score"

_SPELLINGS = {"acc": "accuracy", "em": "exact_match", "exact": "exact_match"}
_COUNTS = re.compile(r"(accuracy|acc_norm|exact_match|pass(@|_at_)?1)(:.*)?")
_FRACTIONS = re.compile(
    r"(\w+_)?(f1|mcc|spearman|pearson|precision|recall)|bleu|chrf\+*|rouge\w*|pass(@|_at_)?\d+|win_rate"
)
_RATES = re.compile(r"(.*_)?(acc|accuracy|exact_match|em|f1|precision|recall)([_:].*)?|pass.*\d")
_MARKS = ("score", "result")
"""In a column of this name, 1 is right and 0 is wrong."""
_COSTS = re.compile(
    r"(\w+_)?(loss|perplexity|ppl|nll|bits_per_byte|wer|cer|ter|latency|cost|errors?|error_rate"
    r"|r?mse|mae)"
)


def standard_name(name: str) -> str:
    """howsure's own name for a metric that goes by another, or in other letter case."""
    stem, colon, variant = name.strip().partition(":")
    key = _SPELLINGS.get(fold(stem), fold(stem))
    return (key.replace("rougel", "rougeL") if is_known(key) else stem) + colon + variant


def is_count(name: str) -> bool:
    """Whether a metric is the share of items that are right."""
    return bool(_COUNTS.fullmatch(name))


def is_fraction(name: str) -> bool:
    """Whether a metric is at most 1, though papers print it times 100."""
    return is_count(name) or bool(_FRACTIONS.fullmatch(name))


def is_rate(name: str) -> bool:
    """Whether its name says that it is a share of something, as `prompt_level_strict_acc` does."""
    return bool(_RATES.fullmatch(name.casefold()))


def is_known(name: str) -> bool:
    """Whether it is a metric's usual name, as a whole."""
    key = _SPELLINGS.get(fold(name), fold(name))
    return is_fraction(key) or bool(_COSTS.fullmatch(key))


@dataclass(frozen=True, kw_only=True)
class Unscaled(Mean):
    """A mean whose range is not known until every system's scores have been seen."""


@dataclass(frozen=True, kw_only=True)
class OnItsOwnScale(Unscaled):
    """One that is shown as a percentage if its name says so, and never for its values alone."""


def given(
    name: str, *, binary: bool = False, higher_is_better: bool | None = None, column: str = ""
) -> Unscaled:
    """Unless it is stated, the direction is that of the metric's name, or else of its column's."""
    name = standard_name(name)
    of_name, of_column = direction_of(name), direction_of(column)
    if higher_is_better is not None:
        of_name = Direction(higher_is_better, False)
    elif is_fraction(name) or (binary and name == UNNAMED_METRIC and fold(column) in _MARKS):
        of_name = Direction(True, False)
    if not (of_name.assumed or of_column.assumed) and of_name != of_column:
        better = "higher" if of_name.higher_is_better else "lower"
        raise HowsureError(
            f"column {column} is not {name}, as {better} is better for only one of them; check "
            "--metric, or name the column with --column score=NAME"
        )
    higher, assumed = of_column if of_name.assumed and not metric_words(name) else of_name
    return Unscaled(name=name, binary=binary, higher_is_better=higher, direction_assumed=assumed)


def parse_bounds(bounds: str | Sequence[float] | None) -> Bounds | None:
    if bounds is None:
        return None
    try:
        low, high = map(float, bounds.split(",") if isinstance(bounds, str) else bounds)
    except (TypeError, ValueError):
        low = high = np.nan
    if not low < high:
        raise HowsureError(
            f"--bounds {quoted(bounds)}: write the lowest and highest score, as 1,10"
        )
    too_large = any(LARGEST_SCORE < abs(end) < np.inf for end in (low, high))
    if too_large or high - low < 1 / LARGEST_SCORE:
        raise HowsureError(
            f"--bounds {quoted(bounds)} is past the limit of {LARGEST_SCORE:g}, or of its inverse; "
            "rescale the scores, or leave it out"
        )
    return low, high


def with_scale(group: Sequence[Scores], bounds: Bounds | None) -> list[Scores]:
    """One task and metric's scores under one range: a run's own, `bounds`, or what they show."""
    metrics = [scores.metric for scores in group]
    if any(metric.kind != "mean" for metric in metrics):
        return list(group)
    ranges = [(np.nanmin(scores.rows), np.nanmax(scores.rows)) for scores in group]
    declared = next((metric for metric in metrics if not isinstance(metric, Unscaled)), None)
    metric = declared or metrics[0]
    if declared is None or declared.bounds is None:
        fractions = all(low >= 0 and high <= 1 for low, high in ranges)
        binary = all(s.metric.binary or np.isin(s.rows, (0, 1)).all() for s in group)
        names = [metric.name, *(scores.column.name for scores in group if scores.column)]
        unbounded = not metric.higher_is_better and any(map(is_cost, names))
        if bounds is None and (binary or (fractions and not unbounded)):
            bounds = (0.0, 1.0)
        unit = bounds == (0, 1)
        binary = unit and binary
        percent = metric.percent or binary or (unit and is_fraction(metric.name))
        if any(isinstance(each, OnItsOwnScale) for each in metrics):
            percent = unit and is_rate(metric.name)
        metric = replace(metric, bounds=bounds, binary=binary, percent=percent)
    for scores, (low, high) in zip(group, ranges, strict=True):
        if max(-low, high) > LARGEST_SCORE:
            raise HowsureError(
                f"{scores.system} has a score past the limit of {LARGEST_SCORE:g}; rescale it"
            )
        if metric.bounds and not metric.bounds[0] <= low <= high <= metric.bounds[1]:
            raise HowsureError(
                f"{scores.system}'s {metric.name} on {scores.task} runs from {low:g} to {high:g}, "
                f"outside its range of {metric.bounds[0]:g} to {metric.bounds[1]:g}; "
                "put every system on one scale, and check --bounds"
            )
    return [replace(s, metric=replace(metric, signature=s.metric.signature)) for s in group]
