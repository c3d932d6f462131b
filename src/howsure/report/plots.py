"""Plots drawn with Matplotlib, as SVG whose words stay text."""

import io
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from howsure.core.errors import printable
from howsure.core.grouping import grouped
from howsure.core.quantities import as_quantity
from howsure.report import columns

_COLOURS = ("#1f5f99", "#c2571a", "#2e7d4f", "#7b4b9e", "#8a6d00", "#b03060", "#00767f", "#555555")
_MARKERS = "osD^vP*X"
_WIDTH, _LONGEST_NAME, _MOST_NAMED = 8.0, 36, 15
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "howsure",
    "text.parse_math": False,
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#777777",
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
}


@dataclass(frozen=True)
class Point:
    """A value with its limits, in the units that are shown."""

    name: str
    value: float
    low: float | None
    high: float | None
    series: str = ""
    aside: str = ""
    band: tuple[float, float] | None = None


@dataclass
class _Canvas:
    figure: Any
    axes: Any
    svg: str = ""


@contextmanager
def _canvas(height: float, panels: int = 1) -> Iterator[_Canvas]:
    import matplotlib.style
    from matplotlib.figure import Figure

    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The reader's browser draws the letters, and has more fonts.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure(figsize=(_WIDTH, height), layout="constrained")
        canvas, text = _Canvas(figure, figure.subplots(1, panels)), io.StringIO()
        yield canvas
        unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", metadata=unsigned)
    canvas.svg = text.getvalue()[text.getvalue().index("<svg") :]


def _name(text: str, most: int = _LONGEST_NAME) -> str:
    return columns.shortened(printable(text), most)


def _style(index: int) -> dict[str, Any]:
    return {"color": _COLOURS[index % len(_COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}


def _legend(canvas: _Canvas, marks: Mapping[str, Any]) -> None:
    if len(marks) > 1:
        names = [f" {_name(name, 26)}" for name in marks]  # Matplotlib hides one that starts with _
        canvas.figure.legend(list(marks.values()), names, loc="outside upper center", ncols=3)


def intervals(points: Sequence[Point], axis: str, *, line: float | None = None) -> str:
    """A row for each name, and in it an interval for each series."""
    rows = {name: index for index, name in enumerate(dict.fromkeys(p.name for p in points))}
    series = list(dict.fromkeys(p.series for p in points))
    legend_height = 0.3 if len(series) > 1 else 0
    with _canvas(0.75 + len(rows) * (0.16 + 0.11 * len(series)) + legend_height) as canvas:
        axes, marks = canvas.axes, {}
        for p in points:
            index = series.index(p.series)
            y = rows[p.name] + 0.7 * ((index + 0.5) / len(series) - 0.5)
            if p.band:
                axes.fill_betweenx(
                    [rows[p.name] - 0.5, rows[p.name] + 0.5], *p.band, color="#e9e3cf", lw=0
                )
            if p.low is not None:
                axes.plot([p.low, p.high], [y, y], color=_style(index)["color"], lw=1.8)
            (marks[p.series],) = axes.plot(p.value, y, ms=5, ls="", **_style(index))
            if p.aside:
                place = axes.get_yaxis_transform()
                axes.text(1.02, y, _name(p.aside), transform=place, va="center", size=8.5)
        if line is not None:
            axes.axvline(line, color="#444444", lw=0.8)
        axes.set_yticks(list(rows.values()), list(map(_name, rows)))
        axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel=_name(axis, 80))
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        axes.grid(axis="x")
        _legend(canvas, marks)
    return canvas.svg


def timeline(points: Sequence[Point], axis: str, split: float) -> str:
    """Names are periods in their order. The line stands after `split` of them."""
    periods = sorted({p.name for p in points})
    with _canvas(3.6) as canvas:
        axes, marks = canvas.axes, {}
        for index, series in enumerate(dict.fromkeys(p.series for p in points)):
            line = sorted((p for p in points if p.series == series), key=lambda p: p.name)
            x = [periods.index(p.name) for p in line]
            (marks[series],) = axes.plot(x, [p.value for p in line], ms=4, **_style(index))
            lows = [p.value if p.low is None else p.low for p in line]
            highs = [p.value if p.low is None else p.high for p in line]
            axes.fill_between(x, lows, highs, color=_style(index)["color"], alpha=0.12, lw=0)
        values = [p.value for p in points]
        # A period of two items must not set the scale.
        if room := 0.4 * (max(values) - min(values)):
            low, high = axes.get_ylim()
            axes.set_ylim(max(low, min(values) - room / 4), min(high, max(values) + room))
        axes.axvline(split - 0.5, color="#444444", lw=0.8, ls="--")
        axes.set_xticks(range(len(periods)), periods, rotation=45, ha="right")
        axes.set_ylabel(_name(axis))
        axes.grid(axis="y")
        _legend(canvas, marks)
    return canvas.svg


def _along_x(axes: Any, xs: Sequence[float], names: tuple[str, str], unit: float | None) -> None:
    """With a `unit`, the scale is logarithmic from there on."""
    if unit and min(xs) > 0:
        axes.set_xscale("log")
    elif unit:
        axes.set_xscale("symlog", linthresh=unit, linscale=0.3)
        axes.set_xlim(left=-unit / 2)
    axes.xaxis.set_major_formatter(lambda x, _: as_quantity(float(f"{x:.12g}")))
    axes.xaxis.set_minor_formatter(lambda *_: "")
    axes.set(xlabel=_name(names[0], 80), ylabel=_name(names[1]))
    axes.grid()


def curves(
    points: Sequence[tuple[float, Point]],
    names: tuple[str, str],
    unit: float | None,
    ringed: Collection[str],
    *,
    log_scores: bool,
) -> str:
    """A line with a band for each series. Each point has its x, and `names` are the axes'."""
    with _canvas(4.2) as canvas:
        axes, marks = canvas.axes, {}
        for index, (series, line) in enumerate(grouped(points, lambda p: p[1].series).items()):
            xs, style = [x for x, _ in line], _style(index)
            (marks[series],) = axes.plot(xs, [p.value for _, p in line], ms=3.5, lw=1.3, **style)
            lows = [p.value if p.low is None else p.low for _, p in line]
            highs = [p.value if p.low is None else p.high for _, p in line]
            draw = axes.fill_between if xs[0] < xs[-1] else axes.vlines
            draw(xs, lows, highs, color=style["color"], alpha=0.18, lw=0 if xs[0] < xs[-1] else 5)
            for x, p in (pair for pair in line if pair[1].name in ringed):
                axes.plot(x, p.value, "o", ms=10, mfc="none", mec=style["color"], mew=1.4)
        if log_scores:
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter("{x:g}")
        _along_x(axes, [x for x, _ in points], names, unit)
        _legend(canvas, marks)
    return canvas.svg


def scatter(
    points: Sequence[tuple[float, Point]], names: tuple[str, str], unit: float | None
) -> str:
    """Named points, with their intervals both ways: a `band` is that of the x."""
    with _canvas(4.6) as canvas:
        axes, marks = canvas.axes, {}
        for index, (series, group) in enumerate(grouped(points, lambda p: p[1].series).items()):
            style = _style(index)
            for x, p in group:
                (marks[series],) = axes.plot(x, p.value, ms=5, ls="", **style)
                if p.low is not None:
                    axes.vlines(x, p.low, p.high, color=style["color"], lw=1.2, alpha=0.5)
                if p.band:
                    axes.hlines(p.value, *p.band, color=style["color"], lw=1.2, alpha=0.5)
                if not index or len(points) <= _MOST_NAMED:
                    place = {"xytext": (5, 4), "textcoords": "offset points"}
                    axes.annotate(_name(p.name), (x, p.value), size=8, **place)
        _along_x(axes, [x for x, _ in points], names, unit)
        _legend(canvas, marks)
    return canvas.svg


def power_curve(sizes: Sequence[int], powers: Sequence[float], chosen: tuple[int, float]) -> str:
    with _canvas(3.0) as canvas:
        axes = canvas.axes
        axes.plot(sizes, [100 * power for power in powers], color=_COLOURS[0], lw=1.8)
        spot = chosen[0], 100 * chosen[1]
        axes.plot(*spot, "o", color=_COLOURS[1])
        label = f"{chosen[0]:,} items: {chosen[1]:.0%}"
        axes.annotate(
            label, spot, xytext=(8, -14 if chosen[1] > 0.2 else 12), textcoords="offset points"
        )
        axes.set(xlim=(0, max(sizes)), ylim=(0, 102), xlabel="items", ylabel="power, %")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.grid()
    return canvas.svg


def reliability(bins: Mapping[str, Sequence[tuple[float, Point]]]) -> str:
    """For each system: each bin's mean confidence, and its accuracy with an interval."""
    with _canvas(4.6) as canvas:
        axes, marks = canvas.axes, {}
        axes.plot([0, 100], [0, 100], color="#444444", lw=0.8, ls="--")
        for index, (system, points) in enumerate(bins.items()):
            x, style = [confidence for confidence, _ in points], _style(index)
            (marks[system],) = axes.plot(x, [p.value for _, p in points], ms=4, lw=1, **style)
            lows, highs = [p.low for _, p in points], [p.high for _, p in points]
            axes.vlines(x, lows, highs, color=style["color"], lw=1.4, alpha=0.6)
        axes.set(xlim=(0, 102), ylim=(0, 102), aspect="equal")
        axes.set(xlabel="confidence, %", ylabel="accuracy, %")
        axes.grid()
        _legend(canvas, marks)
    return canvas.svg


def histogram(counts: Sequence[int], axis: str) -> str:
    """Equal bins from 0 to 100."""
    with _canvas(2.4) as canvas:
        step = 100 / len(counts)
        starts = [step * index for index in range(len(counts))]
        canvas.axes.bar(starts, counts, step, align="edge", color=_COLOURS[0], edgecolor="white")
        canvas.axes.set(xlim=(0, 100), xlabel=axis, ylabel="items")
        canvas.axes.grid(axis="y")
    return canvas.svg


def matrices(
    tables: Mapping[str, Sequence[Sequence[int]]], rows: Sequence[str], predicted: Sequence[str]
) -> str:
    """A confusion matrix for each system, shaded by the share of its row."""
    names = [_name(name, 16) for name in predicted]
    turned = {"rotation": 35, "ha": "right"} if sum(map(len, predicted)) * len(tables) > 50 else {}
    with _canvas(1.6 + 0.38 * len(rows), len(tables)) as canvas:
        for axes, (system, cells) in zip(canvas.figure.axes, tables.items(), strict=True):
            shares = [[cell / (sum(row) or 1) for cell in row] for row in cells]
            axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white")
            for y, row in enumerate(cells):
                for x, cell in enumerate(row):
                    ink = "white" if shares[y][x] > 0.55 else "black"
                    axes.text(x + 0.5, y + 0.5, f"{cell:,}", ha="center", va="center", color=ink)
            axes.set_xticks([x + 0.5 for x in range(len(names))], names, **turned)
            axes.set_yticks([y + 0.5 for y in range(len(rows))], [_name(n, 16) for n in rows])
            axes.set(xlabel="predicted", ylabel="reference", ylim=(len(rows), 0))
            axes.set_title(_name(system, 26), size=10)
            axes.tick_params(length=0)
            axes.spines[:].set_visible(False)
    return canvas.svg
