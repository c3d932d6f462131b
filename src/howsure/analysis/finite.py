"""`--finite`: intervals for a benchmark's own items, of which those drawn are a random sample."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from howsure.analysis import slicing
from howsure.analysis.measurement import Measurement
from howsure.analysis.measurement_table import MeasurementTable, Pair, RowKey
from howsure.analysis.population import Population, Sample
from howsure.core.findings import OWN_ITEMS
from howsure.core.metric import Bounds
from howsure.core.options import Options
from howsure.core.scores import Scores
from howsure.stats.inference import EXACT, Inference, exact

_BOUNDED = "any scores on the missing items"


def corrected(inference: Inference, share: float, level: float) -> Inference:
    """With the finite-population correction, for a sample of this share of the items."""
    value, factor = inference.value, math.sqrt(1 - share)
    if not math.isnan(value) and share == 1:
        return exact(value)
    if math.isnan(inference.low) or not share:
        return inference

    def inverse(point: float) -> float:
        return inference.p_at(value + (point - value) / factor, level)

    return replace(
        inference,
        low=value - factor * (value - inference.low),
        high=value + factor * (inference.high - value),
        se=factor * inference.se,
        p=inference.p if math.isnan(inference.p) or not value else inverse(0.0),
        bias=(factor * inference.bias[0], factor * inference.bias[1]),
        inverse=inverse,
    )


def with_missing(mean: Inference, sample: Sample, bounds: Bounds, level: float) -> Inference:
    """The limits of a mean, moved out as far as the missing items could move it."""
    if not sample.missing:
        return mean
    share = sample.missing / (sample.scored + sample.missing)
    reach = share * (mean.value - bounds[0]), share * (bounds[1] - mean.value)
    widened = mean.allowing_for(reach, level).within(bounds)
    return replace(widened, method=_BOUNDED, test=_BOUNDED) if mean.method == EXACT else widened


def of_own_items(
    measured: Measurement, sample: Sample, level: float, *, is_mean: bool, narrows: bool = True
) -> Measurement:
    """Where it cannot be said how far missing items could move it, it is not narrowed at all.

    Luck on single items leaves the items' interval, and so counts as the seeds' own.
    """
    bounds = measured.bounds or (-math.inf, math.inf)
    if sample.missing and not (is_mean and math.isfinite(bounds[1] - bounds[0])):
        sample, narrows = sample._replace(missing=0), False
    share = sample.share if narrows else 0.0

    def own(inference: Inference) -> Inference:
        return with_missing(corrected(inference, share, level), sample, bounds, level)

    seeds = {
        source: replace(scores, noise=scores.noise * (1 - share))
        for source, scores in measured.seeds.items()
    }
    return replace(
        measured,
        items=own(measured.items),
        padded=measured.padded and own(measured.padded),
        moments=None,
        seeds=seeds,
        covers=f"{OWN_ITEMS} and seeds" if seeds else OWN_ITEMS,
    )


def unclustered(systems: Mapping[str, Scores], options: Options) -> Mapping[str, Scores]:
    """`--limit` draws single items, so a task's own clusters play no part."""
    if options.cluster is not None:
        return systems
    return {name: replace(s, layout=replace(s.layout, cluster=None)) for name, s in systems.items()}


def measure_task(
    table: MeasurementTable,
    row: RowKey,
    systems: Mapping[str, Scores],
    pairs: Sequence[Pair],
    *,
    population: Population,
    options: Options,
) -> None:
    """A slice is exact if the task is. Otherwise its share is unknown, so it is not narrowed, and
    may hold all the missing items."""
    plain, first = MeasurementTable(), next(iter(systems.values()))
    slicing.measure_task(plain, row, unclustered(systems, options), pairs, options)
    is_mean = first.metric.kind == "mean" and not first.is_averaged
    groups = [*((name,) for name in systems), *pairs]
    samples = {names: population.sample(*map(systems.__getitem__, names)) for names in groups}

    def own(measured: Measurement, place: RowKey, *names: str) -> Measurement:
        sample = samples[names]
        narrows = place.slice is None or sample.scored == sample.size
        sample = sample if narrows else sample._replace(scored=measured.n)
        return of_own_items(measured, sample, options.level, is_mean=is_mean, narrows=narrows)

    for place, cells in plain.rows.items():
        for name, measured in cells.scores.items():
            cells.scores[name] = own(measured, place, name)
        for pair, contrast in cells.contrasts.items():
            cells.contrasts[pair] = replace(
                contrast,
                difference=own(contrast.difference, place, *pair),
                system=own(contrast.system, place, *pair),
                baseline=own(contrast.baseline, place, *pair),
            )
    table.rows |= plain.rows
