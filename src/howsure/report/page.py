"""A result's scores by task and metric, and how each is named and written."""

from collections.abc import Mapping, Sequence
from itertools import chain

from howsure.core.errors import count, listing
from howsure.core.findings import Comparison, Estimate, Findings, Interval
from howsure.core.grouping import grouped
from howsure.core.metric import Metric, OfParts
from howsure.core.names import fold
from howsure.core.scores import Layout, Scores
from howsure.core.task_names import is_named
from howsure.metrics.precomputed import UNNAMED_METRIC
from howsure.report import wording
from howsure.report.marks import Marks
from howsure.report.parts import Block, say
from howsure.report.wording import Scale

FEW = 3
"""Up to this many tasks, systems or comparisons are given one by one; more go in a table."""


class Page:
    """A result's estimates and comparisons by task and metric, with the scale to write each in."""

    def __init__(
        self, findings: Findings, metrics: Mapping[tuple[str, str], Metric] | None = None
    ) -> None:
        """`metrics` describes, by task and name, those that the evidence does not."""
        scores = [e for e in findings.estimates if "of" not in e.details]
        self.estimates = grouped(scores, lambda f: f.place)
        self.comparisons = grouped(findings.comparisons, lambda f: f.place)
        self.metrics = dict(metrics or {})
        self.with_shares = bool(findings.call and wording.relative_margin(findings.call.options))
        self._columns = {
            place: list(dict.fromkeys(e.details["column"] for e in group if "column" in e.details))
            for place, group in self.estimates.items()
        }
        self.layouts: dict[str, Layout] = {}
        for entry in reversed(findings.evidence):
            self.metrics[entry.task, entry.metric.name] = entry.metric
            if isinstance(entry, Scores) and entry.layout != Layout():
                self.layouts[entry.task] = entry.layout
        self.scales = {
            place: Scale.of(
                estimates,
                self.comparisons.get(place, []),
                place not in self.metrics or self.metrics[place].percent,
            )
            for place, estimates in self.estimates.items()
        }
        for place in self.comparisons.keys() & self.estimates.keys():
            self.comparisons[place] = wording.adding_up(
                self.comparisons[place], self.estimates[place], self.scales[place]
            )

    def main(self) -> list[list[Estimate]]:
        """For each task, the systems' estimates of its main metric."""
        tasks: dict[str, list[Estimate]] = {}
        for (task, _), estimates in self.estimates.items():
            if whole := [e for e in estimates if e.slice is None]:
                tasks.setdefault(task, whole)
        return list(tasks.values())

    def compared(self, interval: Interval) -> list[Comparison]:
        """On the whole of this interval's task, by its metric."""
        return [c for c in self.comparisons.get(interval.place, ()) if c.slice is None]

    def ranked(self, estimates: Sequence[Estimate]) -> list[Estimate]:
        sign = -1 if estimates and self.higher_is_better(estimates[0]) else 1
        return sorted(estimates, key=lambda e: (e.value is None, sign * (e.value or 0)))

    def scale(self, interval: Interval) -> Scale:
        return self.scales[interval.place]

    def layout(self, interval: Interval) -> Layout:
        layout, metric = self.layouts.get(interval.task, Layout()), self.metrics.get(interval.place)
        return layout.of_parts(metric.part) if isinstance(metric, OfParts) else layout

    def unit(self, interval: Interval) -> str:
        return self.layout(interval).unit

    def verdict(self, c: Comparison, *, brief: bool = False) -> str:
        scale, unit = self.scale(c), self.unit(c)
        return wording.verdict(
            c, scale, unit, brief=brief, with_margin=True, with_share=self.with_shares
        )

    def label(self, interval: Interval) -> str:
        metric = self.metrics.get(interval.place)
        columns = self.columns(interval)
        if len(columns) == 1 and interval.metric in (UNNAMED_METRIC, fold(columns[0])):
            return columns[0]
        return metric.label if metric and metric.label else interval.metric

    def axis(self, interval: Interval) -> str:
        """Its metric, as a figure's axis names it."""
        return self.label(interval) + (
            "" if self.higher_is_better(interval) else ", lower is better"
        )

    def columns(self, interval: Interval) -> list[str]:
        """Those of a user's tables that this task's metric was read from."""
        return self._columns.get(interval.place, [])

    def from_columns(self, intervals: Sequence[Interval]) -> str:
        """The columns that the intervals' labels do not name already."""
        names = dict.fromkeys(c for f in intervals for c in self.columns(f) if c != self.label(f))
        noun = "columns" if len(names) > 1 else "column"
        return f"{noun} {listing(names, most=4)}" if names else ""

    def size(self, estimates: Sequence[Estimate]) -> str:
        first = max(estimates, key=lambda estimate: estimate.n)
        layout = self.layout(first)
        size = count(first.n, "run" if first.covers == "seeds" else layout.unit) if first.n else ""
        if any(estimate.n != first.n for estimate in estimates):
            size = f"up to {size}"
        if first.clusters:
            word = layout.cluster if layout.cluster and layout.cluster.isalpha() else "cluster"
            size += f" from {count(first.clusters, word)}"
        return size

    def heading(self, estimates: Sequence[Estimate]) -> str:
        first, seeds = estimates[0], max(estimate.repeats for estimate in estimates)
        task = first.task if is_named(first.task) or len(self.main()) > 1 else ""
        parts = (
            task + (f" ({first.split})" if first.split else ""),
            self.label(first),
            self.from_columns([first]),
            self.size(estimates),
            f"mean ± SD of {seeds} seeds" if seeds > 1 else "",
            "" if self.higher_is_better(first) else "lower is better",
        )
        return " · ".join(filter(None, parts))

    def higher_is_better(self, interval: Interval) -> bool:
        return interval.place not in self.metrics or self.metrics[interval.place].higher_is_better

    def marks(self) -> Marks:
        systems = dict.fromkeys(e.system for group in self.estimates.values() for e in group)
        return Marks(list(systems), chain.from_iterable(self.comparisons.values()))

    def cell(self, estimate: Estimate) -> str:
        scale = self.scale(estimate)
        text = scale.interval(estimate)
        if estimate.sd is None:
            return text
        return text.replace(" ", f" ± {scale.number(estimate.sd)} ", 1)

    def footer(self) -> Block:
        everything = [e for estimates in self.estimates.values() for e in estimates]
        if all(map(wording.is_exact, everything)):
            return say(
                "Every item was scored, so the figures are exact for these outputs.", "method"
            )
        covers = max((e.covers for e in everything), key=len)
        methods = "; ".join(dict.fromkeys(e.method for e in everything if e.slice is None))
        return wording.footer(wording.brackets(everything[0].level, covers), methods)
