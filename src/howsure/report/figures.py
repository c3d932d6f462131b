"""The figures of an HTML report: interval plots, reliability diagrams and confusion matrices."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from howsure.core.arrays import groups
from howsure.core.findings import Comparison, Estimate, Findings, Interval
from howsure.core.grouping import grouped
from howsure.core.item_columns import references_of
from howsure.core.scores import Scores, Shown
from howsure.metrics.probabilities import BINS, CalibrationError, bin_of
from howsure.report import plots, wording
from howsure.report.plots import Point
from howsure.report.scores import FEW, Page
from howsure.stats.proportions import wilson

F = TypeVar("F", bound=Interval)
_MOST_ROWS, _MOST_SERIES, _MOST_CLASSES = 60, 6, 12


@dataclass(frozen=True)
class Picture:
    svg: str
    caption: str


def point_of(interval: Interval, name: str, times: float = 1.0, **more: Any) -> Point:
    low, high = (x if x is None else x * times for x in (interval.low, interval.high))
    return Point(name, (interval.value or 0.0) * times, low, high, **more)


def drawn(
    intervals: Sequence[F],
    point: Callable[[F], Point],
    axis: str,
    caption: str,
    line: float | None = None,
) -> Iterator[Picture]:
    """A figure of those intervals that have a value, if any has."""
    points = [point(interval) for interval in intervals if interval.value is not None]
    names = list(dict.fromkeys(p.name for p in points))
    if points:
        shown = set(names[:_MOST_ROWS])
        caption += f", with {wording.percentage(intervals[0].level)} intervals."
        if len(names) > _MOST_ROWS:
            caption += f" These are the first {_MOST_ROWS} of {len(names):,}."
        svg = plots.intervals([p for p in points if p.name in shown], axis, line=line)
        if any(isinstance(f, Comparison) and wording.is_unadjusted(f) for f in intervals):
            caption += f" {wording.UNADJUSTED}"
        yield Picture(svg, caption)


def _gaps(
    page: Page, comparisons: Sequence[Comparison], name: Callable[[Comparison], str], caption: str
) -> Iterator[Picture]:
    def point(c: Comparison) -> Point:
        times = page.scale(c).factor
        band = (-c.margin * times, c.margin * times) if c.margin else None
        return point_of(c, name(c), times, aside=c.verdict, band=band)

    if comparisons:
        unit = ", in points" if page.scale(comparisons[0]).percent else ""
        shaded = " (the margin is shaded)" if any(c.margin for c in comparisons) else ""
        yield from drawn(comparisons, point, f"difference{unit}", caption + shaded, 0)


def of_scores(findings: Findings, page: Page) -> Iterator[Picture]:
    tasks = page.main()
    systems = {e.system for estimates in tasks for e in estimates}
    together = len(tasks) > 1 and len(systems) <= _MOST_SERIES
    if together and all(page.scale(estimates[0]).percent for estimates in tasks):
        yield from _across(
            page, [e for estimates in tasks for e in estimates], lambda f: f.task, "task"
        )
    else:
        for estimates in tasks:
            yield from of_task(page, page.ranked(estimates))
    if len(systems) <= _MOST_SERIES and len(tasks) <= FEW:
        yield from _reliability(findings, tasks[0][0].level if tasks else 0)
    if len(systems) <= _MOST_SERIES:
        for first, *_ in tasks:
            sliced = [e for e in page.estimates[first.place] if e.slice]
            yield from _across(page, sliced, lambda f: str(f.slice), f"slice of {first.task}")
    if len(tasks) <= FEW:
        yield from _confusions(findings)


def of_task(page: Page, ranked: Sequence[Estimate]) -> Iterator[Picture]:
    best, scale = ranked[0], page.scale(ranked[0])
    yield from drawn(
        ranked,
        lambda e: point_of(e, e.system, scale.factor, aside=scale.interval(e)),
        page.axis(best),
        f"Scores on {best.task}",
    )
    comparisons = page.compared(best)
    if len({c.baseline for c in comparisons}) == 1 or len(comparisons) <= 2 * FEW:
        caption = f"Paired differences on {best.task}"
        caption = caption if all(c.paired for c in comparisons) else f"Differences on {best.task}"
        yield from _gaps(page, comparisons, lambda c: f"{c.system} − {c.baseline}", caption)


def _across(
    page: Page, estimates: Sequence[Estimate], name: Callable[[Interval], str], what: str
) -> Iterator[Picture]:
    rows = {(e.place, e.slice) for e in estimates}
    comparisons = [c for c in chain(*page.comparisons.values()) if (c.place, c.slice) in rows]
    yield from drawn(
        estimates,
        lambda e: point_of(e, name(e), page.scale(e).factor, series=e.system),
        ", ".join(dict.fromkeys(map(page.label, estimates))),
        f"Scores on each {what}",
    )
    if len(pairs := grouped(comparisons, lambda c: (c.system, c.baseline))) <= FEW:
        for (system, baseline), of_pair in pairs.items():
            yield from _gaps(page, of_pair, name, f"{system} minus {baseline} on each {what}")


def _reliability(findings: Findings, level: float) -> Iterator[Picture]:
    runs = [s for s in findings.evidence if isinstance(s, Scores) and s.shown]
    for task, group in grouped(runs, lambda scores: scores.task).items():
        size = next((s.metric.bins for s in group if isinstance(s.metric, CalibrationError)), BINS)
        shown = {s.system: s.shown for s in group if s.metric.takes == "probabilities" and s.shown}
        bins = {system: _bins(own, size, level) for system, own in shown.items()}
        if bins := {system: points for system, points in bins.items() if points}:
            caption = (
                f"Reliability on {task}: how often the likeliest class is right, in {size} bins of "
                f"its probability, with {wording.percentage(level)} intervals for independent "
                "items. Points below the line are overconfident."
            )
            yield Picture(plots.reliability(bins), caption)


def _bins(shown: Shown, size: int, level: float) -> list[tuple[float, Point]]:
    chances = shown.probabilities
    if chances is None or (chances < 0).any():
        return []
    said = (shown.classes[column] for column in chances.argmax(axis=1).tolist())
    pairs = zip(said, references_of(shown.items), strict=True)
    right, confidence = np.array([name in golds for name, golds in pairs]), chances.max(axis=1)
    known, points = ~np.isnan(confidence), []
    for _, members in sorted(groups(bin_of(confidence[known], size)).items()):
        rate = wilson(float(right[known][members].mean()), len(members), level).scaled(100)
        point = Point("", rate.value, rate.low, rate.high)
        points.append((100 * float(confidence[known][members].mean()), point))
    return points


def _confusions(findings: Findings) -> Iterator[Picture]:
    runs: dict[str, dict[str, Shown]] = {}
    for s in findings.evidence:
        if isinstance(s, Scores) and s.shown and s.setup.get("predictions") == "class":
            runs.setdefault(s.task, {})[s.system] = s.shown
    for task, systems in runs.items():
        items = (item for shown in systems.values() for item in shown.items)
        classes = sorted({str(item.references[0]) for item in items if item.references})
        if len(systems) > FEW or not 1 < len(classes) <= _MOST_CLASSES // max(1, len(systems) - 1):
            continue
        tables = {system: _confusion(shown, classes) for system, shown in systems.items()}
        predicted = [*classes, "(other)"]
        if not any(row[-1] for table in tables.values() for row in table):
            tables = {system: [row[:-1] for row in table] for system, table in tables.items()}
            predicted = classes
        caption = f"Counts of items on {task}, from each system's first run."
        yield Picture(plots.matrices(tables, classes, predicted), caption)


def _confusion(shown: Shown, classes: Sequence[str]) -> list[list[int]]:
    """Counts by reference and prediction. The last column is for any that is no class."""
    index = {name: position for position, name in enumerate(classes)}
    table = [[0] * (len(classes) + 1) for _ in classes]
    for item, output in zip(shown.items, shown.outputs, strict=True):
        if item.references:
            column = -1 if output is None else index.get(str(output), -1)
            table[index[str(item.references[0])]][column] += 1
    return table
