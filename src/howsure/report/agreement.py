"""The result of `agree`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from howsure.core.errors import count
from howsure.core.findings import Estimate, Findings
from howsure.report import columns, wording
from howsure.report.parts import Block, Table, Text, say
from howsure.report.wording import Scale

_LABELS = {
    "agreement": "raw agreement, %",
    "cohen_kappa": "Cohen's kappa",
    "cohen_kappa_linear": "Cohen's kappa, linear",
    "cohen_kappa_quadratic": "Cohen's kappa, quadratic",
    "fleiss_kappa": "Fleiss' kappa",
}
_COEFFICIENT, _RATE = Scale(percent=False, decimals=3), Scale(percent=True, decimals=1)
_SHOWN = 6


def blocks(findings: Findings) -> Iterator[Block]:
    extra, about = findings.extra, findings.extra["agreement"]
    whole = [e for e in findings.estimates if e.slice is None]
    main = whole[0]
    parts = (
        main.task,
        count(main.n, "item") + (f" in {count(main.clusters, 'cluster')}" if main.clusters else ""),
        count(about["ratings"], "rating"),
        about["raters"] and count(about["raters"], "rater"),
        f"{about['scale']} scale",
    )
    yield say(" · ".join(filter(None, parts)), "heading")
    yield [Table([[label(e), *_cells(e)] for e in whole], "<><<")]
    yield say(standing_against(about["bar"], main.to_dict(), label(main)), "verdict")
    sliced = [
        e
        for e in findings.estimates
        if e.slice and e.metric == main.metric and "raters" not in e.details
    ]
    if sliced:
        rows = [[str(e.slice), f"{e.n:,}", *_cells(e)] for e in sliced]
        yield [Text(f"{label(main)} by slice:"), Table(rows, "<>><<")]
    yield _pairs([e for e in findings.estimates if "raters" in e.details], about["scale"])
    yield _raters(extra["raters"], about["scale"])
    if extra["confusions"]:
        rows = [
            [" and ".join(each["labels"]), count(each["items"], "item")]
            for each in extra["confusions"]
        ]
        yield [Text("The labels most often given to the same item:"), Table(rows, "<>")]
    if extra["disputed"]:
        rows = [
            [
                each["item"],
                columns.shortened(
                    ", ".join(f"{label} ×{n}" for label, n in each["labels"].items()), 50
                ),
            ]
            for each in extra["disputed"][:5]
        ]
        yield [Text("The items most disputed:"), Table(rows, "<<")]
    methods = "; ".join(dict.fromkeys(e.method for e in whole))
    bands = "The words are Landis and Koch's." if any("band" in e.details for e in whole) else ""
    yield wording.footer(f"{wording.brackets(main.level)}, with these raters", methods, bands)


def label(e: Estimate) -> str:
    return _LABELS.get(e.metric) or f"Krippendorff's alpha, {e.details['scale']}"


def _cells(e: Estimate) -> list[str]:
    scale = _RATE if e.metric == "agreement" else _COEFFICIENT
    if e.value is None:
        return ["undefined", "", ""]
    return [scale.number(e.value), scale.limits(e.low, e.high), e.details.get("band", "")]


def standing_against(bar: float, main: Mapping[str, Any], measure: str) -> str:
    if "band" not in main:
        return ""
    said = f"Agreement is {main['band']} ({measure})"
    if main["clears_bar"]:
        return f"{said}, and its whole interval clears the bar of {bar:g}."
    if main["high"] is not None and main["high"] < bar:
        return f"{said}, and its whole interval is below the bar of {bar:g}."
    return f"{said}. There are too few items to say whether it clears the bar of {bar:g}."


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
    return [Text(f"{_LABELS[metric]}, for {which}:"), Table(rows, "<>><<")]


def _raters(raters: Sequence[Mapping[str, Any]], scale: str) -> Block:
    if not (apart := [rater for rater in raters if rater["apart"]]):
        return say("No rater is shown to stand apart from the others." * bool(raters))
    rows = []
    for r in apart[: 2 * _SHOWN]:
        own = f"{_RATE.number(r['value'])} {_RATE.limits(r['low'], r['high'])}"
        gap = f"{_RATE.number(r['gap'], signed=True)} {_RATE.limits(r['gap_low'], r['gap_high'])}"
        rows.append([r["rater"], f"{r['n']:,}", own, gap])
    partly = "" if scale == "nominal" else " (a near miss counts in part)"
    title = f"Raters who stand apart, {len(apart):,} of {len(raters):,}{partly}:"
    return [
        Text(title),
        Table(rows, "<>>>", ["", "ratings", "agreement, %", "against the others'"]),
    ]
