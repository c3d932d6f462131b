"""From measurements to estimates and comparisons: corrections and verdicts."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from howsure.analysis.measuring import Contrast, Measured
from howsure.analysis.sheet import Pair, Row, Sheet
from howsure.core import defaults
from howsure.core.findings import Comparison, Estimate, Verdict
from howsure.core.options import Options
from howsure.core.scores import Evidence
from howsure.stats.combining import share_retained
from howsure.stats.corrections import adjust
from howsure.stats.distributions import critical, quantile
from howsure.stats.inference import Inference

_FEWEST_ITEMS = 10
"""However large a gap is, the default tests need about so many."""


def estimates_of(
    sheet: Sheet, options: Options, evidence: Sequence[Evidence] = ()
) -> list[Estimate]:
    """Those whose `evidence` came from a table name its column."""
    columns = {(e.system, e.task, e.metric.name): e.column for e in evidence}
    found = []
    for row, cells in sheet.rows.items():
        for system, measured in cells.scores.items():
            if column := columns.get((system, row.task, row.metric)):
                measured = replace(measured, details={**measured.details, "column": column.title})
            seeds = list(measured.seeds.values())
            sd = math.sqrt(sum(v.var(ddof=1) for v in seeds)) if seeds else measured.sd
            found.append(
                Estimate(
                    system=system,
                    **_figure(row, measured, measured.total(options.level), options),
                    repeats=max(map(len, seeds), default=measured.repeats or 1),
                    sd=defined(sd),
                )
            )
    return found


def comparisons_of(sheet: Sheet, options: Options) -> list[Comparison]:
    """Whole tasks' main metrics are corrected as one family, and all else as another."""
    entries = [
        (row, *entry) for row, cells in sheet.rows.items() for entry in cells.contrasts.items()
    ]
    totals = [contrast.difference.total(options.level) for _, _, contrast in entries]
    p = np.array([total.p for total in totals])
    main = np.array([row.main for row, _, _ in entries], dtype=bool)
    adjusted, sizes = np.full(len(p), np.nan), np.ones(len(p))
    for family in (main & ~np.isnan(p), ~main & ~np.isnan(p)):
        adjusted[family] = adjust(p[family], options.correction)
        sizes[family] = 1 if options.correction == "none" else family.sum()
    return [
        _comparison(*entry, total, float(p_adjusted), int(size), options)
        for entry, total, p_adjusted, size in zip(entries, totals, adjusted, sizes, strict=True)
    ]


def defined(number: float | None) -> float | None:
    return float(number) if number is not None and math.isfinite(number) else None


def figures(found: Inference, origin: float = 0.0) -> dict[str, Any]:
    """The value, limits and standard error as a result holds them."""
    moved = {key: defined(origin + getattr(found, key)) for key in ("value", "low", "high")}
    return {**moved, "se": defined(found.se)}


def _figure(row: Row, measured: Measured, total: Inference, options: Options) -> dict[str, Any]:
    return {
        "task": row.task,
        "metric": row.metric,
        "slice": row.slice,
        "split": row.split,
        **figures(total),
        "level": options.level,
        "n": measured.n,
        "clusters": measured.clusters,
        "method": total.method,
        "covers": measured.covers or ("items and seeds" if measured.seeds else "items"),
        "details": measured.details,
    }


def _comparison(
    row: Row,
    pair: Pair,
    contrast: Contrast,
    total: Inference,
    p_adjusted: float,
    family: int,
    options: Options,
) -> Comparison:
    level = options.level
    system, baseline = contrast.system.total(level), contrast.baseline.total(level)
    margin = contrast.margin or options.margin_at(baseline.value)
    verdict = verdict_of(total, p_adjusted, margin, row.higher_is_better, options.alpha)
    reach = critical(level, total.df) + quantile(defaults.POWER, total.df)
    detectable, widest = (
        reach * total.spread(level),
        (contrast.difference.bounds or (0, math.inf))[1],
    )
    comparison = Comparison(
        system=pair[0],
        baseline=pair[1],
        **_figure(row, contrast.difference, total, options),
        paired=contrast.paired,
        test=total.test,
        p=defined(total.p),
        p_adjusted=defined(p_adjusted),
        verdict=verdict,
        detectable=defined(detectable) if detectable < widest else None,
        margin=defined(margin),
        main=row.main,
        higher_is_better=row.higher_is_better,
    )
    more: dict[str, Any] = {}
    if total.opposed and p_adjusted < options.alpha:
        more["details"] = {**comparison.details, "ranks_disagree": True}
    elif verdict == "inconclusive" and contrast.difference.covers is None and comparison.n:
        more["items_needed"] = _items_needed(contrast.difference, margin, family, options)
    if contrast.paired and total.se > 0:
        more["pairing_gain"] = defined((system.se**2 + baseline.se**2) / total.se**2)
    if row.has_zero and (
        share := share_retained(baseline, total, _overlap(system, baseline, total))
    ):
        more.update(zip(("retained", "retained_low", "retained_high"), share, strict=True))
    return replace(comparison, **more)


def verdict_of(
    total: Inference, p_adjusted: float, margin: float | None, higher_is_better: bool, alpha: float
) -> Verdict:
    if margin is not None and -margin < total.low and total.high < margin:
        return "equivalent"
    if p_adjusted < alpha and total.value and not total.opposed:
        return "better" if (total.value > 0) == higher_is_better else "worse"
    return "inconclusive"


def _items_needed(
    difference: Measured, margin: float | None, family: int, options: Options
) -> int | None:
    """Items for 80% power, if the true gap is the one seen. None if no number would do."""
    gap, power = abs(difference.items.value), quantile(defaults.POWER)
    allowed = (gap / (critical(1 - options.alpha / family) + power)) ** 2
    if margin is not None and margin > gap:  # showing equivalence may be the quicker way
        either_side = quantile((1 + defaults.POWER) / 2) if gap < margin / 4 else power
        allowed = max(allowed, ((margin - gap) / (critical(options.level) + either_side)) ** 2)
    allowed -= sum(variance for variance, _ in difference.seed_variances())
    per_item = difference.n * difference.items.spread(options.level) ** 2
    if not (allowed > 0 and math.isfinite(per_item)):
        return None
    return max(difference.n + 1, _FEWEST_ITEMS, math.ceil(per_item / allowed))


def _overlap(system: Inference, baseline: Inference, difference: Inference) -> float:
    """The correlation of the difference with the baseline, which the three errors imply."""
    if not difference.se * baseline.se > 0:
        return 0.0
    covariance = (system.se**2 - baseline.se**2 - difference.se**2) / 2
    return max(-1.0, min(1.0, covariance / (difference.se * baseline.se)))
