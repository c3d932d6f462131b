"""Early stopping (`--until-decided`): an anytime-valid test on items in a seeded random order."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from howsure.analysis import pairing
from howsure.analysis.estimand import Estimand
from howsure.analysis.measurement import Contrast, Measurement
from howsure.analysis.measurement_table import MeasurementTable, Pair, RowKey, RowMeasurements
from howsure.analysis.method_notes import HOW_TO_BOUND
from howsure.analysis.population import Population
from howsure.core.arrays import Floats
from howsure.core.errors import HowsureError
from howsure.core.findings import OWN_ITEMS
from howsure.core.metric import Bounds
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.core.scores import Scores
from howsure.core.task_names import on_task
from howsure.metrics.padded import Padded
from howsure.stats import means, sequential
from howsure.stats.inference import Inference

ORDER_LABEL = "turn"
"""The label in which a run that stopped early keeps each item's place in its random order."""


def has_stopped(scores: Scores) -> bool:
    """Whether they are of a run that stopped early, and so have their own order."""
    return scores.layout.stopped_early and ORDER_LABEL in scores.labels


def replay(
    table: MeasurementTable,
    row: RowKey,
    systems: Mapping[str, Scores],
    pairs: Sequence[Pair],
    family: int,
    options: Options,
    population: Population | None,
) -> list[Note]:
    """Run each pair's test, which stops at α/`family` so that its verdict survives correction.

    With a `population`, the claim is about its items, but for those that have no score.
    """
    cells, is_cut_short = table.rows.setdefault(row, RowMeasurements()), False
    for pair in pairs:
        both = pairing.shared(systems[pair[0]], systems[pair[1]])
        pairing.check_same_items(*both, options)
        bounds = bounds_of_mean(both, "--until-decided")
        if options.by:
            raise HowsureError("--until-decided stops too soon to judge slices; leave out --by")
        sample = population and population.sample(systems[pair[0]], systems[pair[1]])
        size = sample.size - sample.missing if sample else None
        order = np.random.default_rng(options.seed).permutation(both[0].n)
        if has_stopped(both[0]):
            order = np.argsort(both[0].labels[ORDER_LABEL].astype(np.int64))
        ours, theirs = (scores.rows[0, order, 0] for scores in both)
        gaps = Estimand.of(*both).values[order]
        width = bounds[1] - bounds[0]
        margin = options.margin_at(float(theirs.mean()))
        edge = sequential.inside((margin or 0.0) / width)
        # A gate asks about the margin's edge, and a difference from 0 does not settle that.
        point = 0.0
        if options.fail_on:
            point = -edge if row.higher_is_better else edge
        test = gaps / width, options.alpha / family, edge, point
        if options.padded or size:
            stop = sequential.stopping_time(*test, size=size)
        else:
            stop = sequential.stopping_time_in_range_seen(*test)
        used = stop or len(order)
        is_cut_short |= stop not in (None, size)
        system, baseline = (
            at_any_stop(values[:used], bounds, options, size) for values in (ours, theirs)
        )
        difference = replace(
            at_any_stop(gaps[:used], (-width, width), options, size, difference=True),
            details={"decided": stop is not None, "items_available": len(order)},
        )
        cells.contrasts[pair] = Contrast(difference, system, baseline, paired=True, margin=margin)
        for name, side in ((pair[1], baseline), (pair[0], system)):
            if name not in cells.scores or cells.scores[name].n < used:
                cells.scores[name] = side
    first = next(iter(systems.values()))
    message = (
        f"Scores{on_task(row.task)} are of the items seen before stopping, not of the whole "
        "benchmark, and a gap at the moment of stopping tends to be too large; its interval allows "
        "for that."
    )
    if first.layout.cluster and not population:
        message += f" The verdict is about these items, not a new draw by {first.layout.cluster}."
    return [Note("stopped-early", message)] if is_cut_short else []


def bounds_of_mean(group: Sequence[Scores], option: str) -> Bounds:
    """The scores' range. It refuses what is no bounded mean of one run, as `option` needs that."""
    metric = group[0].metric
    if group[0].is_averaged:
        problem = f"serves means of per-item scores, and {group[0].task} averages its subtasks'"
    elif metric.kind != "mean":
        problem = f"serves means of per-item scores, which {metric.name} is not"
    elif isinstance(metric, Padded):
        problem = f"serves scores within a range, and {metric.name} has no worst"
    elif metric.bounds is None or not Estimand.of(group[0]).bounded:
        problem = f"needs the range of {metric.name}; give {HOW_TO_BOUND}"
    elif any(len(scores.repeats) > 1 for scores in group):
        problem = "takes no account of seeds; give one run of each system"
    else:
        return metric.bounds
    raise HowsureError(f"{option} {problem}")


def at_any_stop(
    values: Floats, bounds: Bounds, options: Options, size: int | None, *, difference: bool = False
) -> Measurement:
    """The mean of these values, whenever they ended; with a `size`, that of so many items."""
    if size:
        items = _sequence(values, bounds, options, size)
        return Measurement(items=items, n=len(values), bounds=bounds, covers=OWN_ITEMS)
    span = bounds
    if len(values) >= sequential.WARY_ITEMS and not options.padded:
        range_of = means.difference_range if difference else means.score_range
        span = range_of(means.Moments.of(values), bounds)
    padded = _sequence(values, bounds, options) if difference and span != bounds else None
    items = _sequence(values, span, options)
    return Measurement(items=items, padded=padded, n=len(values), bounds=bounds)


def _sequence(values: Floats, span: Bounds, options: Options, size: int | None = None) -> Inference:
    """The confidence sequence of values that lie within `span`."""
    middle, half = (span[0] + span[1]) / 2, (span[1] - span[0]) / 2
    unit = sequential.confidence_sequence((values - middle) / half, options.level, size)
    return unit.scaled(half, middle)
