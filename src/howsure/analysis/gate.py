"""The regression gate of `--fail-on`: whether any comparison should stop a merge."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

from howsure.analysis import multiplicity
from howsure.analysis.measurement_table import row_name
from howsure.core.errors import HowsureError, listing
from howsure.core.findings import Comparison, Estimate, Gate
from howsure.core.grouping import grouped
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.core.scores import Evidence, Scores
from howsure.core.task_names import under_task
from howsure.metrics.precomputed import UNNAMED_METRIC
from howsure.report.wording import Scale, adding_up, rounded_up

Standing = Literal["worse", "not worse", "open", "no interval"]
"""What is shown of a system against its baseline less the margin."""


def gate_of(
    estimates: Sequence[Estimate],
    comparisons: Sequence[Comparison],
    uncompared: Sequence[str],
    options: Options,
    evidence: Sequence[Evidence] = (),
) -> Gate:
    """The gate's outcome. `uncompared` says which tasks some system lacks: those are unproven.

    With the `evidence`, its sentences give differences in the unit of the result's text.
    """
    if not comparisons or options.fail_on is None:
        raise HowsureError("--fail-on needs a baseline and another system on the same task")
    # A metric with no name of its own goes by its column, as in the heading.
    columns = grouped((e for e in estimates if "column" in e.details), lambda e: e.place)
    titles = {}
    for place, group in columns.items():
        if place[1] == UNNAMED_METRIC and len({e.details["column"] for e in group}) == 1:
            titles[place] = group[0].details["column"]
    by_place = grouped(estimates, lambda e: e.place)
    scales = _scales(estimates, comparisons, evidence)
    failures, tolerated = [], []
    for c, standing in zip(comparisons, _standings(comparisons, options), strict=True):
        scale, is_failure = scales[c.place], _fails(c, standing, options)
        if is_failure and c.place in by_place:
            (c,) = adding_up([c], by_place[c.place], scale)
        named = _as_named(replace(c, metric=titles.get(c.place, c.metric)))
        if is_failure:
            failures.append(_failure(named, standing, scale) + _among_others(c, evidence, options))
        elif excuse := _tolerated(named, standing, scale):
            tolerated.append(excuse)
    if options.fail_on == "unproven":
        failures += uncompared
    if options.fail_on == "unproven" and not (options.until_decided or options.has_history):
        sizes = {(e.system, e.task, e.metric): e.n for e in estimates if e.slice is None}
        for c in comparisons:
            if c.main and c.paired and (absent := sizes[c.baseline, c.task, c.metric] - c.n):
                lack = f"{c.system} lacks {absent:,} of {c.baseline}'s items."
                failures.append(under_task(c.task, lack))
    return Gate(options.fail_on, tuple(failures), tolerated=tuple(tolerated))


def _scales(
    estimates: Sequence[Estimate], comparisons: Sequence[Comparison], evidence: Sequence[Evidence]
) -> dict[tuple[str, str], Scale]:
    """By task and metric. A suite's average has no evidence of its own, and is in points."""
    percent = {(e.task, e.metric.name): e.metric.percent for e in reversed(evidence)}
    scores = grouped(estimates, lambda e: e.place)
    return {
        place: Scale.of(scores.get(place, []), group, percent.get(place, bool(evidence)))
        for place, group in grouped(comparisons, lambda c: c.place).items()
    }


def _among_others(c: Comparison, evidence: Sequence[Evidence], options: Options) -> str:
    """With no `--baseline` all pairs are gated, which users of three systems seldom expect."""
    if options.baseline or not evidence or c.baseline in (c.system, first := evidence[0].system):
        return ""
    return f" --baseline {first} would leave this pair out."


def _standings(comparisons: Sequence[Comparison], options: Options) -> list[Standing]:
    """Each comparison's standing. `worse` is corrected as verdicts are, as any one fails a gate.

    `not worse` needs no correction. A gate passes only if every comparison is that, so a system
    that is worse on one passes no more often than it would on that one alone (Berger, 1982).
    """
    edge_p_values = list(map(_p_at_worse_edge, comparisons))
    losses = list(map(_p_of_loss, comparisons, edge_p_values))
    corrected = multiplicity.adjusted(losses, [c.family for c in comparisons], options).tolist()
    standings: list[Standing] = []
    for c, p_edge, p_adjusted in zip(comparisons, edge_p_values, corrected, strict=True):
        if c.value is None or math.isnan(p_edge):
            standings.append("no interval")
        elif _gain(c) < -(c.margin or 0.0):
            standings.append("worse" if p_adjusted < options.alpha else "open")
        else:
            standings.append("not worse" if p_edge < options.alpha else "open")
    return standings


def _p_at_worse_edge(c: Comparison) -> float:
    below, above = c.p_edges or (math.nan, math.nan)
    return below if c.higher_is_better else above


def _gain(c: Comparison) -> float:
    return (c.value or 0.0) * (1 if c.higher_is_better else -1)


def _p_of_loss(c: Comparison, at_edge: float) -> float:
    """The p-value of a loss. A margin never lowers it: a safe slice's would ease the others."""
    if math.isnan(at_edge) or not c.margin or _gain(c) < -c.margin:
        return at_edge
    return c.p if _gain(c) > 0 and c.p is not None else 1.0


def _fails(c: Comparison, standing: Standing, options: Options) -> bool:
    if options.fail_on == "unproven":
        return standing != "not worse"
    # A whole task has no interval when, say, a model has collapsed to one answer.
    return standing == "worse" or (standing == "no interval" and c.slice is None)


def failing(comparisons: Sequence[Comparison], options: Options) -> list[bool]:
    """Whether each would fail the gate. None does if there is no gate."""
    if options.fail_on is None:
        return [False] * len(comparisons)
    standings = zip(comparisons, _standings(comparisons, options), strict=True)
    return [_fails(c, standing, options) for c, standing in standings]


def assumed_directions(evidence: Sequence[Evidence], mend: str = "") -> Iterator[Note]:
    """Notes for metrics whose direction was guessed, as a gate is only as good as that guess."""
    assumed = [entry for entry in evidence if entry.metric.direction_assumed]
    for higher, group in grouped(assumed, lambda entry: entry.metric.higher_is_better).items():
        names = dict.fromkeys(map(_title, group))
        default_mend = "--higher-is-better or --lower-is-better"
        if any(isinstance(entry, Scores) and entry.shown for entry in group):  # a user's function
            default_mend = "howsure.metric(f, higher_is_better=...)"
        yield Note(
            "assumed-direction",
            f"{'Higher' if higher else 'Lower'} is taken to be better for {listing(names)}, as the "
            f"name does not settle it. {mend or default_mend} does.",
        )


def _title(entry: Evidence) -> str:
    """The column that the scores came from, unless it names the system; or else the metric."""
    column = entry.column
    return column.name if column and column.name != entry.system else entry.metric.name


def _as_named(c: Comparison) -> Comparison:
    """A comparison of two parts of the items, with its sides named for those parts."""
    if earlier := c.details.get("baseline_slice"):
        system = c.system if c.system == c.baseline else f"{c.system}'s lead over {c.baseline}"
        return replace(c, system=system, baseline=f"on {earlier}")
    return c


def _margin(margin: float, scale: Scale) -> str:
    """With all its digits, as it was chosen and not measured."""
    amount = f"{scale.factor * margin:.4g}"
    return f"{amount} point{'' if amount == '1' else 's'}" if scale.percent else amount


def _tolerated(c: Comparison, standing: Standing, scale: Scale) -> str | None:
    if not (c.margin and c.value and c.significant) or (c.value > 0) == c.higher_is_better:
        return None
    margin = f"within the margin of {_margin(c.margin, scale)}"
    why = f"but {margin}" if standing == "not worse" else f"but may be {margin}"
    return f"{row_name(c)}: {c.system} is worse than {c.baseline}, {why}, which is why it passed."


def _failure(c: Comparison, standing: Standing, scale: Scale) -> str:
    where = row_name(c)
    if standing == "no interval" and c.slice is None:
        return (
            f"{where}: {c.system} cannot be judged against {c.baseline}, as there is no interval."
        )
    if standing == "worse":
        low, high = sorted(abs(limit or 0.0) for limit in (c.low, c.high))
        loss = f"{scale.size(abs(c.value or 0.0))} {scale.limits(low, high)}"
        beyond = f", which is past the margin of {_margin(c.margin, scale)}" if c.margin else ""
        return f"{where}: {c.system} is worse than {c.baseline} by {loss}{beyond}."
    beyond = f" by more than {_margin(c.margin, scale)}" if c.margin else ""
    interval = "no interval" if standing == "no interval" else f"difference {scale.gap(c)}"
    return (
        f"{where}: the data are too few to show that {c.system} is not worse than "
        f"{c.baseline}{beyond}; {interval}, n = {c.n:,}.{_items_to_pass(c)}"
    )


def _items_to_pass(c: Comparison) -> str:
    """Settling a verdict passes the gate only if the gap is a gain."""
    if c.items_needed and _gain(c) > 0:
        needed = min(c.items_needed, c.items_for_margin or c.items_needed)
        if needed > c.n + 1:
            return f" At this gap, about {rounded_up(needed):,} items would do."
    elif c.items_for_margin and c.items_for_margin > c.n + 1:
        return f" If the two are equal, about {rounded_up(c.items_for_margin):,} items would do."
    return ""
