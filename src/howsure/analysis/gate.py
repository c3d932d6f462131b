"""`--fail-on`: whether any comparison should stop a merge."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

from howsure.analysis import families
from howsure.core.errors import HowsureError, listing
from howsure.core.findings import Comparison, Estimate, Gate
from howsure.core.grouping import grouped
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.core.scores import Evidence, Scores
from howsure.metrics.given import UNNAMED_METRIC

Standing = Literal["worse", "not worse", "open", "no interval"]
"""What is shown of a system against its baseline less the margin."""


def gate_of(
    estimates: Sequence[Estimate],
    comparisons: Sequence[Comparison],
    uncompared: Sequence[str],
    options: Options,
) -> Gate:
    """`uncompared` says which tasks some system lacks. Nothing is proven of what is left out."""
    if not comparisons or options.fail_on is None:
        raise HowsureError("--fail-on needs a baseline and another system on the same task")
    # A metric with no name of its own goes by its column, as in the heading.
    columns = grouped((e for e in estimates if "column" in e.details), lambda e: e.place)
    titles = {
        place: own[0].details["column"]
        for place, own in columns.items()
        if place[1] == UNNAMED_METRIC and len({e.details["column"] for e in own}) == 1
    }
    titled = [replace(c, metric=titles.get(c.place, c.metric)) for c in comparisons]
    failures, tolerated = [], []
    for c, standing in zip(map(_as_named, titled), standings(comparisons, options), strict=True):
        if fails(c, standing, options):
            failures.append(_failure(c, standing))
        elif excuse := _tolerated(c, standing):
            tolerated.append(excuse)
    if options.fail_on == "unproven":
        sizes = {(e.system, e.task, e.metric): e.n for e in estimates if e.slice is None}
        failures += uncompared
        for c in () if options.until_decided else comparisons:
            if c.main and c.paired and (lacks := sizes[c.baseline, c.task, c.metric] - c.n):
                failures.append(f"{c.task}: {c.system} lacks {lacks:,} of {c.baseline}'s items.")
    return Gate(options.fail_on, tuple(failures), tolerated=tuple(tolerated))


def standings(comparisons: Sequence[Comparison], options: Options) -> list[Standing]:
    """`worse` is corrected as the verdicts are, since any one of them fails a gate.

    `not worse` needs no correction. A gate passes only if every comparison is that, so a system
    that is worse on one passes no more often than it would on that one alone (Berger, 1982).
    """
    p = [c.p_edges[not c.higher_is_better] if c.p_edges else math.nan for c in comparisons]
    losses = list(map(_p_of_loss, comparisons, p))
    corrected = families.adjusted(losses, [c.family for c in comparisons], options).tolist()
    found: list[Standing] = []
    for c, own, adjusted in zip(comparisons, p, corrected, strict=True):
        if c.value is None or math.isnan(own):
            found.append("no interval")
        elif _gain(c) < -(c.margin or 0.0):
            found.append("worse" if adjusted < options.alpha else "open")
        else:
            found.append("not worse" if own < options.alpha else "open")
    return found


def _gain(c: Comparison) -> float:
    return (c.value or 0.0) * (1 if c.higher_is_better else -1)


def _p_of_loss(c: Comparison, at_edge: float) -> float:
    """Never less than without a margin, where the small p of a safe slice would ease the rest."""
    if math.isnan(at_edge) or not c.margin or _gain(c) < -c.margin:
        return at_edge
    return c.p if _gain(c) > 0 and c.p is not None else 1.0


def fails(c: Comparison, standing: Standing, options: Options) -> bool:
    if options.fail_on == "unproven":
        return standing != "not worse"
    # A whole task has no interval when, say, a model has collapsed to one answer.
    return standing == "worse" or (standing == "no interval" and c.slice is None)


def failing(comparisons: Sequence[Comparison], options: Options) -> list[bool]:
    """Whether each would fail the gate. None does if there is no gate."""
    if options.fail_on is None:
        return [False] * len(comparisons)
    each = zip(comparisons, standings(comparisons, options), strict=True)
    return [fails(c, standing, options) for c, standing in each]


def assumed_directions(evidence: Sequence[Evidence], mend: str = "") -> Iterator[Note]:
    """A gate or a claim on a direction that nothing settled is only as good as that guess."""
    assumed = [entry for entry in evidence if entry.metric.direction_assumed]
    for higher, own in grouped(assumed, lambda entry: entry.metric.higher_is_better).items():
        names = dict.fromkeys(
            e.column.name if e.column and e.column.name != e.system else e.metric.name for e in own
        )
        usual = "--higher-is-better or --lower-is-better"
        if any(isinstance(entry, Scores) and entry.shown for entry in own):  # a user's function
            usual = "howsure.metric(f, higher_is_better=...)"
        yield Note(
            "assumed-direction",
            f"{'Higher' if higher else 'Lower'} is taken to be better for {listing(names)}, as the "
            f"name does not settle it. {mend or usual} does.",
        )


def _as_named(c: Comparison) -> Comparison:
    """A change from one part of the items to another has those for its two sides."""
    if earlier := c.details.get("baseline_slice"):
        who = c.system if c.system == c.baseline else f"{c.system}'s lead over {c.baseline}"
        return replace(c, system=who, baseline=f"on {earlier}")
    return c


def _where(c: Comparison) -> str:
    return ", ".join(filter(None, (c.task, c.metric, c.slice)))


def _tolerated(c: Comparison, standing: Standing) -> str | None:
    if not (c.margin and c.value and c.significant) or (c.value > 0) == c.higher_is_better:
        return None
    margin = f"within the margin of {c.margin:.4g}"
    why = f"but {margin}" if standing == "not worse" else f"but may be {margin}"
    return f"{_where(c)}: {c.system} is worse than {c.baseline}, {why}, which is why it passed."


def _failure(c: Comparison, standing: Standing) -> str:
    where, beyond = _where(c), f" by more than {c.margin:.4g}" if c.margin else ""
    if standing == "no interval" and c.slice is None:
        return (
            f"{where}: {c.system} cannot be judged against {c.baseline}, as there is no interval."
        )
    interval = "no interval"
    if standing != "no interval":
        interval = f"difference {c.value:+.4g} [{c.low:.4g}, {c.high:.4g}]"
    if standing == "worse":
        return f"{where}: {c.system} is worse than {c.baseline}{beyond}; {interval}."
    return (
        f"{where}: the data are too few to show that {c.system} is not worse than "
        f"{c.baseline}{beyond}; {interval}, n = {c.n:,}."
    )
