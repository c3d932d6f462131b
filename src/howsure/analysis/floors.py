"""The gates of `--fail-under` and `--fail-over`, which hold one system to a floor or a ceiling."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from howsure.analysis.held_scores import UNBOUNDED, Alone, Held, held_to
from howsure.analysis.measurement_table import row_name
from howsure.core import defaults
from howsure.core.checked import CHECK
from howsure.core.errors import HowsureError, count, listing
from howsure.core.findings import Estimate, FloorOutcome, Gate
from howsure.core.grouping import grouped
from howsure.core.metric import Metric
from howsure.core.options import Floor, Options
from howsure.core.scores import Evidence, Scores
from howsure.metrics.precomputed import standard_name
from howsure.stats import floors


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
        if named:
            _check_direction(floor, named[0])
        low, high = (named[0].bounds or UNBOUNDED) if named else (0.0, 1.0)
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


def _check_direction(floor: Floor, metric: Metric) -> None:
    """The options name what fails, and are easily read as naming what passes."""
    if metric.direction_assumed or floor.is_ceiling != metric.higher_is_better:
        return
    better, other = ("higher", "under") if floor.is_ceiling else ("lower", "over")
    raise HowsureError(
        f"{floor} would fail the good systems, as {better} is better for {metric.name}; write "
        f"--fail-{other} {floor.written}"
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
    itemised = [
        replace(entry, layout=options.applied_to(entry.layout, entry.labels))
        for entry in evidence
        if isinstance(entry, Scores) and not entry.variant
    ]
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
        failures += _lacking(floor, list(_estimates_for(floor, estimates)), own)
        for estimate in own:
            scores = (s for s in itemised if (s.system, s.task, s.metric.name) == _key(estimate))
            held = held_to(floor, estimate, next(scores, None), alone)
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


def _lacking(floor: Floor, every: Sequence[Estimate], gated: Sequence[Estimate]) -> Iterator[str]:
    """A system must not pass by having no run of a task that another has."""
    tasks = dict.fromkeys(estimate.task for estimate in every)
    for system, own in grouped(gated, lambda estimate: estimate.system).items():
        if absent := [task for task in tasks if task not in {e.task for e in own}]:
            yield f"{floor}: {system} has no score on {listing(absent)}."


def _key(estimate: Estimate) -> tuple[str, str, str]:
    return estimate.system, estimate.task, estimate.metric


def _estimates_for(floor: Floor, estimates: Sequence[Estimate]) -> Iterator[Estimate]:
    """A metric's name comes before a check's."""
    whole = [e for e in estimates if e.slice is None and _is_named(floor, e.metric)]
    yield from whole or (e for e in estimates if e.slice == f"{CHECK}={floor.check}")


def _outcome(held: Held, floor: Floor, options: Options) -> FloorOutcome:
    e, sign = held.estimate, -1 if floor.is_ceiling else 1
    end = e.high if floor.is_ceiling else e.low
    passed, needed = False, None
    value = None if held.is_open else e.value
    if value is not None and options.gate_by == "score":
        passed = sign * (value - floor.limit) >= -1e-12
    elif value is not None and end is not None:
        gap, reach = sign * (value - floor.limit), abs(value - end)
        if own := held.merits:
            reach = max(reach, own.mean - floors.cautious_limit(own.means, own.sizes, e.level))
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


def _items_needed(held: Held, floor: Floor, gap: float, reach: float) -> int | None:
    """More items do not settle what the seeds leave open."""
    e, merits = held.estimate, held.merits
    is_share = e.method == "Wilson" and math.isfinite(held.worst)
    if is_share and merits and set(merits.means.tolist()) <= {0, 1}:
        bar = abs(floor.limit - held.worst)
        return floors.items_to_clear(merits.mean, bar, e.level, defaults.POWER)
    if e.covers != "items":
        return None
    if merits:
        copies = floors.copies_to_clear(merits.means, merits.sizes, gap, e.level, defaults.POWER)
        return math.ceil(copies * e.n) if copies else None
    return floors.items_for_gap(e.n, gap, reach, e.level, defaults.POWER)


def _sentence(held: Held, floor: Floor, outcome: FloorOutcome) -> str:
    e, sign, by_score = held.estimate, -1 if floor.is_ceiling else 1, outcome.by == "score"
    good, bad = ("over", "under")[::sign]
    limit = f"the {'ceiling' if floor.is_ceiling else 'floor'} of {floor.limit:g}"
    end = e.high if floor.is_ceiling else e.low
    if e.value is None or (end is None and not by_score):
        return f"{row_name(e)}: {e.system} cannot be held to {limit}, as there is no interval."
    if held.is_open:
        lack = f"{count(held.unscored, 'item')} that it failed on are left out"
        return f"{row_name(e)}: {e.system} cannot be held to {limit} while {lack}."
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
        more = ", in more clusters" if e.clusters else ""
        take = f"At this score that would take about {outcome.items_needed:,}{more}."
    shows = f"Its {count(e.n, 'item')} cannot show that it is {good} {limit}{why}."
    return " ".join(filter(None, (f"{start}.", shows, take, "--gate-by score asks for less.")))
