"""The figures that suit a result."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, TypeVar

from howsure.core.findings import Comparison, Estimate, Figure, Findings
from howsure.core.grouping import grouped
from howsure.core.scores import Scores
from howsure.report import agreement, judging, outline, plots, ratings, splits, studies, wording
from howsure.report.plots import Point
from howsure.report.scores import FEW, Page

F = TypeVar("F", bound=Figure)
_MOST_FIGURES, _MOST_ROWS, _MOST_SERIES, _MOST_CLASSES = 8, 60, 6, 12


@dataclass(frozen=True)
class Picture:
    svg: str
    caption: str


def pictures(findings: Findings, page: Page | None) -> list[Picture]:
    extra, kind = findings.extra, outline.kind_of(findings)
    found: Iterable[Picture] = ()
    if "power" in extra:
        found = _power(extra["power"])
    elif "next_pairs" in extra:
        found = _ratings(findings.estimates)
    elif kind in _KINDS:
        found = _KINDS[kind](findings)
    elif page:
        found = _scores(findings, page)
    return list(islice(found, _MOST_FIGURES))


def _point(figure: Figure, name: str, times: float = 1.0, **more: Any) -> Point:
    low, high = (x if x is None else x * times for x in (figure.low, figure.high))
    return Point(name, (figure.value or 0.0) * times, low, high, **more)


def _drawn(
    figures: Sequence[F],
    point: Callable[[F], Point],
    axis: str,
    caption: str,
    line: float | None = None,
) -> Iterator[Picture]:
    points = [point(figure) for figure in figures if figure.value is not None]
    names = list(dict.fromkeys(p.name for p in points))
    if points:
        shown = set(names[:_MOST_ROWS])
        cut = f" These are the first {_MOST_ROWS} of {len(names):,}." * (len(names) > _MOST_ROWS)
        svg = plots.intervals([p for p in points if p.name in shown], axis, line=line)
        level = wording.percentage(figures[0].level)
        if any(isinstance(f, Comparison) and wording.is_unadjusted(f) for f in figures):
            cut += f" {wording.UNADJUSTED}"
        yield Picture(svg, f"{caption}, with {level} intervals.{cut}")


def _times(page: Page, figure: Figure) -> int:
    return 100 if page.scale(figure).percent else 1


def _gaps(
    page: Page, comparisons: Sequence[Comparison], name: Callable[[Comparison], str], caption: str
) -> Iterator[Picture]:
    def point(c: Comparison) -> Point:
        times = _times(page, c)
        band = (-c.margin * times, c.margin * times) if c.margin else None
        return _point(c, name(c), times, aside=c.verdict, band=band)

    if comparisons:
        unit = ", in points" * page.scale(comparisons[0]).percent
        shaded = " (the margin is shaded)" * any(c.margin for c in comparisons)
        yield from _drawn(comparisons, point, f"difference{unit}", caption + shaded, 0)


def _scores(findings: Findings, page: Page) -> Iterator[Picture]:
    tasks = page.main()
    systems = {e.system for own in tasks for e in own}
    together = len(tasks) > 1 and len(systems) <= _MOST_SERIES
    if together and all(page.scale(own[0]).percent for own in tasks):
        yield from _across(page, [e for own in tasks for e in own], lambda f: f.task, "task")
    else:
        for own in tasks:
            yield from _task(page, page.ranked(own))
    for own in tasks if len(systems) <= _MOST_SERIES else ():
        sliced = [e for e in page.estimates[own[0].place] if e.slice]
        yield from _across(page, sliced, lambda f: str(f.slice), f"slice of {own[0].task}")
    if len(tasks) <= FEW:
        yield from _confusions(findings)
    if "judging" in findings.extra:
        yield from _judges(findings)


def _task(page: Page, ranked: Sequence[Estimate]) -> Iterator[Picture]:
    best, scale = ranked[0], page.scale(ranked[0])
    yield from _drawn(
        ranked,
        lambda e: _point(e, e.system, _times(page, e), aside=scale.figure(e)),
        page.label(best) + ", lower is better" * (not page.higher_is_better(best)),
        f"Scores on {best.task}",
    )
    comparisons = page.compared(best)
    if len({c.baseline for c in comparisons}) == 1 or len(comparisons) <= 2 * FEW:
        caption = f"Paired differences on {best.task}"
        caption = caption if all(c.paired for c in comparisons) else f"Differences on {best.task}"
        yield from _gaps(page, comparisons, lambda c: f"{c.system} − {c.baseline}", caption)


def _across(
    page: Page, estimates: Sequence[Estimate], name: Callable[[Figure], str], what: str
) -> Iterator[Picture]:
    rows = {(e.place, e.slice) for e in estimates}
    comparisons = [
        c for own in page.comparisons.values() for c in own if (c.place, c.slice) in rows
    ]
    yield from _drawn(
        estimates,
        lambda e: _point(e, name(e), _times(page, e), series=e.system),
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


def _judges(findings: Findings) -> Iterator[Picture]:
    rates = [
        e
        for e in findings.estimates
        if e.details.get("of") == "judge" and judging.ROWS.get(e.metric, "").endswith(", %")
    ]
    yield from _drawn(
        rates,
        lambda e: _point(e, judging.ROWS[e.metric].removesuffix(", %"), 100, series=e.system),
        "% of cases",
        "How the judges behave",
        50,
    )


def _ratings(estimates: Sequence[Estimate]) -> Iterator[Picture]:
    for place, own in grouped(estimates, lambda e: e.slice).items():
        yield from _drawn(
            own,
            lambda e: _point(e, e.system, aside=f"rank {ratings.rank_range(e)}"),
            "Bradley-Terry rating",
            f"Ratings{f' in {place}' * bool(place)}, and the ranks that each system may hold",
        )


def _agreement(findings: Findings) -> Iterator[Picture]:
    about = findings.extra["agreement"]
    yield from _drawn(
        [
            e
            for e in findings.estimates
            if e.metric != "agreement" and (not e.slice or e.metric == about["metric"])
        ],
        lambda e: _point(e, e.slice or agreement.label(e), aside=e.details.get("band", "")),
        "agreement beyond chance",
        f"Agreement against the bar of {about['bar']:g}",
        about["bar"],
    )


def _overlap(findings: Findings) -> Iterator[Picture]:
    yield from _drawn(
        [e for e in findings.estimates if e.metric == "flagged"],
        lambda e: _point(e, e.slice or e.task, 100),
        "items flagged, %",
        "The share of items that are in the corpus",
        0,
    )
    if "contrast" in findings.extra:
        yield from _split(findings)


def _split(findings: Findings) -> Iterator[Picture]:
    about, page = findings.extra["contrast"], Page(findings)
    parted = [e for e in findings.estimates if e.slice in about["slices"]]
    for task, own in grouped(parted, lambda e: e.task).items():
        first = own[0]
        times, changes = _times(page, first), page.comparisons.get(first.place, [])
        fall = {c.system: c.value or 0.0 for c in changes if c.system == c.baseline}
        if periods := [row for row in about.get("periods", ()) if row["task"] == task]:
            yield _timeline(periods, fall, times, page.label(first), about["slices"][1])
        yield from _drawn(
            sorted((e for e in own if e.place == first.place), key=lambda e: fall.get(e.system, 0)),
            lambda e: _point(e, e.system, _times(page, e), series=splits.part(str(e.slice))),
            page.label(first),
            f"Scores on the two parts of {task}",
        )


def _timeline(
    periods: Sequence[Mapping[str, Any]],
    fall: Mapping[str, float],
    times: int,
    axis: str,
    side: str,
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


def _power(plan: Mapping[str, Any]) -> Iterator[Picture]:
    if curve := plan.get("curve"):
        sizes, powers = ([point[key] for point in curve] for key in ("n", "power"))
        yield Picture(
            plots.power_curve(sizes, powers, (plan["n"], plan["power"])),
            f"The chance of a verdict, if the true difference is {plan['effect']:.4g}.",
        )


def _audit(findings: Findings) -> Iterator[Picture]:
    about, page = findings.extra["audit"], Page(findings)
    ranked = page.ranked(page.main()[0])
    yield from islice(_task(page, ranked[: about["top"]]), 1)
    if counts := about["difficulty"]:
        axis = "an item's mean score over the systems, % of the range"
        yield Picture(
            plots.histogram(counts, axis), "How hard the items are. Those at the ends tell little."
        )


def _study(findings: Findings) -> Iterator[Picture]:
    page = studies.page(findings)
    tested = [h for h in findings.extra["study"]["hypotheses"] if h.get("comparison") is not None]
    for h in tested:
        c = findings.comparisons[h["comparison"]]
        size = c.margin or h["smallest_effect"] or 0.0
        times = _times(page, c)
        what = "the margin" if h["margin"] else "what is too small to matter"
        yield from _drawn(
            [c],
            lambda c, h=h, size=size * times, times=times: replace(  # type: ignore[misc]
                _point(c, f"{c.system} − {c.baseline}", times),
                aside=h["outcome"],
                band=(-size, size) if size else None,
            ),
            f"difference in {page.label(c)} on {c.task}" + ", in points" * (times > 1),
            f"{h['name']}: the difference{f' ({what} is shaded)' * bool(size)}",
            0,
        )


_KINDS: dict[str, Callable[[Findings], Iterator[Picture]]] = {
    "study": _study,
    "audit": _audit,
    "overlap": _overlap,
    "contrast": _split,
    "agreement": _agreement,
}
