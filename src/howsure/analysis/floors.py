"""The gates of `--fail-under` and `--fail-over`, which hold one system to a floor or a ceiling."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from howsure.analysis.failed_items import with_skipped
from howsure.analysis.measurement_table import row_name
from howsure.core import defaults
from howsure.core.checked import CHECK
from howsure.core.errors import HowsureError, count, listing
from howsure.core.findings import Estimate, FloorOutcome, Gate
from howsure.core.metric import Metric
from howsure.core.options import Floor, Options
from howsure.core.scores import Evidence, Scores
from howsure.metrics.precomputed import standard_name
from howsure.stats import floors

Alone = Callable[[Scores], Sequence[Estimate]]
"""Gives the estimates of one system's scores."""


def check_floors(options: Options, metrics: Sequence[Metric], checks: Iterable[str]) -> None:
    """Refuse a floor that names nothing, or that no score could be on both sides of."""
    names = list(dict.fromkeys(checks))
    for floor in options.floors:
        named = [metric for metric in metrics if _is_named(floor, metric.name)]
        if not (named or floor.check in names):
            known = listing([*dict.fromkeys(metric.name for metric in metrics), *names], most=20)
            raise HowsureError(
                f"{floor}: there is no such metric or check; "
                + (f"choose from {known}, or " if known else "")
                + "add it with --metric"
            )
        low, high = (named[0].bounds or (-math.inf, math.inf)) if named else (0.0, 1.0)
        if not low <= floor.limit <= high:
            as_fraction = f", such as {floor.limit / 100:g}" if 1 == high < floor.limit else ""
            raise HowsureError(f"{floor}: give a number from {low:g} to {high:g}{as_fraction}")
        if floor.limit == (high if floor.is_ceiling else low):
            raise HowsureError(f"{floor} could never fail; give another number")
        if options.gate_by == "interval" and floor.limit == (low if floor.is_ceiling else high):
            raise HowsureError(
                f"{floor}: no number of items shows that a system never fails; give a number such "
                f"as {0.05 if floor.is_ceiling else 0.95}, or pass --gate-by score"
            )


def _is_named(floor: Floor, metric: str) -> bool:
    return metric in (floor.metric, standard_name(floor.metric))


def with_floors(
    gate: Gate | None,
    estimates: Sequence[Estimate],
    evidence: Sequence[Evidence],
    options: Options,
    alone: Alone,
) -> Gate:
    """A baseline is not held to them, or one that is too low would keep out its own mend."""
    itemised = [entry for entry in evidence if isinstance(entry, Scores) and not entry.variant]
    checks = (name for scores in itemised for name in scores.by_check)
    check_floors(options, [entry.metric for entry in evidence], checks)
    systems = list(dict.fromkeys(entry.system for entry in evidence))
    spared = options.baseline or (systems[0] if options.fail_on else None)
    gated = [e for e in estimates if e.system != spared or len(systems) == 1]
    outcomes, failures, cleared = [], list[str](), list[str]()
    for floor in options.floors:
        own = list(_estimates_for(floor, gated))
        if not own:
            failures.append(f"{floor}: no system that is gated has a score by {floor.metric}.")
        for estimate in own:
            scores = (s for s in itemised if (s.system, s.task, s.metric.name) == _key(estimate))
            worst, lacking = _at_worst(estimate, next(scores, None), floor, alone)
            outcomes.append(outcome := _outcome(worst, floor, options))
            sentence = _sentence(worst, floor, outcome, lacking, options)
            (cleared if outcome.passed else failures).append(sentence)
    first = options.floors[0]
    gate = gate or Gate(first.written, (), first.option)
    asked = [*([f"--fail-on {options.fail_on}"] if options.fail_on else []), *options.floors]
    return replace(
        gate,
        failures=(*gate.failures, *failures),
        floors=tuple(outcomes),
        cleared=tuple(cleared),
        asked=" ".join(map(str, asked)),
    )


def _key(estimate: Estimate) -> tuple[str, str, str]:
    return estimate.system, estimate.task, estimate.metric


def _estimates_for(floor: Floor, estimates: Sequence[Estimate]) -> Iterator[Estimate]:
    """A metric's name comes before a check's."""
    whole = [e for e in estimates if e.slice is None and _is_named(floor, e.metric)]
    yield from whole or (e for e in estimates if e.slice == f"{CHECK}={floor.check}")


def _at_worst(
    estimate: Estimate, scores: Scores | None, floor: Floor, alone: Alone
) -> tuple[Estimate, int]:
    """With any items that have no score counted against it, and how many those are."""
    if scores is None or scores.metric.kind != "mean" or not scores.metric.bounds:
        return estimate, 0
    if not math.isfinite(worst := scores.metric.bounds[floor.is_ceiling]):
        return estimate, 0
    if estimate.slice is not None:
        scores = _of_check(scores, floor.check)
    lacking = int(np.isnan(scores.rows).any(axis=(0, 2)).sum()) + len(scores.skipped)
    if not lacking and scores.n == estimate.n:  # or some were left out for another system's sake
        return estimate, 0
    scores = with_skipped(scores, np.full((len(scores.skipped), scores.rows.shape[2]), worst))
    filled = replace(scores, rows=np.where(np.isnan(scores.rows), worst, scores.rows), skipped=())
    return replace(alone(filled)[0], slice=estimate.slice), lacking


def _of_check(scores: Scores, name: str) -> Scores:
    """On the items that have it, whether or not a judge gave its verdict."""
    own = scores.by_check[name]
    has_it = np.array(~np.isnan(own).all(axis=0))
    for place in np.flatnonzero(~has_it) if scores.shown else ():
        checked = scores.shown and scores.shown.checks_of(scores.names()[place])
        has_it[place] = bool(checked and name in checked.names)
    return replace(scores, rows=own[:, :, None], by_check={}).take(np.flatnonzero(has_it))


def _outcome(e: Estimate, floor: Floor, options: Options) -> FloorOutcome:
    sign, end = (-1, e.high) if floor.is_ceiling else (1, e.low)
    passed, needed = False, None
    if e.value is not None and options.gate_by == "score":
        passed = sign * (e.value - floor.limit) >= -1e-12
    elif e.value is not None and end is not None:
        passed = sign * (end - floor.limit) > 0
        if e.method == "Wilson" and 0 <= (e.low or 0) <= (e.high or 0) <= 1 and _is_share(e):
            rate, bar = (1 - x if floor.is_ceiling else x for x in (e.value, floor.limit))
            passed = passed and floors.clears(round(rate * e.n), e.n, bar, e.level)
            needed = None if passed else floors.items_to_clear(rate, bar, e.level, defaults.POWER)
        elif not passed and e.covers == "items":
            gap, reach = sign * (e.value - floor.limit), abs(e.value - end)
            needed = floors.items_for_gap(e.n, gap, reach, e.level, defaults.POWER)
    return FloorOutcome(
        option=floor.option,
        limit=floor.limit,
        by=options.gate_by,
        **{
            key: getattr(e, key)
            for key in ("system", "task", "metric", "slice", "value", "low", "high", "n")
        },
        passed=passed,
        items_needed=needed and max(needed, e.n + 1),
    )


def _is_share(e: Estimate) -> bool:
    """Wilson's interval also serves scores of two other values than 0 and 1."""
    return e.value is not None and math.isclose(e.value * e.n, round(e.value * e.n), abs_tol=1e-6)


def _sentence(
    e: Estimate, floor: Floor, outcome: FloorOutcome, lacking: int, options: Options
) -> str:
    good, bad, noun = (
        ("under", "over", "ceiling") if floor.is_ceiling else ("over", "under", "floor")
    )
    limit = f"the {noun} of {floor.limit:g}"
    if e.value is None or (options.gate_by == "interval" and e.low is None):
        return f"{row_name(e)}: {e.system} cannot be held to {limit}, as there is no interval."
    interval = "" if e.low is None else f" [{e.low:.4g}, {e.high:.4g}]"
    start = f"{row_name(e)}: {e.system} scores {e.value:.4g}{interval}"
    if lacking:
        start += f" with its {count(lacking, 'unscored item')} counted as the worst"
    if outcome.passed:
        return f"{start}, which {'meets' if options.gate_by == 'score' else 'clears'} {limit}."
    if (e.value > floor.limit if floor.is_ceiling else e.value < floor.limit) or (
        options.gate_by == "score"
    ):
        return f"{start}, {bad} {limit}."
    take = "No number of items would, at this score."
    if outcome.items_needed:
        take = f"At this score that would take about {outcome.items_needed:,}."
    return (
        f"{start}. Its {count(e.n, 'item')} cannot show that it is {good} {limit}. {take} "
        "--gate-by score asks only that the score be."
    )
