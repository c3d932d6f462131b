"""A result's estimates and comparisons, with corrected p-values and verdicts."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from howsure.analysis import multiplicity, sample_size
from howsure.analysis.measurement import Contrast, Measurement
from howsure.analysis.measurement_table import MeasurementTable, Pair, RowKey
from howsure.core import defaults
from howsure.core.findings import OWN_ITEMS, Comparison, Estimate, Verdict
from howsure.core.options import Options
from howsure.core.scores import Evidence
from howsure.stats.combining import share_retained
from howsure.stats.distributions import critical, quantile
from howsure.stats.inference import Inference
from howsure.stats.seed_variance import seeds_reach


def estimates_of(
    table: MeasurementTable, options: Options, evidence: Sequence[Evidence] = ()
) -> list[Estimate]:
    """The table's estimates. Those whose `evidence` came from a table name its column."""
    columns = {(e.system, e.task, e.metric.name): e.column for e in evidence}
    estimates = []
    for row, cells in table.rows.items():
        for system, measured in cells.scores.items():
            if column := columns.get((system, row.task, row.metric)):
                measured = replace(measured, details={**measured.details, "column": column.title})
            seeds = [scores.values for scores in measured.seeds.values()]
            sd = math.sqrt(sum(v.var(ddof=1) for v in seeds)) if seeds else measured.sd
            shared = _shared_fields(row, measured, measured.total(options.level), options)
            repeats = max(map(len, seeds), default=measured.repeats or 1)
            estimates.append(
                Estimate(system=system, **shared, repeats=repeats, sd=finite_or_none(sd))
            )
    return estimates


def comparisons_of(table: MeasurementTable, options: Options) -> list[Comparison]:
    """The table's comparisons, corrected in families: main metrics, averages, and all else."""
    entries = table.contrasts()
    totals = [contrast.difference.total(options.level) for _, _, contrast in entries]
    family_keys = [(row.main, row.average) for row, _, _ in entries]
    adjusted = multiplicity.adjusted([total.p for total in totals], family_keys, options).tolist()
    sizes = Counter(key for key, p in zip(family_keys, adjusted, strict=True) if not math.isnan(p))
    divisors = [1 if options.correction == "none" else max(1, sizes[key]) for key in family_keys]
    comparisons = [
        _comparison(*entry, total, p_adjusted, size, options)
        for entry, total, p_adjusted, size in zip(entries, totals, adjusted, divisors, strict=True)
    ]
    return multiplicity.with_equivalence(comparisons, options)


def finite_or_none(number: float | None) -> float | None:
    return float(number) if number is not None and math.isfinite(number) else None


def interval_fields(inference: Inference, origin: float = 0.0) -> dict[str, Any]:
    """The value, limits and standard error as a result holds them."""
    moved = {
        key: finite_or_none(origin + getattr(inference, key)) for key in ("value", "low", "high")
    }
    return {**moved, "se": finite_or_none(inference.se)}


def _shared_fields(
    row: RowKey, measured: Measurement, total: Inference, options: Options
) -> dict[str, Any]:
    return {
        "task": row.task,
        "metric": row.metric,
        "slice": row.slice,
        "split": row.split,
        **interval_fields(total),
        "level": options.level,
        "n": measured.n,
        "clusters": measured.clusters,
        "method": total.method,
        "covers": measured.covers or ("items and seeds" if measured.seeds else "items"),
        "details": measured.details,
    }


def _comparison(
    row: RowKey,
    pair: Pair,
    contrast: Contrast,
    total: Inference,
    p_adjusted: float,
    family: int,
    options: Options,
) -> Comparison:
    level = options.level
    system, baseline = (contrast.total_of(s, level) for s in (contrast.system, contrast.baseline))
    margin = contrast.margin or options.margin_at(baseline.value)
    verdict = verdict_of(total, p_adjusted, row.higher_is_better, options.alpha)
    reach = critical(level, total.df) + quantile(defaults.POWER, total.df)
    is_unsampled = contrast.difference.covers == OWN_ITEMS and total.se == 0
    detectable = math.inf if is_unsampled else reach * total.spread(level)
    _, widest = contrast.difference.bounds or (0, math.inf)
    comparison = Comparison(
        system=pair[0],
        baseline=pair[1],
        **_shared_fields(row, contrast.difference, total, options),
        paired=contrast.paired,
        test=total.test,
        p=finite_or_none(total.p),
        p_adjusted=finite_or_none(p_adjusted),
        verdict=verdict,
        detectable=finite_or_none(detectable) if detectable < widest else None,
        margin=finite_or_none(margin),
        main=row.main,
        average=row.average,
        p_edges=multiplicity.p_edges(total, margin, options),
        higher_is_better=row.higher_is_better,
    )
    extra: dict[str, Any] = {}
    if total.opposed and p_adjusted < options.alpha:
        extra["details"] = {**comparison.details, "ranks_disagree": True}
    elif verdict == "inconclusive" and contrast.difference.covers is None and comparison.n:
        extra = _forecast(contrast.difference, total, margin, options.alpha / family, level)
    if contrast.paired and total.se > 0:
        extra["pairing_gain"] = finite_or_none((system.se**2 + baseline.se**2) / total.se**2)
    if row.has_zero:
        share = share_retained(baseline, total, _correlation(system, baseline, total))
        if share:
            extra["retained"], extra["retained_low"], extra["retained_high"] = share
    return replace(comparison, **extra)


def verdict_of(
    total: Inference, p_adjusted: float, higher_is_better: bool, alpha: float
) -> Verdict:
    """`better`, `worse` or `inconclusive`, before any margin is looked at."""
    if p_adjusted < alpha and total.value and not total.opposed:
        return "better" if (total.value > 0) == higher_is_better else "worse"
    return "inconclusive"


def _forecast(
    difference: Measurement, total: Inference, margin: float | None, alpha: float, level: float
) -> dict[str, Any]:
    items, spreads, z = difference.items, difference.seed_spreads(), critical(1 - alpha)
    error = items.spread(level)
    padding = error - items.se if difference.clusters is None and error > items.se else 0.0
    # With endless items, there is no noise to mistake for the seeds' own.
    settled = [replace(s, variance=s.added / s.weight, noise=0.0) for s in spreads]
    now, fixed = (seeds_reach(spreads, alpha) / z) ** 2, (seeds_reach(settled, alpha) / z) ** 2
    error = math.sqrt((error - padding) ** 2 + max(0.0, now - fixed))
    return sample_size.forecast(
        total, difference.n, error, margin=margin, alpha=alpha, padding=padding, fixed=fixed
    )


def _correlation(system: Inference, baseline: Inference, difference: Inference) -> float:
    """The correlation of the difference with the baseline, which the three errors imply."""
    if not difference.se * baseline.se > 0:
        return 0.0
    covariance = (system.se**2 - baseline.se**2 - difference.se**2) / 2
    return max(-1.0, min(1.0, covariance / (difference.se * baseline.se)))
