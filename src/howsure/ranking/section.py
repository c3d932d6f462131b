"""The result of `rank`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

from howsure.core import defaults
from howsure.core.errors import count, listing
from howsure.core.findings import Comparison, Estimate, Findings
from howsure.core.grouping import grouped
from howsure.ranking.votes import POSITION
from howsure.report import wording
from howsure.report.columns import WIDTH
from howsure.report.figures import Picture, drawn, point_of
from howsure.report.headlines import in_words, score_in_words
from howsure.report.leaderboard import rank_range
from howsure.report.page import FEW, Page
from howsure.report.paper import Cell, Paper, PaperColumn
from howsure.report.parts import Block, Text, TextTable, say
from howsure.report.plots import Heads, Point
from howsure.report.sections import Row, Section
from howsure.report.wording import PERCENT, Scale

_NEIGHBOURS = 5


@dataclass(frozen=True, kw_only=True)
class RankingSection(Section):
    heading, scored = "Ranking", False

    controls: Sequence[Row]
    """Each style's effect, in rating points."""
    next_pairs: Sequence[Row]
    """Those on which more votes would help most."""

    def blocks(self, findings: Findings) -> Iterator[Block]:
        for place in dict.fromkeys(estimate.slice for estimate in findings.estimates):
            ranked = [e for e in findings.estimates if e.slice == place]
            comparisons = [c for c in findings.comparisons if c.slice == place]
            scale = scale_of(ranked)
            yield say(_heading(ranked), "heading")
            yield [ratings_table(ranked, scale)]
            for effect in self.controls:
                if effect["slice"] == place:
                    yield say(_effect(effect, scale))
            if place is None or place.startswith("group="):
                yield from _verdicts(ranked, comparisons, scale)
                if pairs := [pair for pair in self.next_pairs if pair["slice"] == place]:
                    rows = [[p["a"], f"vs {p['b']}", f"{p['votes']:,} so far"] for p in pairs]
                    yield [Text("More votes would help most on:"), _of_pairs(rows, ">", "votes")]
        free = [e for e in findings.estimates if e.se != 0]
        anchor = next((e.system for e in findings.estimates if e.se == 0), None)
        origin = f"the gap to {anchor}" if anchor else "the gap to the mean"
        covers = free[0].covers
        if free[0].clusters is not None:
            covers = f"each {covers}'s votes together"
        yield wording.footer(
            f"Brackets are {wording.percentage(free[0].level)} intervals of {origin}, for the "
            f"sampling of {covers}",
            "; ".join(dict.fromkeys(e.method for e in free)),
            "A board's ranks hold for all its systems at once. 400 points are odds of 10 to 1.",
        )

    def headlines(self, findings: Findings, page: Page | None) -> Iterator[Text]:
        place = findings.estimates[0].slice
        ranked = [e for e in findings.estimates if e.slice == place]
        best, scale = ranked[0], scale_of(ranked)
        if len(comparisons := [c for c in findings.comparisons if c.slice == place]) == 1:
            (gap,), points = (
                wording.adding_up(comparisons, ranked, scale),
                replace(scale, points=True),
            )
            headline = in_words(gap, points, f"the rating from votes{in_slice(place)}")
            yield Text(wording.verdict(gap, points, "vote"), headline=headline)
            return
        close = [e.system for e in ranked[1:] if e.details["rank_low"] == 1]
        rating = (
            f"fixed at {scale.number(best.value)}" if best.se == 0 else score_in_words(best, scale)
        )
        yield Text(
            f"{best.system} has the highest rating from votes{in_slice(place)}, {rating}. "
            + (
                f"{listing(close)} may also be first."
                if close
                else "It is shown to be ahead of every other system there."
            )
        )

    def procedure(self) -> Iterator[str]:
        yield "Ratings are from a Bradley-Terry model of the votes, with a tie as half a win."

    def testing(self, findings: Findings, page: Page | None, options: Row) -> Iterator[str]:
        return super().testing(findings, page, {"resamples": defaults.RANK_RESAMPLES, **options})

    def pictures(self, findings: Findings, page: Page | None) -> Iterator[Picture]:
        for place, ranked in grouped(findings.estimates, lambda e: e.slice).items():
            yield from drawn(
                ranked,
                partial(_point, scale=scale_of(ranked)),
                "Bradley-Terry rating",
                f"Ratings{in_slice(place)}, and the ranks that each system may hold",
                heads=Heads(aside="rank"),
            )

    def paper(self, findings: Findings, page: Page | None) -> Paper:
        estimates, columns = findings.estimates, []
        for place, ranked in grouped(estimates, lambda e: e.slice).items():
            scale = scale_of(ranked)
            cells = {
                e.system: Cell(scale.number(e.value), limits(e, scale), e.details["rank_low"] == 1)
                for e in ranked
            }
            ranks = {e.system: Cell(rank_range(e), "") for e in ranked}
            columns += [
                PaperColumn((place or "", "rating"), cells),
                PaperColumn((place or "", "rank"), ranks),
            ]
        caption = (
            f"Bradley-Terry ratings with {wording.percentage(estimates[0].level)} intervals, and "
            "ranks that hold for all systems at once. Bold: each system that may be first."
        )
        return Paper(list(dict.fromkeys(e.system for e in estimates)), columns, caption)


def in_slice(name: str | None) -> str:
    return f" in {name}" if name else ""


def scale_of(ranked: Sequence[Estimate]) -> Scale:
    return Scale(percent=False, decimals=min(1, Scale.fitting(ranked, False).decimals))


def limits(e: Estimate, scale: Scale) -> str:
    return "[fixed]" if e.se == 0 else scale.limits(e.low, e.high)


def _of_pairs(rows: Sequence[Sequence[str]], align: str, *head: str) -> TextTable:
    return TextTable(rows, f"<<{align}", roomy_head=["system", "against", *head], names=2)


def _point(e: Estimate, scale: Scale) -> Point:
    text = f"{scale.number(e.value)} {limits(e, scale)}"
    return point_of(e, e.system, scale, text=text, aside=rank_range(e))


def _heading(ranked: Sequence[Estimate]) -> str:
    first = ranked[0]
    size = count(sum(e.n for e in ranked) // 2, "vote")
    size += f" in {count(first.clusters, 'cluster')}" if first.clusters else ""
    parts = first.task, first.slice, "Bradley-Terry rating", size, count(len(ranked), "system")
    return " · ".join(filter(None, parts))


def ratings_table(ranked: Sequence[Estimate], scale: Scale) -> TextTable:
    rows = [
        [e.system, rank_range(e), scale.number(e.value), limits(e, scale), f"{e.n:,}"]
        for e in ranked
    ]
    head = ["", "rank", "rating", "", "votes"]
    roomy_head = ["system", "rank", "rating", "interval", "votes"]
    return TextTable(rows, "<>><>", head, roomy_head, drawn=ranked, room=WIDTH)


def _effect(effect: Row, scale: Scale) -> str:
    name, value = effect["name"], scale.number(effect["value"], signed=True)
    what = "Being shown first" if name == POSITION else f"Twice the other answer's {name}"
    size = f"{value} points {scale.limits(effect['low'], effect['high'])}"
    return f"{what} is worth {size}. The ratings are with that taken out."


def _verdicts(
    ranked: Sequence[Estimate], comparisons: Sequence[Comparison], scale: Scale
) -> Iterator[Block]:
    if not comparisons:
        return
    shown, title = comparisons, "The win rate that the ratings predict, with a tie as half a win:"
    if len(comparisons) <= FEW:
        for comparison in wording.adding_up(comparisons, ranked, scale):
            yield wording.verdict_block(comparison, replace(scale, points=True), "vote")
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
            c.system,
            f"vs {c.baseline}",
            f"{PERCENT.number(c.details['win_rate'])}%",
            PERCENT.limits(c.details["win_rate_low"], c.details["win_rate_high"]),
            c.verdict,
        ]
        for c in shown
    ]
    yield [
        Text(title),
        _of_pairs(rows, "><<", "win rate", "interval", "verdict"),
        *wording.unadjusted(shown),
    ]
