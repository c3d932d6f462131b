"""The section for a split of the items: each system's scores on the two parts, and the change."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from howsure.core.errors import listing
from howsure.core.findings import Comparison, Findings
from howsure.core.grouping import grouped
from howsure.core.task_names import is_named, on_task
from howsure.report import plots, wording
from howsure.report.figures import Picture, drawn, point_at, point_of
from howsure.report.headlines import score_in_words
from howsure.report.page import FEW, Page
from howsure.report.parts import Block, Text, named_rows, say
from howsure.report.plots import Heads
from howsure.report.sections import Row, Section, json_of
from howsure.report.wording import Scale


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
        for place, estimates in grouped(parted, lambda e: (e.task, e.metric)).items():
            scale = Scale.fitting(estimates, metrics[place].percent)
            cells = {(e.system, e.slice): scale.interval(e) for e in estimates}
            sizes = [
                f"{max((e.n for e in estimates if e.slice == s), default=0):,}" for s in slices
            ]
            rows = [
                [system, *(cells.get((system, s), "") for s in slices)]
                for system in dict.fromkeys(e.system for e in estimates)
            ]
            columns = listing(
                dict.fromkeys(e.details.get("column", e.metric) for e in estimates), most=4
            )
            named = "" if columns == place[1] else f" · column {columns}"
            lower = "" if metrics[place].higher_is_better else " · lower is better"
            heading = " · ".join(place if is_named(place[0]) else place[1:])
            yield say(heading + named + lower, "heading")
            yield [named_rows("system", [["items", *sizes], *rows], "<>>", *map(part, slices))]
            changes = [c for c in findings.comparisons if (c.task, c.metric) == place]
            changes = wording.adding_up(changes, estimates, scale)
            for relative, some in grouped(changes, lambda c: c.system != c.baseline).items():
                yield from _changes(some, scale, columns, relative=relative)
        methods = "; ".join(dict.fromkeys(c.method for c in findings.comparisons))
        if methods:
            yield wording.footer(wording.brackets(findings.comparisons[0].level), methods)

    def pictures(self, findings: Findings, page: Page | None) -> Iterator[Picture]:
        page = Page(findings)
        parted = [e for e in findings.estimates if e.slice in self.slices]
        for task, estimates in grouped(parted, lambda e: e.task).items():
            first = estimates[0]
            scale, changes = page.scale(first), page.comparisons.get(first.place, [])
            fall = {c.system: c.value or 0.0 for c in changes if c.system == c.baseline}
            if periods := [row for row in self.periods or () if row["task"] == task]:
                yield _timeline(periods, fall, scale, page.label(first), self.slices[1])
            yield from drawn(
                sorted(
                    (e for e in estimates if e.place == first.place),
                    key=lambda e: fall.get(e.system, 0),
                ),
                lambda e: point_of(e, e.system, page.scale(e), series=part(str(e.slice))),
                page.label(first),
                f"Scores on the two parts{on_task(task, 'of')}",
                heads=Heads(series="items"),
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


def _verdict(c: Comparison, scale: Scale, metric: str) -> Block:
    who, up, down = c.system, "better", "worse"
    if c.system != c.baseline:
        who, up, down = f"{c.system}'s lead over {c.baseline}", "larger", "smaller"
    outcome = {
        "better": f"is {up}",
        "worse": f"is {down}",
        "inconclusive": f"is not shown to be {up} or {down}",
        "equivalent": f"differs by less than {scale.amount(c.margin)}",
    }[c.verdict]
    evidence = f"{scale.gap(c)}, {wording.p_clause(c)}{wording.caveat(c)}"
    text = f"{who} {outcome} {_items(c)}: {evidence}."
    if c.verdict == "inconclusive" and c.detectable is not None:
        text += f" This much data finds a gap of {scale.amount(c.detectable)} four times in five."
    change = score_in_words(c, scale, signed=True)
    headline = f"In {metric}, {who} {outcome} {_items(c)}. The change is {change}."
    return say(text, "verdict", headline=headline)


def _changes(
    changes: Sequence[Comparison], scale: Scale, metric: str, *, relative: bool
) -> Iterator[Block]:
    if len(changes) <= FEW:
        yield from (_verdict(c, scale, metric) for c in changes)
        return
    worse, better = (sum(c.verdict == word for c in changes) for word in ("worse", "better"))
    if not relative:
        yield say(
            f"Of {len(changes):,} systems, {worse:,} are shown to be worse {_items(changes[0])}, "
            f"and {better:,} better, in {metric}.",
            "verdict",
        )
    lead = f"The change in each lead over {changes[0].baseline}:"
    title = lead if relative else "Each system's change:"
    rows = [
        [c.system, scale.interval(c), wording.p_value(c.p_adjusted), c.verdict] for c in changes
    ]
    table = named_rows("system", rows, "<>><", "change", wording.p_name(changes), "verdict")
    yield [Text(title), table, *wording.unadjusted(changes)]


def _timeline(
    periods: Sequence[Row], fall: Mapping[str, float], scale: Scale, axis: str, side: str
) -> Picture:
    systems = sorted(dict.fromkeys(row["system"] for row in periods), key=lambda s: fall.get(s, 0))
    shown = systems if len(systems) <= 4 else [*systems[:2], *systems[-2:]]
    points = []
    for row in periods:
        if row["system"] in shown and row["value"] is not None:
            figures = row["value"], row["low"], row["high"]
            points.append(point_at(row["period"], figures, scale, series=row["system"]))
    earlier = {p.name for p in points if p.name < side.removeprefix("date>=")[: len(p.name)]}
    which = " Shown are the two lowest and the two highest changes." if shown != systems else ""
    caption = f"Scores by the items' date, with their intervals. The line is at the split.{which}"
    return Picture(plots.timeline(points, axis, len(earlier)), caption)
