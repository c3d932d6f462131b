"""The section for systems on two parts of the items."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from howsure.core.errors import listing
from howsure.core.findings import Comparison, Findings
from howsure.core.grouping import grouped
from howsure.report import plots, wording
from howsure.report.figures import Picture, drawn, factor, point_of
from howsure.report.parts import Block, Text, TextTable, say
from howsure.report.plots import Point
from howsure.report.scores import Page
from howsure.report.sections import Row, Section, json_of
from howsure.report.wording import Scale

_FEW = 3


@dataclass(frozen=True, kw_only=True)
class SplitSection(Section):
    key, heading, scored = "contrast", "Before and after a date", False

    slices: Sequence[str]
    periods: Sequence[Row] | None = None
    """For a split at a date, each system's score by day, month or year."""

    def to_dict(self) -> dict[str, Any]:
        return {self.key: json_of(self, without=["periods"] if self.periods is None else [])}

    def blocks(self, findings: Findings) -> Iterator[Block]:
        slices = self.slices
        metrics = {(e.task, e.metric.name): e.metric for e in findings.evidence}
        parted = [e for e in findings.estimates if e.slice in slices]
        for place, own in grouped(parted, lambda e: (e.task, e.metric)).items():
            scale = Scale.fitting(own, metrics[place].percent)
            cells = {(e.system, e.slice): scale.interval(e) for e in own}
            sizes = [f"{max((e.n for e in own if e.slice == s), default=0):,}" for s in slices]
            rows = [
                [system, *(cells.get((system, s), "") for s in slices)]
                for system in dict.fromkeys(e.system for e in own)
            ]
            columns = listing(dict.fromkeys(e.details.get("column", e.metric) for e in own), most=4)
            named = "" if columns == place[1] else f" · column {columns}"
            lower = "" if metrics[place].higher_is_better else " · lower is better"
            yield say(" · ".join(place) + named + lower, "heading")
            yield [TextTable([["items", *sizes], *rows], "<>>", ["", *map(part, slices)])]
            changes = [c for c in findings.comparisons if (c.task, c.metric) == place]
            changes = wording.adding_up(changes, own, scale)
            for relative, some in grouped(changes, lambda c: c.system != c.baseline).items():
                yield from _changes(some, scale, relative=relative)
        methods = "; ".join(dict.fromkeys(c.method for c in findings.comparisons))
        if methods:
            yield wording.footer(wording.brackets(findings.comparisons[0].level), methods)

    def pictures(self, findings: Findings, page: Page | None) -> Iterator[Picture]:
        page = Page(findings)
        parted = [e for e in findings.estimates if e.slice in self.slices]
        for task, own in grouped(parted, lambda e: e.task).items():
            first = own[0]
            times, changes = factor(page, first), page.comparisons.get(first.place, [])
            fall = {c.system: c.value or 0.0 for c in changes if c.system == c.baseline}
            if periods := [row for row in self.periods or () if row["task"] == task]:
                yield _timeline(periods, fall, times, page.label(first), self.slices[1])
            yield from drawn(
                sorted(
                    (e for e in own if e.place == first.place), key=lambda e: fall.get(e.system, 0)
                ),
                lambda e: point_of(e, e.system, factor(page, e), series=part(str(e.slice))),
                page.label(first),
                f"Scores on the two parts of {task}",
            )


def part(name: str) -> str:
    """A slice in words."""
    for start, words in (("date<", "before "), ("date>=", "from "), ("overlap=", "")):
        if name.startswith(start):
            return words + name.removeprefix(start)
    return name


def _items(c: Comparison) -> str:
    first, second = (part(str(name)) for name in (c.details["baseline_slice"], c.slice))
    if second.startswith("from"):
        return f"on items {second} than {first.split()[0]}"
    return f"on {second} items than on {first} ones"


def sentence(c: Comparison, scale: Scale) -> str:
    gap = f"{scale.amount(c.value, signed=True)} {scale.limits(c.low, c.high)}"
    p = wording.p_value(c.p_adjusted)
    who, up, down = c.system, "better", "worse"
    if c.system != c.baseline:
        who, up, down = f"{c.system}'s lead over {c.baseline}", "larger", "smaller"
    said = {
        "better": f"is {up}",
        "worse": f"is {down}",
        "inconclusive": f"is not shown to be {up} or {down}",
        "equivalent": f"differs by less than {scale.amount(c.margin)}",
    }[c.verdict]
    finds = c.verdict == "inconclusive" and c.detectable is not None
    evidence = f"p {p if p[0] == '<' else f'= {p}'}{wording.caveat(c)}"
    return f"{who} {said} {_items(c)}: {gap}, {evidence}." + (
        f" This much data finds a gap of {scale.amount(c.detectable)} four times in five." * finds
    )


def _changes(changes: Sequence[Comparison], scale: Scale, *, relative: bool) -> Iterator[Block]:
    if len(changes) <= _FEW:
        yield from (say(sentence(c, scale), "verdict") for c in changes)
        return
    worse, better = (sum(c.verdict == word for c in changes) for word in ("worse", "better"))
    if not relative:
        yield say(
            f"Of {len(changes):,} systems, {worse:,} are shown to be worse {_items(changes[0])}, "
            f"and {better:,} better.",
            "verdict",
        )
    title = (
        f"The change in each lead over {changes[0].baseline}:"
        if relative
        else "Each system's change:"
    )
    rows = [
        [c.system, scale.interval(c), wording.p_value(c.p_adjusted), c.verdict] for c in changes
    ]
    table = TextTable(rows, "<>><", ["", "change", "adjusted p", "verdict"])
    yield [Text(title), table, *wording.unadjusted(changes)]


def _timeline(
    periods: Sequence[Row], fall: Mapping[str, float], times: int, axis: str, side: str
) -> Picture:
    systems = sorted(dict.fromkeys(row["system"] for row in periods), key=lambda s: fall.get(s, 0))
    shown = systems if len(systems) <= 4 else [*systems[:2], *systems[-2:]]
    points = [
        Point(
            row["period"],
            *(x and x * times for x in (row["value"], row["low"], row["high"])),
            series=row["system"],
        )  # type: ignore[misc]
        for row in periods
        if row["system"] in shown and row["value"] is not None
    ]
    earlier = {p.name for p in points if p.name < side.removeprefix("date>=")[: len(p.name)]}
    which = " Shown are the two lowest and the two highest changes." * (shown != systems)
    caption = f"Scores by the items' date, with their intervals. The line is at the split.{which}"
    return Picture(plots.timeline(points, axis, len(earlier)), caption)
