"""The gates of `--fail-under` and `--fail-over`, which hold one system to a floor or a ceiling."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from howsure.analysis.failed_items import with_skipped
from howsure.analysis.measurement_table import row_name
from howsure.core import defaults
from howsure.core.arrays import Floats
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
_UNBOUNDED = (-math.inf, math.inf)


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
        low, high = (named[0].bounds or _UNBOUNDED) if named else (0.0, 1.0)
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
            held = _held(estimate, next(scores, None), floor, alone)
            outcomes.append(outcome := _outcome(held, floor, options))
            sentence = _sentence(held, floor, outcome)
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


@dataclass(frozen=True)
class _Held:
    """What is held to a floor: a score, with any items that have none counted against it."""

    estimate: Estimate
    unscored: int = 0
    worst: float = math.nan
    merits: Floats | None = None
    """If the metric is a mean: how far each item is from the worst score."""


def _held(estimate: Estimate, scores: Scores | None, floor: Floor, alone: Alone) -> _Held:
    if scores is None or scores.metric.kind != "mean":
        return _Held(estimate)
    if not math.isfinite(worst := (scores.metric.bounds or _UNBOUNDED)[floor.is_ceiling]):
        return _Held(estimate, merits=_merits(scores, worst))
    if estimate.slice is not None:
        scores = _of_check(scores, floor.check)
    unscored = int(np.isnan(scores.rows).any(axis=(0, 2)).sum()) + len(scores.skipped)
    if unscored or scores.n != estimate.n:  # some may have been left out for another system's sake
        scores = with_skipped(scores, np.full((len(scores.skipped), scores.rows.shape[2]), worst))
        rows = np.where(np.isnan(scores.rows), worst, scores.rows)
        scores = replace(scores, rows=rows, skipped=())
        estimate = replace(alone(scores)[0], slice=estimate.slice)
    return _Held(estimate, unscored, worst, _merits(scores, worst))


def _merits(scores: Scores, worst: float) -> Floats | None:
    """Where no score is the worst that there can be, the worst that was seen stands for it."""
    values: Floats = scores.rows[..., 0].mean(axis=0)
    values = values[~np.isnan(values)]
    if scores.is_averaged or not len(values):
        return None
    if math.isinf(worst):
        worst = values.max() if worst > 0 else values.min()
    return np.abs(values - worst)


def _of_check(scores: Scores, name: str) -> Scores:
    """On the items that have it, whether or not a judge gave its verdict."""
    own = scores.by_check[name]
    has_it = np.array(~np.isnan(own).all(axis=0))
    for place in np.flatnonzero(~has_it) if scores.shown else ():
        checked = scores.shown and scores.shown.checks_of(scores.names()[place])
        has_it[place] = bool(checked and name in checked.names)
    return replace(scores, rows=own[:, :, None], by_check={}).take(np.flatnonzero(has_it))


def _outcome(held: _Held, floor: Floor, options: Options) -> FloorOutcome:
    e, sign = held.estimate, -1 if floor.is_ceiling else 1
    end = e.high if floor.is_ceiling else e.low
    passed, needed = False, None
    if e.value is not None and options.gate_by == "score":
        passed = sign * (e.value - floor.limit) >= -1e-12
    elif e.value is not None and end is not None:
        gap, reach = sign * (e.value - floor.limit), abs(e.value - end)
        if held.merits is not None:
            reach = max(reach, held.merits.mean() - floors.cautious_limit(held.merits, e.level))
        passed = bool(gap > reach)
        needed = None if passed else _items_needed(held, floor, gap, reach)
    shared = ("system", "task", "metric", "slice", "value", "low", "high", "n")
    return FloorOutcome(
        option=floor.option,
        limit=floor.limit,
        by=options.gate_by,
        **{key: getattr(e, key) for key in shared},
        passed=passed,
        items_needed=needed and max(needed, e.n + 1),
    )


def _items_needed(held: _Held, floor: Floor, gap: float, reach: float) -> int | None:
    """More items do not settle what the seeds leave open."""
    e, merits = held.estimate, held.merits
    is_share = e.method == "Wilson" and math.isfinite(held.worst)
    if is_share and merits is not None and set(merits.tolist()) <= {0, 1}:
        bar = abs(floor.limit - held.worst)
        return floors.items_to_clear(float(merits.mean()), bar, e.level, defaults.POWER)
    if e.covers != "items":
        return None
    return floors.items_for_gap(e.n, gap, reach, e.level, defaults.POWER)


def _sentence(held: _Held, floor: Floor, outcome: FloorOutcome) -> str:
    e, sign, by_score = held.estimate, -1 if floor.is_ceiling else 1, outcome.by == "score"
    good, bad = ("over", "under")[::sign]
    limit = f"the {'ceiling' if floor.is_ceiling else 'floor'} of {floor.limit:g}"
    end = e.high if floor.is_ceiling else e.low
    if e.value is None or (end is None and not by_score):
        return f"{row_name(e)}: {e.system} cannot be held to {limit}, as there is no interval."
    interval = "" if e.low is None else f" [{e.low:.4g}, {e.high:.4g}]"
    start = f"{row_name(e)}: {e.system} scores {e.value:.4g}{interval}"
    if held.unscored:
        start += f" with its {count(held.unscored, 'unscored item')} counted as the worst"
    if outcome.passed:
        return f"{start}, which {'meets' if by_score else 'clears'} {limit}."
    if by_score or sign * (e.value - floor.limit) < 0:
        return f"{start}, {bad} {limit}."
    why = ", as they may have missed rare failures" if sign * ((end or 0) - floor.limit) > 0 else ""
    take = "No number of items would, at this score." if e.covers == "items" else ""
    if outcome.items_needed:
        take = f"At this score that would take about {outcome.items_needed:,}."
    shows = f"Its {count(e.n, 'item')} cannot show that it is {good} {limit}{why}."
    return " ".join(filter(None, (f"{start}.", shows, take, "--gate-by score asks for less.")))
