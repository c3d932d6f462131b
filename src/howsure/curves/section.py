"""The section of `--x`: each curve as a chart, a table and a sentence, and as a figure."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from howsure.core.errors import count, listing
from howsure.core.findings import Estimate, Findings
from howsure.core.grouping import grouped
from howsure.core.quantities import as_quantity
from howsure.core.task_names import on_task
from howsure.curves.chart import chart, log_unit, spans_powers
from howsure.curves.curve import Curve, CurvePoint, Plateau
from howsure.report import methods, plots, wording
from howsure.report.columns import WIDTH
from howsure.report.figures import Picture, point_at
from howsure.report.headlines import measure_of
from howsure.report.leaderboard import board
from howsure.report.page import Page
from howsure.report.parts import Block, Role, Text, TextTable, detail, grid, named_rows, say
from howsure.report.plots import Point
from howsure.report.sections import Row, Section, json_of
from howsure.report.wording import Scale

_MOST_CURVES, _MOST_ROWS = 8, 12
"""With more, a terminal draws only the first task's curves; or leaves their numbers for -v."""


@dataclass(frozen=True, kw_only=True)
class CurvesSection(Section):
    curves: Sequence[Curve]
    is_compared: bool
    """Whether the result's comparisons are those of all its systems, as without `--x`."""

    def to_dict(self) -> dict[str, Any]:
        return json_of(self, without=["is_compared"])

    def title(self, findings: Findings) -> str:
        return f"{super().title(findings)}, against {self.curves[0].x}"

    def _main(self, page: Page) -> list[list[Curve]]:
        """For each task, the curves of its main metric."""
        by_place = grouped(self.curves, lambda curve: (curve.task, curve.metric))
        return [by_place[place] for first, *_ in page.main() if (place := first.place) in by_place]

    def blocks(self, findings: Findings) -> Iterator[Block]:
        page = Page(findings)
        main = self._main(page)
        are_many = sum(map(len, main)) > _MOST_CURVES
        for place, curves in grouped(self.curves, lambda c: (c.task, c.metric)).items():
            whole = [e for e in page.estimates[place] if e.slice is None]
            blocks = [say(f"{page.heading(whole)} · against {curves[0].x}", "heading")]
            if curves[0].is_trade_off:
                blocks += _trade_off(curves[0], whole, page, is_verdict=curves in main)
            else:
                is_drawn = not are_many or curves == main[0]
                is_verdict = curves in main and not are_many
                blocks += _along(curves, whole, page, is_drawn=is_drawn, is_verdict=is_verdict)
            yield from blocks if curves in main else map(detail, blocks)
        yield from super().blocks(findings) if self.is_compared else [page.footer()]

    def headlines(self, findings: Findings, page: Page | None) -> Iterable[Text]:
        if self.is_compared:
            yield from super().headlines(findings, page)
        curves = [curve for group in self._main(page) for curve in group] if page else []
        if page and len(curves) > _MOST_CURVES:
            metrics = listing(dict.fromkeys(page.label(first) for first, *_ in page.main()))
            yield Text(
                f"These are {count(len(curves), 'curve')} of {metrics}. The tables give the point "
                "of each from which no further gain is shown, and how much it may still gain."
            )

    def testing(self, findings: Findings, page: Page | None, options: Row) -> Iterator[str]:
        if self.is_compared or self.curves[0].is_trade_off:
            yield from super().testing(findings, page, options)
        if not self.curves[0].is_trade_off:
            tests = "; ".join(dict.fromkeys(c.test for c in findings.comparisons))
            how = "without" if options.get("correction") == "none" else "with"
            yield (
                f"Along a curve, each point in turn was tested against all later ones ({tests}), "
                f"{how} a correction for their number, up to the first that none of them beat."
            )
            yield from methods.ranked(findings)

    def pictures(self, findings: Findings, page: Page | None) -> Iterator[Picture]:
        for curves in self._main(page) if page else ():
            assert page is not None
            yield _picture(curves, page)


def _along(
    curves: Sequence[Curve],
    estimates: Sequence[Estimate],
    page: Page,
    *,
    is_drawn: bool,
    is_verdict: bool,
) -> Iterator[Block]:
    scale, x = page.scale(estimates[0]), curves[0].x
    lines = [curve for curve in curves if curve.points[0].x < curve.points[-1].x]
    for curve in lines:
        drawing = [Text(line, "chart") for line in chart(curve.points, scale, x)]
        title = [Text(curve.series, "chart")] if len(lines) > 1 else []
        yield [*title, *drawing] if is_drawn else detail([*title, *drawing])
        if is_verdict:
            is_exact = all(map(wording.is_exact, estimates))
            text = _sentence(curve, page, is_named=len(lines) > 1, is_exact=is_exact)
            yield _verdict(text, estimates[0], page, "verdict")
    by_system = {e.system: e for e in estimates}
    if lines:
        numbers = _numbers(lines, by_system, scale)
        is_short = is_drawn and sum(len(curve.points) for curve in lines) <= _MOST_ROWS
        yield numbers if is_short else detail(numbers)
    if lines and not is_verdict:
        rows = [
            [c.series, scale.interval(by_system[c.points[-1].system]), *_plateau(c, page)]
            for c in lines
        ]
        head = f"at the last {x}", "no gain shown from", "may gain"
        yield [named_rows("curve", rows, "<>>>", *head)]
    on_lines = {point.system for curve in lines for point in curve.points}
    if others := [e for e in estimates if e.system not in on_lines]:
        rows = [[e.system, scale.interval(e)] for e in others]
        yield [Text("On no curve:"), TextTable(rows, "<>", roomy_head=["system", "score"])]


def _numbers(curves: Sequence[Curve], estimates: dict[str, Estimate], scale: Scale) -> Block:
    """A row for each point, and with several curves a column for each."""
    points = [(curve.series, point) for curve in curves for point in curve.points]
    scores = {point.system: scale.interval(estimates[point.system]) for _, point in points}
    cells = {(as_quantity(p.x), series): scores[p.system] for series, p in points}
    if len(curves) > 1 and len(cells) == len(points):
        xs = dict.fromkeys(map(as_quantity, sorted(point.x for _, point in points)))
        return grid(curves[0].x, list(xs), [curve.series for curve in curves], cells)
    rows = [[p.system, as_quantity(p.x), scores[p.system]] for _, p in points]
    head = ["system", curves[0].x, "score"]
    if len(curves) > 1 or not curves[0].series:
        return [TextTable(rows, "<>>", head)]
    return [TextTable([row[1:] for row in rows], ">>", head[1:])]


def _verdict(text: str, score: Estimate, page: Page, role: Role) -> Block:
    """A report gives it away from its heading."""
    headline = f"By {measure_of(page, score)}: {text}" if role == "verdict" else ""
    return say(f"{score.task}: {text}" if len(page.main()) > 1 else text, role, headline=headline)


def _plateau(curve: Curve, page: Page) -> tuple[str, str]:
    if curve.plateau is None:
        return "still gaining" if curve.tested else "not tested", ""
    gain, _ = _outlook(curve, curve.plateau, page)
    return as_quantity(curve.plateau.x), page.scales[curve.task, curve.metric].number(gain)


def _outlook(curve: Curve, plateau: Plateau, page: Page) -> tuple[float, bool]:
    """The most that is left to gain, and whether the data are too noisy to speak of a plateau.

    They are if they rule out no possible gain, or if a later score beats the plateau's interval.
    """
    place = curve.task, curve.metric
    point = next(point for point in curve.points if point.system == plateau.system)
    estimate, metric = page.estimates[place][0], page.metrics.get(place)
    lowest, highest = (metric.bounds if metric else (0.0, 1.0)) or (-math.inf, math.inf)
    later = [other.value for other in curve.points if other.x > point.x]
    if page.higher_is_better(estimate):
        room, is_beaten = highest - point.value, point.high is not None and max(later) > point.high
    else:
        room, is_beaten = point.value - lowest, point.low is not None and min(later) < point.low
    gain = min(plateau.most_gain, room)
    margin = max((c.margin or 0.0 for c in page.compared(estimate)), default=0.0)
    return gain, gain > margin and (is_beaten or gain == room)


def _sentence(curve: Curve, page: Page, *, is_named: bool, is_exact: bool) -> str:
    whose = f"For {curve.series or 'the others'}, " if is_named else ""
    tests = "by paired tests" if curve.paired else "by unpaired tests"
    tests = "on these items" if is_exact else tests
    last = f"{curve.x} {as_quantity(curve.points[-1].x)}"
    if not (plateau := curve.plateau):
        text = f"{whose}a gain is shown up to the last point, {last}, {tests}."
        text = text if curve.tested else f"{whose}gains cannot be tested, for want of intervals."
        return text[0].upper() + text[1:]
    scale, start = page.scales[curve.task, curve.metric], f"{curve.x} {as_quantity(plateau.x)}"
    gain, is_too_noisy = _outlook(curve, plateau, page)
    text = f"{whose}no further gain is shown from {start} on, {tests}."
    if is_too_noisy:
        text = f"{whose}the data are too noisy to tell where the gains end. None is shown from "
        text += f"{start} on, {tests}."
    if scale.rounded(gain):
        text += f" A later point may still be up to {scale.amount(gain)} better."
    if plateau.falls:
        text += f" The last, {last}, is shown to be worse."
    return text[0].upper() + text[1:]


def _trade_off(
    curve: Curve, estimates: Sequence[Estimate], page: Page, *, is_verdict: bool
) -> Iterator[Block]:
    scale, by_system = page.scale(estimates[0]), {e.system: e for e in estimates}
    of_x = page.scales.get((curve.task, curve.x))

    def cost(point: CurvePoint) -> str:
        if of_x is None:
            return as_quantity(point.x)
        limits = of_x.limits(point.x_low, point.x_high) if point.x_low is not None else ""
        return f"{of_x.number(point.x)} {limits}".strip()

    drawn = [by_system.pop(point.system) for point in curve.points]
    rows = [
        [point.system, "*" if point.frontier else "", scale.interval(e), cost(point)]
        for point, e in zip(curve.points, drawn, strict=True)
    ]
    head, roomy_head = (["system", mark, "score", curve.x] for mark in ("", "unbeaten"))
    yield [TextTable(rows, "<<>>", head, roomy_head, drawn=drawn, room=WIDTH)]
    kept = [point.system for point in curve.points if point.frontier]
    text = (
        f"No other system is shown to beat those marked * on both {page.label(drawn[0])} and "
        f"{curve.x}: {listing(kept, most=8)}."
    )
    if plateau := curve.plateau:
        text += f" None with more {curve.x} than {plateau.system} is shown to beat its score."
    yield _verdict(text, drawn[0], page, "verdict" if is_verdict else "plain")
    if by_system:
        yield [Text(f"With no {curve.x}:"), board(list(by_system.values()), scale)]


def _picture(curves: Sequence[Curve], page: Page) -> Picture:
    first = page.estimates[curves[0].task, curves[0].metric][0]
    scale, x = page.scale(first), curves[0].x

    def shown(point: CurvePoint, series: str) -> tuple[float, Point]:
        figures = point.value, point.low, point.high
        band = None if point.x_low is None or point.x_high is None else (point.x_low, point.x_high)
        return point.x, point_at(point.system, figures, scale, series=series, band=band)

    everything = [point for curve in curves for point in curve.points]
    unit = log_unit([point.x for point in everything])
    is_steep = spans_powers(everything, scale)
    axes = x, page.axis(first)
    level = wording.percentage(first.level)
    caption = f"Scores{on_task(first.task)} against {x}, with {level} intervals."
    if curves[0].is_trade_off:
        kinds = {True: "not shown to be beaten", False: "beaten on both"}
        ordered = sorted(curves[0].points, key=lambda point: not point.frontier)
        points = [shown(point, kinds[bool(point.frontier)]) for point in ordered]
        return Picture(plots.scatter(points, axes, unit), caption)
    points = [shown(point, curve.series) for curve in curves for point in curve.points]
    ringed = {curve.plateau.system for curve in curves if curve.plateau}
    caption += " From a ringed point on, no further gain is shown." if ringed else ""
    return Picture(plots.curves(points, axes, unit, ringed, log_scores=is_steep), caption)
