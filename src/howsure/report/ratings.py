"""The result of `rank`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from howsure.core.errors import count, listing
from howsure.core.findings import Comparison, Estimate, Findings
from howsure.core.judgments import POSITION
from howsure.report import columns, wording
from howsure.report.parts import Block, Table, Text, say
from howsure.report.wording import Scale

_FEW, _NEIGHBOURS = 3, 5
_RATE = Scale(percent=True, decimals=1)


def blocks(findings: Findings) -> Iterator[Block]:
    for place in dict.fromkeys(estimate.slice for estimate in findings.estimates):
        ranked = [e for e in findings.estimates if e.slice == place]
        comparisons = [c for c in findings.comparisons if c.slice == place]
        scale = scale_of(ranked)
        yield say(_heading(ranked), "heading")
        yield [board(ranked, scale)]
        for effect in findings.extra["controls"]:
            if effect["slice"] == place:
                yield say(_effect(effect, scale))
        if place is None or place.startswith("group="):
            yield from _verdicts(ranked, comparisons, scale)
            if pairs := [pair for pair in findings.extra["next_pairs"] if pair["slice"] == place]:
                rows = [
                    [_pair(pair["a"], pair["b"]), f"{pair['votes']:,} so far"] for pair in pairs
                ]
                yield [Text("More votes would help most on:"), Table(rows, "<>")]
    free = [e for e in findings.estimates if e.se != 0]
    anchor = next((e.system for e in findings.estimates if e.se == 0), None)
    origin = f"the gap to {anchor}" if anchor else "the gap to the mean"
    covers = (
        free[0].covers if free[0].clusters is None else f"each {free[0].covers}'s votes together"
    )
    yield wording.footer(
        f"Brackets are {wording.percentage(free[0].level)} intervals of {origin}, for the "
        f"sampling of {covers}",
        "; ".join(dict.fromkeys(e.method for e in free)),
        "A board's ranks hold for all its systems at once. 400 points are odds of 10 to 1.",
    )


def headlines(findings: Findings) -> Iterator[str]:
    place = findings.estimates[0].slice
    ranked = [e for e in findings.estimates if e.slice == place]
    best, scale = ranked[0], scale_of(ranked)
    if len(own := [c for c in findings.comparisons if c.slice == place]) == 1:
        yield wording.verdict(
            wording.adding_up(own, ranked, scale)[0], replace(scale, points=True), "vote"
        )
        return
    close = [e.system for e in ranked[1:] if e.details["rank_low"] == 1]
    yield (
        f"{best.system} has the highest rating{f' in {place}' * bool(place)}, "
        f"{scale.number(best.value)} {limits(best, scale)}. "
        + (
            f"{listing(close)} may also be first."
            if close
            else "It is shown to be ahead of every other system there."
        )
    )


def scale_of(ranked: Sequence[Estimate]) -> Scale:
    return Scale(percent=False, decimals=min(1, Scale.fitting(ranked, False).decimals))


def limits(e: Estimate, scale: Scale) -> str:
    return "[fixed]" if e.se == 0 else scale.limits(e.low, e.high)


def _pair(first: str, second: str) -> str:
    return f"{columns.shortened(first, 19)} vs {columns.shortened(second, 19)}"


def _heading(ranked: Sequence[Estimate]) -> str:
    first = ranked[0]
    size = count(sum(e.n for e in ranked) // 2, "vote")
    size += f" in {count(first.clusters, 'cluster')}" if first.clusters else ""
    parts = first.task, first.slice, "Bradley-Terry rating", size, count(len(ranked), "system")
    return " · ".join(filter(None, parts))


def rank_range(e: Estimate) -> str:
    return "-".join(dict.fromkeys(str(e.details[key]) for key in ("rank_low", "rank_high")))


def board(ranked: Sequence[Estimate], scale: Scale) -> Table:
    rows = [
        [e.system, rank_range(e), scale.number(e.value), limits(e, scale), f"{e.n:,}"]
        for e in ranked
    ]
    return Table(
        rows, "<>><>", ["", "rank", "rating", "", "votes"], drawn=ranked, room=columns.WIDTH
    )


def _effect(effect: Mapping[str, Any], scale: Scale) -> str:
    what = (
        "Being shown first"
        if effect["name"] == POSITION
        else f"Twice the other answer's {effect['name']}"
    )
    size = (
        f"{scale.number(effect['value'], signed=True)} points "
        f"{scale.limits(effect['low'], effect['high'])}"
    )
    return f"{what} is worth {size}. The ratings are with that taken out."


def _verdicts(
    ranked: Sequence[Estimate], comparisons: Sequence[Comparison], scale: Scale
) -> Iterator[Block]:
    if not comparisons:
        return
    shown, title = comparisons, "The win rate that the ratings predict, with a tie as half a win:"
    if len(comparisons) <= _FEW:
        for comparison in wording.adding_up(comparisons, ranked, scale):
            yield wording.said_verdict(comparison, replace(scale, points=True), "vote")
    elif len({c.baseline for c in comparisons}) > 1:
        apart = sum(c.verdict in ("better", "worse") for c in comparisons)
        neighbours = set(pairwise(e.system for e in ranked[: _NEIGHBOURS + 1]))
        shown = [c for c in comparisons if (c.system, c.baseline) in neighbours]
        title = (
            f"{apart:,} of {len(comparisons):,} pairs can be told apart. --json has every pair, "
            "and --baseline those of one system. The predicted win rates at the top, with a tie as "
            "half a win:"
        )
    rows = [
        [
            _pair(c.system, c.baseline),
            f"{_RATE.number(c.details['win_rate'])}%",
            _RATE.limits(c.details["win_rate_low"], c.details["win_rate_high"]),
            c.verdict,
        ]
        for c in shown
    ]
    yield [Text(title), Table(rows, "<><<"), *wording.unadjusted(shown)]
