"""`--x`: the systems of each curve are compared among themselves, in all pairs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from howsure.analysis.leaderboards import TOO_GOOD
from howsure.analysis.limits import MOST_PAIRED_SYSTEMS
from howsure.analysis.method_notes import interval_notes
from howsure.core.errors import HowsureError, listing
from howsure.core.findings import Comparison, Estimate
from howsure.core.grouping import grouped
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.core.scores import Evidence, Scores, Summary
from howsure.curves.curve import Curve, CurvePoint, Verdicts, plateau_of, point_by_point
from howsure.curves.positions import Position, positions_of
from howsure.curves.section import CurvesSection
from howsure.metrics.direction import is_cost
from howsure.report.page import FEW
from howsure.report.result import Result

Analyse = Callable[[Sequence[Evidence], Options, Sequence[Note]], Result]


def with_curves(
    evidence: Sequence[Evidence], options: Options, notes: Sequence[Note], analyse: Analyse
) -> Result:
    """The systems are also compared across curves only for a baseline, a gate or slices."""
    x = str(options.x)
    evidence = _with_x_last(evidence, x)
    is_measured = any(entry.metric.name == x for entry in evidence)
    positions = {e.system: Position("", 0.0) for e in evidence}
    if not is_measured:
        positions, assumptions = positions_of(evidence, x)
        notes = [*notes, *assumptions]
    by_series = grouped(evidence, lambda entry: _series(positions[entry.system]))
    is_trade_off = is_measured or (is_cost(x) and by_series.keys() <= {"", None})
    among_themselves = replace(options.ungated, baseline=None, by=())
    results, curves = [], list[Curve]()
    for series, group in by_series.items():
        if len({entry.system for entry in group}) > MOST_PAIRED_SYSTEMS:
            raise HowsureError(f"a curve has at most {MOST_PAIRED_SYSTEMS} points; give fewer")
        in_order = sorted(group, key=lambda entry: positions[entry.system].x or 0.0)
        result = analyse(in_order, among_themselves, ())
        if not is_trade_off:
            whole = [c for c in result.comparisons if c.slice is None]
            result = replace(result, comparisons=tuple(point_by_point(whole, options)))
        results.append(result)
        if series is not None:
            curves += _curves(result, x, series, positions, is_trade_off=is_trade_off)
    drawn = {point.system for curve in curves for point in curve.points}
    if len(drawn) < 2:
        raise HowsureError(f"--x {x} needs two or more systems with both a score and their {x}")
    if others := [system for system in positions if system not in drawn]:
        notes = [
            *notes,
            Note("not-on-curve", f"With no {x}, and so on no curve: {listing(others)}."),
        ]
    is_compared = options != among_themselves
    section = CurvesSection(curves=curves, is_compared=is_compared)
    if is_compared:
        return analyse(evidence, options, notes).with_sections(section)
    return Result(
        estimates=tuple(e for result in results for e in result.estimates),
        comparisons=tuple(_telling([c for r in results for c in r.comparisons], curves)),
        notes=(*notes, *_said_once(results, options)),
        evidence=tuple(evidence),
        sections=(section,),
    )


def _series(position: Position) -> str | None:
    return None if position.x is None else position.series


def _with_x_last(evidence: Sequence[Evidence], x: str) -> list[Evidence]:
    """So that it is no main metric. Where a table gives one number for it, that is a position."""
    stated = {
        (e.system, e.task): e.value
        for e in evidence
        if isinstance(e, Summary) and e.metric.name == x
    }
    scores = [
        replace(e, position=stated.get((e.system, e.task), e.position))
        for e in evidence
        if e.metric.name != x
    ]
    if not scores:
        raise HowsureError(f"--x {x} needs a score to set against it; name one with --metric")
    return [*scores, *(e for e in evidence if e.metric.name == x and isinstance(e, Scores))]


def _curves(
    result: Result, x: str, series: str, positions: Mapping[str, Position], *, is_trade_off: bool
) -> Iterator[Curve]:
    """One for each task and metric."""
    estimates = grouped((e for e in result.estimates if e.slice is None), lambda e: e.place)
    tested = grouped((c for c in result.comparisons if c.slice is None), lambda c: c.place)
    stated = {(e.system, e.task): e.position for e in result.evidence if e.position is not None}
    is_measured = any(metric == x for _, metric in estimates)
    for (task, metric), group in estimates.items():
        costs = {e.system: e for e in estimates.get((task, x), ())}
        xs = {e.system: stated.get((e.system, task), positions[e.system].x) for e in group}
        if is_measured:
            xs = {system: cost.value for system, cost in costs.items()}
        points = [
            _point(e, at, e.value, costs.get(e.system))
            for e in group
            if (at := xs.get(e.system)) is not None and e.value is not None
        ]
        if metric == x or not points:
            continue
        points.sort(key=lambda point: point.x)
        comparisons = tested.get((task, metric), [])
        verdicts = Verdicts(comparisons)
        if is_trade_off:
            on_cost = Verdicts(tested.get((task, x), [])) if is_measured else None
            points = [
                replace(p, frontier=not _is_beaten(p, points, verdicts, on_cost)) for p in points
            ]
        plateau, is_tested = plateau_of(points, verdicts)
        yield Curve(
            x=x,
            series=series,
            task=task,
            metric=metric,
            points=points,
            plateau=plateau,
            tested=is_tested,
            paired=all(c.paired for c in comparisons),
        )


def _point(e: Estimate, x: float, value: float, cost: Estimate | None) -> CurvePoint:
    point = CurvePoint(system=e.system, x=x, value=value, low=e.low, high=e.high, n=e.n)
    return replace(point, x_low=cost.low, x_high=cost.high) if cost else point


def _is_beaten(
    point: CurvePoint, points: Sequence[CurvePoint], on_score: Verdicts, on_cost: Verdicts | None
) -> bool:
    """A cost that is stated, and not measured, is taken as it is."""
    return any(
        on_score.beats(other.system, point.system)
        and (on_cost.beats(other.system, point.system) if on_cost else other.x < point.x)
        for other in points
    )


def _telling(comparisons: Sequence[Comparison], curves: Sequence[Curve]) -> Sequence[Comparison]:
    """Those with a curve's plateau, and with the point before it, which show the last gain."""
    if curves[0].is_trade_off:
        return comparisons
    kept = set()
    for curve in curves:
        end = curve.plateau.x if curve.plateau else curve.points[-1].x
        before = [point.system for point in curve.points if point.x < end][-1:]
        plateau = [curve.plateau.system] if curve.plateau else []
        kept |= {(curve.task, curve.metric, system) for system in (*before, *plateau)}
    return [c for c in comparisons if (*c.place, c.baseline) in kept]


def _said_once(results: Sequence[Result], options: Options) -> list[Note]:
    """The curves' notes, without a list of systems for each of them."""
    notes = [part for r in results for note in r.notes for part in note.parts or (note,)]
    if len(tops := [note for note in notes if note.code == "selected-best"]) > FEW:
        tops = [Note("selected-best", f"{TOO_GOOD}, on each curve where it matters.")]
    estimates = [e for result in results for e in result.estimates]
    undefined = [
        note for note in interval_notes(estimates, (), options) if note.code == "undefined"
    ]
    others = [note for note in notes if note.code not in ("selected-best", "undefined")]
    return [*others, *undefined, *tops]
