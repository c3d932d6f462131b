"""Figures of intervals, and those that suit the systems' scores."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from howsure.core.findings import Comparison, Estimate, Findings, Interval
from howsure.core.grouping import grouped
from howsure.core.scores import Scores
from howsure.report import plots, wording
from howsure.report.plots import Point
from howsure.report.scores import FEW, Page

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
        cut = f" These are the first {_MOST_ROWS} of {len(names):,}." * (len(names) > _MOST_ROWS)
        svg = plots.intervals([p for p in points if p.name in shown], axis, line=line)
        level = wording.percentage(intervals[0].level)
        if any(isinstance(f, Comparison) and wording.is_unadjusted(f) for f in intervals):
            cut += f" {wording.UNADJUSTED}"
        yield Picture(svg, f"{caption}, with {level} intervals.{cut}")


def factor(page: Page, interval: Interval) -> int:
    return 100 if page.scale(interval).percent else 1


def _gaps(
    page: Page, comparisons: Sequence[Comparison], name: Callable[[Comparison], str], caption: str
) -> Iterator[Picture]:
    def point(c: Comparison) -> Point:
        times = factor(page, c)
        band = (-c.margin * times, c.margin * times) if c.margin else None
        return point_of(c, name(c), times, aside=c.verdict, band=band)

    if comparisons:
        unit = ", in points" * page.scale(comparisons[0]).percent
        shaded = " (the margin is shaded)" * any(c.margin for c in comparisons)
        yield from drawn(comparisons, point, f"difference{unit}", caption + shaded, 0)


def of_scores(findings: Findings, page: Page) -> Iterator[Picture]:
    tasks = page.main()
    systems = {e.system for own in tasks for e in own}
    together = len(tasks) > 1 and len(systems) <= _MOST_SERIES
    if together and all(page.scale(own[0]).percent for own in tasks):
        yield from _across(page, [e for own in tasks for e in own], lambda f: f.task, "task")
    else:
        for own in tasks:
            yield from of_task(page, page.ranked(own))
    for own in tasks if len(systems) <= _MOST_SERIES else ():
        sliced = [e for e in page.estimates[own[0].place] if e.slice]
        yield from _across(page, sliced, lambda f: str(f.slice), f"slice of {own[0].task}")
    if len(tasks) <= FEW:
        yield from _confusions(findings)


def of_task(page: Page, ranked: Sequence[Estimate]) -> Iterator[Picture]:
    best, scale = ranked[0], page.scale(ranked[0])
    yield from drawn(
        ranked,
        lambda e: point_of(e, e.system, factor(page, e), aside=scale.interval(e)),
        page.label(best) + ", lower is better" * (not page.higher_is_better(best)),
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
    comparisons = [
        c for own in page.comparisons.values() for c in own if (c.place, c.slice) in rows
    ]
    yield from drawn(
        estimates,
        lambda e: point_of(e, name(e), factor(page, e), series=e.system),
        ", ".join(dict.fromkeys(map(page.label, estimates))),
        f"Scores on each {what}",
    )
    if len(pairs := grouped(comparisons, lambda c: (c.system, c.baseline))) <= FEW:
        for (system, baseline), own in pairs.items():
            yield from _gaps(page, own, name, f"{system} minus {baseline} on each {what}")


def _confusions(findings: Findings) -> Iterator[Picture]:
    runs = {
        (s.task, s.system): s.shown
        for s in findings.evidence
        if isinstance(s, Scores) and s.shown and s.setup.get("predictions") == "class"
    }
    for task, own in grouped(runs, lambda key: key[0]).items():
        cells = {
            system: Counter(
                (str(item.references[0]), None if said is None else str(said))
                for item, said in zip(
                    runs[task, system].items, runs[task, system].outputs, strict=True
                )
                if item.references
            )
            for _, system in own
        }
        classes = sorted({gold for table in cells.values() for gold, _ in table})
        if len(cells) > FEW or not 1 < len(classes) <= _MOST_CLASSES // max(1, len(cells) - 1):
            continue
        tables = {
            system: [
                [
                    *(table[gold, said] for said in classes),
                    sum(n for (g, said), n in table.items() if g == gold and said not in classes),
                ]
                for gold in classes
            ]
            for system, table in cells.items()
        }
        other = any(row[-1] for table in tables.values() for row in table)
        tables = {s: [row[: len(classes) + other] for row in table] for s, table in tables.items()}
        yield Picture(
            plots.matrices(tables, classes, [*classes, *["(other)"] * other]),
            f"Counts of items on {task}, from each system's first run.",
        )
