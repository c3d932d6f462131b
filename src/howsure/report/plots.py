"""Plots as places in percent, which templates/plots.html draws at any width with real text."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from howsure.core.grouping import grouped
from howsure.core.quantities import as_quantity
from howsure.report.axes import Axis

Limits = tuple[float, float]


@dataclass(frozen=True)
class Point:
    """A value with its limits, in the units that are shown."""

    name: str
    value: float | None
    low: float | None
    high: float | None
    text: str
    """Those three, as they are written."""
    series: str = ""
    aside: str = ""
    band: Limits | None = None

    @property
    def extent(self) -> list[float]:
        return [x for x in (self.low, self.value, self.high) if x is not None]


class Heads(NamedTuple):
    """Of the columns of the points' names, asides and series. With no head, there is no aside."""

    name: str = "system"
    aside: str = ""
    series: str = "system"


@dataclass(frozen=True)
class Intervals:
    """A table with a row for each point. A page break repeats its axis."""

    form: ClassVar[str] = "intervals"

    heads: Heads
    axis: Axis
    rows: Mapping[str, Sequence[Point]]
    series: Sequence[str]
    line: float | None


class Dot(NamedTuple):
    x: float
    point: Point
    title: str
    number: int = 0
    """By which a key names it."""
    is_ringed: bool = False


@dataclass(frozen=True, kw_only=True)
class Chart:
    form: ClassVar[str] = "chart"

    x: Axis
    y: Axis
    series: Mapping[str, Sequence[Dot]] = field(default_factory=dict)
    is_joined: bool = True
    has_bands: bool = False
    """Whether the limits of a line's points are drawn as one band."""
    bars: Sequence[tuple[Limits, int]] = ()
    rule: Sequence[tuple[float, float]] = ()
    """The ends of a dashed line, as values."""

    def path(self, points: Iterable[tuple[float, float | None]]) -> str:
        known = ((x, y) for x, y in points if y is not None)
        return " ".join(f"{self.x.place(x)},{round(100 - self.y.place(y), 2)}" for x, y in known)

    def line(self, dots: Sequence[Dot]) -> str:
        return self.path((dot.x, dot.point.value) for dot in dots)

    def band(self, dots: Sequence[Dot]) -> str:
        highs = [(dot.x, dot.point.high) for dot in dots]
        return self.path([*highs, *((dot.x, dot.point.low) for dot in reversed(dots))])


@dataclass(frozen=True)
class Matrices:
    """A confusion matrix for each system, shaded by the share of its row."""

    form: ClassVar[str] = "matrices"

    tables: Mapping[str, Sequence[Sequence[int]]]
    rows: Sequence[str]
    predicted: Sequence[str]


Plot = Intervals | Chart | Matrices


def intervals(points: Sequence[Point], axis: str, heads: Heads, line: float | None) -> Intervals:
    values = [x for p in points for x in (*p.extent, *(p.band or ()))]
    return Intervals(
        heads,
        Axis.linear(axis, values if line is None else [*values, line]),
        grouped(points, lambda p: p.name),
        list(dict.fromkeys(p.series for p in points)),
        line,
    )


def _by_series(dots: Iterable[Dot]) -> dict[str, list[Dot]]:
    return grouped(dots, lambda dot: dot.point.series)


def _extents(points: Iterable[Point]) -> Iterator[float]:
    return (x for point in points for x in point.extent)


def timeline(points: Sequence[Point], axis: str, split: float) -> Chart:
    """Names are periods in their order. The line stands after `split` of them."""
    periods = sorted({p.name for p in points})
    ordered = sorted(points, key=lambda p: p.name)
    dots = [Dot(periods.index(p.name), p, f"{p.series}, {p.name}: {p.text}") for p in ordered]
    values, limits = [p.value for p in points if p.value is not None], list(_extents(points))
    if room := 0.4 * (max(values) - min(values)):  # a period of two items must not set the scale
        limits = [max(min(limits), min(values) - room), min(max(limits), max(values) + room)]
    y = Axis.linear(axis, limits)
    rule = [(split - 0.5, y.low), (split - 0.5, y.high)]
    x = Axis.of_names("date", periods)
    return Chart(x=x, y=y, series=_by_series(dots), has_bands=True, rule=rule)


def _along(name: str, values: Sequence[float], unit: float | None) -> Axis:
    """With a `unit`, the scale is logarithmic from there on."""
    return Axis.logarithmic(name, values, unit) if unit else Axis.linear(name, values)


def _title(x: float, point: Point, name: str) -> str:
    return f"{point.name}, {name} {as_quantity(x)}: {point.text}"


def curves(
    points: Sequence[tuple[float, Point]],
    names: tuple[str, str],
    unit: float | None,
    ringed: Collection[str],
    *,
    log_scores: bool,
) -> Chart:
    """A line with a band for each series. Each point has its x, and `names` are the axes'."""
    dots = [Dot(x, p, _title(x, p, names[0]), is_ringed=p.name in ringed) for x, p in points]
    scores = [y for y in _extents(p for _, p in points) if y > 0 or not log_scores]
    return Chart(
        x=_along(names[0], [x for x, _ in points], unit),
        y=_along(names[1], scores, min(scores) if log_scores else None),
        series=_by_series(dots),
        has_bands=True,
    )


def scatter(
    points: Sequence[tuple[float, Point]], names: tuple[str, str], unit: float | None
) -> Chart:
    """Numbered points, with their intervals both ways: a `band` is that of the x."""
    dots = [Dot(x, p, _title(x, p, names[0]), number) for number, (x, p) in enumerate(points, 1)]
    return Chart(
        x=_along(names[0], [end for x, p in points for end in (x, *(p.band or ()))], unit),
        y=Axis.linear(names[1], _extents(p for _, p in points)),
        series=_by_series(dots),
        is_joined=False,
    )


def power_curve(sizes: Sequence[int], powers: Sequence[float], chosen: tuple[int, float]) -> Chart:
    dots = [
        Dot(n, Point("", 100 * p, None, None, ""), f"{n:,} items: {p:.0%}", 0, n == chosen[0])
        for n, p in sorted((dict(zip(sizes, powers, strict=True)) | dict([chosen])).items())
    ]
    x, y = Axis.linear("items", [0, dots[-1].x]), Axis.linear("power, %", [0, 100])
    return Chart(x=x, y=y, series={"": dots})


def reliability(bins: Mapping[str, Sequence[tuple[float, Point]]]) -> Chart:
    """For each system: each bin's mean confidence, and its accuracy with an interval."""
    series = {
        system: [Dot(x, p, f"{system}, confidence {x:.1f}: {p.text}") for x, p in points]
        for system, points in bins.items()
    }
    x, y = Axis.linear("confidence, %", [0, 100]), Axis.linear("accuracy, %", [0, 100])
    return Chart(x=x, y=y, series=series, rule=[(0, 0), (100, 100)])


def histogram(counts: Sequence[int], axis: str) -> Chart:
    """Equal bins from 0 to 100."""
    step = 100 / len(counts)
    bars = [((step * index, step * (index + 1)), size) for index, size in enumerate(counts)]
    x, y = Axis.linear(axis, [0, 100], 0), Axis.linear("items", [0, 1.05 * max(counts)], 0)
    return Chart(x=x, y=y, bars=bars)
