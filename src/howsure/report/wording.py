"""Formatting of numbers, intervals and verdicts as text, for every renderer."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from howsure.core.errors import count
from howsure.core.findings import OWN_ITEMS, Comparison, Estimate, Interval
from howsure.report.parts import Block, say
from howsure.stats.inference import EXACT

UNADJUSTED = "The intervals are not adjusted for the number of comparisons; the verdicts are."
_OVERLAP = {
    "always": "The gap is significant whatever the overlap of their errors.",
    "never": "No overlap of their errors would make the gap significant.",
    "depends": "Whether the gap is significant depends on the overlap of their errors, which "
    "per-item scores would show.",
}


@dataclass(frozen=True)
class Scale:
    """How one metric's values are written: times 100 or not, and to how many decimals."""

    percent: bool
    decimals: int
    points: bool = False
    """Whether a difference is in points, though the values are not percentages."""

    @classmethod
    def fitting(cls, intervals: Sequence[Interval], percent: bool) -> Self:
        """With enough decimals to show the narrowest interval."""
        limits = [(interval.low, interval.high) for interval in intervals]
        return cls.for_limits(limits, percent, [interval.value for interval in intervals])

    @classmethod
    def for_limits(
        cls,
        limits: Iterable[tuple[float | None, float | None]],
        percent: bool,
        values: Iterable[float | None],
    ) -> Self:
        reaches = [
            (high - low) / 2 * (100 if percent else 1)
            for low, high in limits
            if high is not None and low is not None and high > low
        ]
        if not (reaches or percent):  # such as a cost that is the same for every item
            reaches = [abs(value) for value in values if value and abs(value) < 0.1]
        first_digit = -math.floor(math.log10(min(reaches))) if reaches else 1
        return cls(percent, min(8, max(1, first_digit) if percent else max(0, first_digit + 1)))

    @classmethod
    def of(
        cls, estimates: Sequence[Estimate], comparisons: Sequence[Comparison], percent: bool
    ) -> Self:
        """To fit the differences too; and with a decimal, if whole numbers would not add up."""
        scale = cls.fitting([*estimates, *(c for c in comparisons if c.slice is None)], percent)
        if scale.decimals == 0:
            pairs = zip(adding_up(comparisons, estimates, scale), comparisons, strict=True)
            if any(scale.number(a.value) != scale.number(b.value) for a, b in pairs):
                return cls(percent, 1)
        return scale

    @property
    def factor(self) -> int:
        return 100 if self.percent else 1

    def number(self, value: float | None, *, signed: bool = False) -> str:
        if value is None:
            return "n/a"
        return f"{value * self.factor:{'+' if signed else ''}z.{self.decimals}f}"

    def rounded(self, value: float) -> float:
        """The value that is shown."""
        return float(self.number(value)) / self.factor

    def limits(self, low: float | None, high: float | None) -> str:
        return "[no interval]" if low is None else f"[{self.number(low)}, {self.number(high)}]"

    def limits_of(self, interval: Interval) -> str:
        if interval.value is None:
            return ""
        return "[exact]" if is_exact(interval) else self.limits(interval.low, interval.high)

    def interval(self, interval: Interval) -> str:
        if interval.value is None:
            return "undefined"
        value = self.number(interval.value, signed=isinstance(interval, Comparison))
        return f"{value} {self.limits_of(interval)}"

    def amount(self, value: float | None, *, signed: bool = False) -> str:
        unit = " points" if self.percent or self.points else ""
        return self.number(value, signed=signed) + unit

    def size(self, value: float) -> str:
        """An amount that is known not to be 0."""
        least = 10**-self.decimals / self.factor
        return self.amount(value) if self.rounded(value) else f"less than {self.amount(least)}"

    def gap(self, c: Comparison) -> str:
        return f"{self.amount(c.value, signed=True)} {self.limits(c.low, c.high)}"


PERCENT, COEFFICIENT = Scale(percent=True, decimals=1), Scale(percent=False, decimals=3)


def is_exact(interval: Interval) -> bool:
    """Whether it is about the benchmark's own items, and every one of them was scored."""
    return interval.method == EXACT and interval.covers == OWN_ITEMS


def p_value(p: float | None) -> str:
    return "n/a" if p is None else "< 0.001" if p < 0.001 else f"{p:.3f}"


def p_name(comparisons: Iterable[Comparison]) -> str:
    """It says `adjusted` only if a correction moved some p-value."""
    return "adjusted p" if any(c.p_adjusted != c.p for c in comparisons) else "p"


def percentage(level: float) -> str:
    return f"{level * 100:.4g}%" if level < 0.9999 else f"{level * 100:.10g}%"


def brackets(level: float, covers: str = "items") -> str:
    sampled = covers.replace(OWN_ITEMS, "items from this benchmark")
    return f"Brackets are {percentage(level)} intervals for the sampling of {sampled}"


def footer(brackets: str, methods: str, more: str = "") -> Block:
    return say(
        f"{brackets} ({methods}). {more}".strip(), "method", brief=f"{brackets}. -v says more."
    )


def rounded_up(number: int) -> int:
    """To two digits, for a figure that is only a guide."""
    step = 10 ** max(0, len(str(number)) - 2)
    return int(-(-number // step) * step)


def retained(c: Comparison) -> str:
    return f"{PERCENT.number(c.retained)}% {PERCENT.limits(c.retained_low, c.retained_high)}"


def relative_margin(options: Mapping[str, Any]) -> str:
    """Such as `2%`, if a call's margin is a share of the baseline's score."""
    margin = str(options.get("margin", "")).strip()
    return margin if margin.endswith("%") else ""


def side_of_margin(c: Comparison) -> str:
    """Where the interval lies. Empty with no margin, or if the verdict says that it is within."""
    if not c.margin or c.verdict == "equivalent" or c.low is None or c.high is None:
        return ""
    if c.low >= c.margin or c.high <= -c.margin:
        return "wholly beyond"
    return "within" if -c.margin < c.low and c.high < c.margin else "on both sides of"


def against_margin(c: Comparison, scale: Scale) -> str:
    """The same as a sentence."""
    if not (side := side_of_margin(c)):
        return ""
    margin = f"the margin of {scale.amount(c.margin)}"
    if is_exact(c):
        return f"That is not within {margin}."
    caution = ", but an adjusted one does not" if side == "within" else ""
    return f"The interval lies {side} {margin}{caution}."


def bleu_parts(e: Estimate) -> list[str]:
    precisions = "/".join(f"{100 * share:.1f}" for share in e.details["precisions"][:6])
    ratio = COEFFICIENT.number(e.details["length_ratio"])
    return [e.system, precisions, f"{e.details['brevity_penalty']:.3f}", ratio]


def percentile(e: Estimate, name: str, scale: Scale) -> str:
    """With `?` for a limit that takes more items to find."""
    value, *limits = (e.details[f"{name}{end}"] for end in ("", "_low", "_high"))
    low, high = ("?" if limit is None else scale.number(limit) for limit in limits)
    return f"{scale.number(value)} [{low}, {high}]"


def adding_up(
    comparisons: Sequence[Comparison], estimates: Sequence[Estimate], scale: Scale
) -> list[Comparison]:
    """With each difference as that of the two scores shown, so that a reader's sum comes out.

    That moves it by no more than its last digit, and never out of its interval.
    """
    values = {(e.system, e.slice): e.value for e in estimates}

    def shown(c: Comparison) -> Comparison:
        ours = values.get((c.system, c.slice))
        theirs = values.get((c.baseline, c.details.get("baseline_slice", c.slice)))
        if ours is None or theirs is None or not math.isclose(ours - theirs, c.value or 0):
            return c
        gap = scale.rounded(scale.rounded(ours) - scale.rounded(theirs))
        low, high = (scale.rounded(gap if end is None else end) for end in (c.low, c.high))
        fits = low <= gap <= high and (gap or c.verdict not in ("better", "worse"))
        return replace(c, value=gap) if fits else c

    return list(map(shown, comparisons))


def verdict(
    c: Comparison,
    scale: Scale,
    unit: str,
    *,
    brief: bool = False,
    with_margin: bool = False,
    with_share: bool = False,
) -> str:
    """A comparison as sentences. An inconclusive one never says that the systems are the same.

    In `brief` it is one sentence, and one more if it is inconclusive. `with_margin` says where
    the interval lies. `with_share` gives the share retained even in brief, and even for a gain.
    """
    if c.value is None:
        return f"{c.system} cannot be compared with {c.baseline}: the difference is undefined."
    margin = against_margin(c, scale) if with_margin else ""
    if is_exact(c):
        return " ".join(filter(None, (_exactly(c, scale, unit), margin)))
    gap = scale.gap(c)
    circumstance = _circumstance(c, unit) + _flips_clause(c) if brief else ""
    evidence = p_clause(c) + circumstance if brief else _evidence(c)
    if c.verdict in ("better", "worse"):
        low, high = c.low, c.high
        if c.value < 0 and low is not None and high is not None:
            low, high = -high, -low
        size = f"{scale.amount(abs(c.value))} {scale.limits(low, high)}"
        sentences = [f"{c.system} is {c.verdict} than {c.baseline} by {size}, {evidence}."]
    elif c.verdict == "equivalent":
        within = f"{c.system} is within {scale.amount(c.margin)} of {c.baseline}"
        sentences = [f"{within}: {gap}{circumstance}."]
    else:
        prospects = list(_prospects(c, scale, unit))
        if brief and "significant" in c.details:
            prospects = [_OVERLAP[c.details["significant"]]]
        sentences = [
            f"{c.system} against {c.baseline} is inconclusive: {gap}, {evidence}{caveat(c)}.",
            *(prospects[:1] if brief else prospects),
        ]
    sentences.insert(1, margin)
    if c.retained is not None:
        is_loss = c.main and c.paired and 0 < c.retained < 1
        if with_share or (is_loss and not brief):
            sentences.insert(2, f"{c.system} keeps {retained(c)} of {c.baseline}'s score.")
    if c.details.get("survives_missing") is False:
        sentences.append("Missing items may have made this result.")
    return " ".join(filter(None, sentences if brief else [*sentences, *_asides(c, unit)]))


def _exactly(c: Comparison, scale: Scale, unit: str) -> str:
    """Of a difference on every item that the claim is about."""
    where = f"on these {count(c.n, unit)}{_flips_clause(c)}"
    if not c.value:
        return f"{c.system} and {c.baseline} tie exactly {where}."
    if c.verdict == "equivalent":
        return f"{c.system} is within {scale.amount(c.margin)} of {c.baseline} {where}."
    word = "better" if (c.value > 0) == c.higher_is_better else "worse"
    return f"{c.system} is {word} than {c.baseline} by {scale.size(abs(c.value))} {where}."


def verdict_block(c: Comparison, scale: Scale, unit: str) -> Block:
    return say(verdict(c, scale, unit), brief=verdict(c, scale, unit, brief=True))


def p_clause(c: Comparison) -> str:
    p = p_value(c.p_adjusted)
    return f"p {p}" if p.startswith("<") else f"p = {p}"


def _circumstance(c: Comparison, unit: str) -> str:
    if c.details.get("significant") == "always":
        return ", whatever the overlap of their errors"
    if c.details.get("decided"):
        return f", after {c.n:,} of {count(c.details['items_available'], unit)}"
    return ""


def flips(c: Comparison) -> tuple[int, int] | None:
    """Of right-or-wrong items, how many the system turns for the better, and for the worse."""
    if "system_only" not in c.details:
        return None
    higher, lower = c.details["system_only"], c.details["baseline_only"]
    return (higher, lower) if c.higher_is_better else (lower, higher)


def signed_flips(c: Comparison) -> str:
    return "+{:,} −{:,}".format(*both) if (both := flips(c)) else ""


def _flips_clause(c: Comparison) -> str:
    return " (flips: {:,} better, {:,} worse)".format(*both) if (both := flips(c)) else ""


def _evidence(c: Comparison) -> str:
    p = p_value(c.p_adjusted)
    how = [c.test]
    if c.paired and "paired" not in c.test:
        how.insert(0, "paired")
    if p != p_value(c.p):
        how.append(f"{p_value(c.p)} before correction")
    return f"{p_clause(c)} ({', '.join(how)})"


def _items_needed(c: Comparison, unit: str) -> str:
    """Never one number, as that swings tenfold and more with the luck in the gap."""
    low, seen, high = (
        rounded_up(n or 0) for n in (c.items_needed_low, c.items_needed, c.items_needed_high)
    )
    least = count(low, unit) if (c.items_needed_low or 0) > c.n + 1 else f"a few more {unit}s"
    most = f"{high:,}" if high else "any number"
    return (
        f"Settling it could take from {least} to {most}: about {seen:,} if the gap is as large as "
        "it looks."
    )


def is_unadjusted(c: Comparison) -> bool:
    """Whether the interval seems to settle what the corrected verdict leaves open."""
    if c.verdict != "inconclusive" or c.low is None or c.high is None:
        return False
    corrected = c.p is not None and c.p < 1 - c.level and not c.significant
    within = c.margin is not None and -c.margin < c.low and c.high < c.margin
    return within or (corrected and not c.low <= 0 <= c.high)


def caveat(c: Comparison) -> str:
    """What ends the sentence of such a verdict."""
    clause = "; the interval is not adjusted for the number of comparisons"
    return clause if is_unadjusted(c) else ""


def unadjusted(comparisons: Iterable[Comparison]) -> Block:
    """What goes under a table of verdicts."""
    return say(UNADJUSTED) if any(map(is_unadjusted, comparisons)) else []


def _needs_seeds(c: Comparison) -> bool:
    """With no forecast of items, whether the seeds' variance is why. A tie has none either."""
    is_bare_tie = c.value == 0 and not c.margin
    return "seeds" in c.covers and c.se != 0 and not (is_bare_tie or "ranks_disagree" in c.details)


def _prospects(c: Comparison, scale: Scale, unit: str) -> Iterable[str]:
    if c.details.get("ranks_disagree"):
        yield "The ranks favour one system, and the mean the other."
    if c.items_for_margin is not None and c.items_for_margin > c.n + 1:
        needed = count(rounded_up(c.items_for_margin), unit)
        yield f"About {needed} would find a gap as large as the margin, or show a tie within it."
    elif c.items_needed is not None:
        yield _items_needed(c, unit)
    elif _needs_seeds(c):
        yield "It would take more seeds to settle it."
    elif c.margin is None and c.value == 0:
        yield "To show that any gap is too small to matter, pass --margin."
    if c.detectable is not None:
        yield f"This much data finds a gap of {scale.amount(c.detectable)} four times in five."


def _asides(c: Comparison, unit: str) -> Iterable[str]:
    if both := flips(c):
        yield f"{count(both[0], unit)} flipped for the better, and {both[1]:,} for the worse."
    if significant := c.details.get("significant"):
        yield _OVERLAP[significant]
    elif "decided" in c.details:
        available = c.details["items_available"]
        if c.details["decided"]:
            yield f"Decided after {c.n:,} of {count(available, unit)} ({c.n / available:.1%})."
        else:
            yield f"All {count(available, unit)} were used."
    elif c.main and c.pairing_gain is not None and c.pairing_gain >= 1.15:
        yield f"Unpaired, it would take {c.pairing_gain:.1f} times the {unit}s to be as precise."


def without_options(text: str) -> str:
    """What another command says, without its advice on options that only that command has."""
    sentences = re.split(r"(?<=\.) ", text)
    return " ".join(sentence for sentence in sentences if not re.search(r" --[a-z]", sentence))
