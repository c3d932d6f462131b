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
from howsure.core.task_names import on_task
from howsure.metrics.probabilities import BINS, CalibrationError, bin_of
from howsure.report import plots, wording
from howsure.report.leaderboard import rank_range
from howsure.report.page import FEW, Page
from howsure.report.parts import LeftOut
from howsure.report.plots import Heads, Plot, Point
from howsure.report.wording import PERCENT, Scale
from howsure.stats.proportions import wilson

F = TypeVar("F", bound=Interval)
_MOST_ROWS, _MOST_SERIES, _MOST_CLASSES = 200, 6, 12


@dataclass(frozen=True)
class Picture:
    plot: Plot
    caption: str


Pictures = Iterator[Picture | LeftOut]


def point_at(name: str, figures: Sequence[Any], scale: Scale, **more: Any) -> Point:
    """From a value and its two limits."""
    value, low, high = (x if x is None else x * scale.factor for x in figures)
    text = f"{scale.number(figures[0])} {scale.limits(*figures[1:])}"
    return Point(name, value, low, high, **{"text": text, **more})


def point_of(interval: Interval, name: str, scale: Scale, **more: Any) -> Point:
    figures = interval.value, interval.low, interval.high
    return point_at(name, figures, scale, **{"text": scale.interval(interval), **more})


def drawn(
    intervals: Sequence[F],
    point: Callable[[F], Point],
    axis: str,
    caption: str,
    line: float | None = None,
    heads: Heads = Heads(),  # noqa: B008
) -> Iterator[Picture]:
    """A figure of the intervals, if any has a value."""
    points = list(map(point, intervals))
    names = list(dict.fromkeys(p.name for p in points))
    shown = set(names[:_MOST_ROWS])
    points = [p for p in points if p.name in shown]
    if any(p.value is not None for p in points):
        caption += f", with {wording.percentage(intervals[0].level)} intervals."
        if len(names) > _MOST_ROWS:
            caption += f" These are the first {_MOST_ROWS} of {len(names):,}."
        gaps = (f for f in intervals if isinstance(f, Comparison))
        if heads.aside and any(map(wording.is_unadjusted, gaps)):
            caption += f" {wording.UNADJUSTED}"
        yield Picture(plots.intervals(points, axis, heads, line), caption)


def of_gaps(
    page: Page,
    comparisons: Sequence[Comparison],
    name: Callable[[Comparison], str],
    caption: str,
    heads: Heads,
) -> Iterator[Picture]:
    def point(c: Comparison) -> Point:
        scale = page.scale(c)
        band = (-c.margin * scale.factor, c.margin * scale.factor) if c.margin else None
        return point_of(c, name(c), scale, aside=c.verdict, band=band)

    if comparisons:
        unit = ", in points" if page.scale(comparisons[0]).percent else ""
        shaded = " (the margin is shaded)" if any(c.margin for c in comparisons) else ""
        yield from drawn(comparisons, point, f"difference{unit}", caption + shaded, 0, heads)


def of_scores(findings: Findings, page: Page) -> Pictures:
    tasks = page.main()
    systems = {e.system for estimates in tasks for e in estimates}
    are_few = len(systems) <= _MOST_SERIES
    if len(tasks) > 1 and are_few and all(page.scale(own[0]).percent for own in tasks):
        yield from _across(page, list(chain(*tasks)), lambda f: f.task, "task", "task")
    else:
        for estimates in tasks:
            yield from of_task(page, page.ranked(estimates))
    yield from _reliability(findings, tasks[0][0].level if tasks else 0, are_few=are_few)
    for first, *_ in tasks:
        sliced = [e for e in page.estimates[first.place] if e.slice]
        if sliced and not are_few:
            yield LeftOut(f"the figure of slices, which takes up to {_MOST_SERIES} systems")
        elif sliced:
            where = "slice" + on_task(first.task, "of")
            yield from _across(page, sliced, lambda f: str(f.slice), "slice", where)
    yield from _confusions(findings, are_few=len(tasks) <= FEW)


def of_systems(page: Page, ranked: Sequence[Estimate]) -> Iterator[Picture]:
    best, scale = ranked[0], page.scale(ranked[0])
    return drawn(
        ranked,
        lambda e: point_of(e, e.system, scale, aside=rank_range(e)),
        page.axis(best),
        f"Each system's {page.label(best)}{on_task(best.task)}",
        heads=Heads(aside="rank" if "rank_low" in best.details else ""),
    )


def of_task(page: Page, ranked: Sequence[Estimate]) -> Pictures:
    yield from of_systems(page, ranked)
    best, comparisons = ranked[0], page.compared(ranked[0])
    if len({c.baseline for c in comparisons}) == 1 or len(comparisons) <= 2 * FEW:
        caption = "Paired differences" if all(c.paired for c in comparisons) else "Differences"
        caption += f" in {page.label(best)}{on_task(best.task)}"
        yield from of_gaps(page, comparisons, pair_of, caption, Heads("systems", "verdict"))
    else:
        yield LeftOut("the figure of differences, which with so many pairs takes --baseline")


def pair_of(c: Comparison) -> str:
    return f"{c.system} − {c.baseline}"


def _across(
    page: Page, estimates: Sequence[Estimate], name: Callable[[Interval], str], head: str, each: str
) -> Pictures:
    rows = {(e.place, e.slice) for e in estimates}
    comparisons = [c for c in chain(*page.comparisons.values()) if (c.place, c.slice) in rows]
    yield from drawn(
        estimates,
        lambda e: point_of(e, name(e), page.scale(e), series=e.system),
        ", ".join(dict.fromkeys(map(page.label, estimates))),
        f"Scores on each {each}",
        heads=Heads(head),
    )
    if len(pairs := grouped(comparisons, lambda c: (c.system, c.baseline))) > FEW:
        yield LeftOut(f"the figures of differences on each {head}, which take up to {FEW} pairs")
        return
    for (system, baseline), own in pairs.items():
        caption = f"{system} minus {baseline} on each {each}"
        yield from of_gaps(page, own, name, caption, Heads(head, "verdict"))


def _reliability(findings: Findings, level: float, *, are_few: bool) -> Pictures:
    runs = [s for s in findings.evidence if isinstance(s, Scores) and s.shown]
    runs = [s for s in runs if s.metric.takes == "probabilities"]
    if runs and not are_few:
        yield LeftOut(f"the reliability diagram, which takes up to {_MOST_SERIES} systems")
        return
    for task, group in grouped(runs, lambda scores: scores.task).items():
        size = next((s.metric.bins for s in group if isinstance(s.metric, CalibrationError)), BINS)
        shown = {s.system: s.shown for s in group if s.shown}
        bins = {system: _bins(own, size, level) for system, own in shown.items()}
        if bins := {system: points for system, points in bins.items() if points}:
            caption = (
                f"Reliability{on_task(task)}: how often the likeliest class is right, in {size} "
                f"bins of its probability, with {wording.percentage(level)} intervals for "
                "independent items. Points below the line are overconfident."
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
        rate = wilson(float(right[known][members].mean()), len(members), level)
        point = point_at("", (rate.value, rate.low, rate.high), PERCENT)
        points.append((100 * float(confidence[known][members].mean()), point))
    return points


def _confusions(findings: Findings, *, are_few: bool) -> Pictures:
    runs: dict[str, dict[str, Shown]] = {}
    for s in findings.evidence:
        if isinstance(s, Scores) and s.shown and s.setup.get("predictions") == "class":
            runs.setdefault(s.task, {})[s.system] = s.shown
    for task, systems in runs.items():
        golds = (gold for shown in systems.values() for gold in references_of(shown.items))
        classes = sorted({str(gold[0]) for gold in golds if gold})
        if not are_few or len(systems) > FEW or len(classes) > _MOST_CLASSES:
            yield LeftOut(
                f"confusion matrices, which take up to {FEW} systems and tasks, and "
                f"{_MOST_CLASSES} classes"
            )
        elif len(classes) > 1:
            tables = {system: _confusion(shown, classes) for system, shown in systems.items()}
            predicted = [*classes, "(other)"]
            if not any(row[-1] for table in tables.values() for row in table):
                tables = {system: [row[:-1] for row in table] for system, table in tables.items()}
                predicted = classes
            caption = (
                f"Counts of items{on_task(task)}, from each system's first run. A row is a "
                "reference, and a column a prediction."
            )
            yield Picture(plots.Matrices(tables, classes, predicted), caption)


def _confusion(shown: Shown, classes: Sequence[str]) -> list[list[int]]:
    """Counts by reference and prediction. The last column is for any that is no class."""
    index = {name: position for position, name in enumerate(classes)}
    table = [[0] * (len(classes) + 1) for _ in classes]
    for gold, output in zip(references_of(shown.items), shown.outputs, strict=True):
        if gold:
            column = -1 if output is None else index.get(str(output), -1)
            table[index[str(gold[0])]][column] += 1
    return table
