"""The result of `agree`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from howsure.core.errors import count
from howsure.core.findings import Estimate, Findings
from howsure.report import wording
from howsure.report.figures import Picture, drawn, point_of
from howsure.report.page import Page
from howsure.report.parts import Block, Text, TextTable, named_rows, say
from howsure.report.plots import Heads
from howsure.report.sections import Row, Section
from howsure.report.wording import COEFFICIENT, PERCENT

_LABELS = {
    "agreement": "raw agreement, %",
    "cohen_kappa": "Cohen's kappa",
    "cohen_kappa_linear": "Cohen's kappa, linear",
    "cohen_kappa_quadratic": "Cohen's kappa, quadratic",
    "fleiss_kappa": "Fleiss' kappa",
}
_SHOWN = 6


@dataclass(frozen=True, kw_only=True)
class AgreementSection(Section):
    heading, scored = "Agreement", False

    metric: str
    scale: str
    bar: float
    n_ratings: int
    n_raters: int | None
    """None where the table does not say who gave what."""
    raters: Sequence[Row]
    confusions: Sequence[Row]
    disputed: Sequence[Row]

    def to_dict(self) -> dict[str, Any]:
        main = {"metric": self.metric, "scale": self.scale, "bar": self.bar}
        return {
            "agreement": {**main, "ratings": self.n_ratings, "raters": self.n_raters},
            "raters": self.raters,
            "confusions": self.confusions,
            "disputed": self.disputed,
        }

    def blocks(self, findings: Findings) -> Iterator[Block]:
        whole = [e for e in findings.estimates if e.slice is None]
        main = whole[0]
        parts = (
            main.task,
            count(main.n, "item")
            + (f" in {count(main.clusters, 'cluster')}" if main.clusters else ""),
            count(self.n_ratings, "rating"),
            count(self.n_raters, "rater") if self.n_raters else "",
            f"{self.scale} scale",
        )
        yield say(" · ".join(filter(None, parts)), "heading")
        yield [_table(["measure"], [[label(e), *_cells(e)] for e in whole])]
        yield say(against_bar(self.bar, main, label(main)), "verdict")
        sliced = [
            e
            for e in findings.estimates
            if e.slice and e.metric == main.metric and "raters" not in e.details
        ]
        if sliced:
            rows = [[str(e.slice), f"{e.n:,}", *_cells(e)] for e in sliced]
            yield [Text(f"{label(main)} by slice:"), _table(["slice", "items"], rows)]
        yield _pairs([e for e in findings.estimates if "raters" in e.details], self.scale)
        yield _raters(self.raters, self.scale)
        if self.confusions:
            rows = [
                [" and ".join(confusion["labels"]), count(confusion["items"], "item")]
                for confusion in self.confusions
            ]
            table = TextTable(rows, "<>", roomy_head=["labels", "both given to"])
            yield [Text("The labels most often given to the same item:"), table]
        if self.disputed:
            rows = []
            for dispute in self.disputed[:5]:
                votes = ", ".join(f"{label} ×{n}" for label, n in dispute["labels"].items())
                rows.append([dispute["item"], votes])
            table = TextTable(rows, "<<", roomy_head=["item", "labels"], names=2)
            yield [Text("The items most disputed:"), table]
        methods = "; ".join(dict.fromkeys(e.method for e in whole))
        bands = (
            "The words are Landis and Koch's." if any("band" in e.details for e in whole) else ""
        )
        yield wording.footer(f"{wording.brackets(main.level)}, with these raters", methods, bands)

    def procedure(self) -> Iterator[str]:
        yield f"Agreement is over {count(self.n_ratings, 'rating')}, on a {self.scale} scale."

    def pictures(self, findings: Findings, page: Page | None) -> Iterator[Picture]:
        return drawn(
            [
                e
                for e in findings.estimates
                if e.metric != "agreement" and (not e.slice or e.metric == self.metric)
            ],
            lambda e: point_of(
                e, e.slice or label(e), COEFFICIENT, aside=e.details.get("band", "")
            ),
            "agreement beyond chance",
            f"Agreement against the bar of {self.bar:g}",
            self.bar,
            Heads("measure", "in words"),
        )


def label(e: Estimate) -> str:
    return _LABELS.get(e.metric) or f"Krippendorff's alpha, {e.details['scale']}"


def _table(first: Sequence[str], rows: Sequence[Sequence[str]]) -> TextTable:
    """Its last columns are `_cells`."""
    head = [*first, "value", "interval", "in words"]
    return TextTable(rows, f"<{'>' * len(first)}<<", roomy_head=head)


def _cells(e: Estimate) -> list[str]:
    scale = PERCENT if e.metric == "agreement" else COEFFICIENT
    if e.value is None:
        return ["undefined", "", ""]
    return [scale.number(e.value), scale.limits(e.low, e.high), e.details.get("band", "")]


def against_bar(bar: float, main: Estimate, measure: str) -> str:
    if "band" not in main.details:
        return ""
    opening = f"Agreement is {main.details['band']} ({measure})"
    if main.details["clears_bar"]:
        return f"{opening}, and its whole interval clears the bar of {bar:g}."
    if main.high is not None and main.high < bar:
        return f"{opening}, and its whole interval is below the bar of {bar:g}."
    return f"{opening}. There are too few items to say whether it clears the bar of {bar:g}."


def _pairs(pairs: Sequence[Estimate], scale: str) -> Block:
    if not pairs:
        return []
    metric = pairs[0].metric
    if scale != "nominal" and any(e.metric == "cohen_kappa_quadratic" for e in pairs):
        metric = "cohen_kappa_quadratic"
    ranked = sorted(
        (e for e in pairs if e.metric == metric), key=lambda e: (e.value is None, e.value or 0)
    )
    which = f"the lowest {_SHOWN} of {len(ranked):,} pairs" if len(ranked) > _SHOWN else "each pair"
    rows = [
        [" and ".join(e.details["raters"]), count(e.n, "item"), *_cells(e)] for e in ranked[:_SHOWN]
    ]
    return [Text(f"{_LABELS[metric]}, for {which}:"), _table(["raters", "both rated"], rows)]


def _raters(raters: Sequence[Row], scale: str) -> Block:
    if not (apart := [rater for rater in raters if rater["apart"]]):
        return say("No rater is shown to stand apart from the others." if raters else "")
    rows = []
    for r in apart[: 2 * _SHOWN]:
        agreement = f"{PERCENT.number(r['value'])} {PERCENT.limits(r['low'], r['high'])}"
        gap = (
            f"{PERCENT.number(r['gap'], signed=True)} {PERCENT.limits(r['gap_low'], r['gap_high'])}"
        )
        rows.append([r["rater"], f"{r['n']:,}", agreement, gap])
    partly = "" if scale == "nominal" else " (a near miss counts in part)"
    first = f"; the first {len(rows)}" if len(rows) < len(apart) else ""
    title = f"Raters who stand apart, {len(apart):,} of {len(raters):,}{partly}{first}:"
    return [
        Text(title),
        named_rows("rater", rows, "<>>>", "ratings", "agreement, %", "against the others'"),
    ]
