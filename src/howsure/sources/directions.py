"""Whether higher is better for each metric, from the user's flags and from the sources."""

from collections.abc import Sequence
from dataclasses import replace

from howsure.core.errors import HowsureError
from howsure.core.grouping import grouped
from howsure.core.scores import Evidence
from howsure.metrics.precomputed import is_fraction


def stated_direction(*, lower_is_better: bool, higher_is_better: bool) -> bool | None:
    """Whether the flags say that higher is better; None if they say nothing."""
    if lower_is_better and higher_is_better:
        raise HowsureError("pass --lower-is-better or --higher-is-better, not both")
    if higher_is_better:
        return True
    return False if lower_is_better else None


def with_directions(evidence: Sequence[Evidence], higher_is_better: bool | None) -> list[Evidence]:
    """The evidence with one direction a metric: a source that knows it settles it for the rest."""
    if higher_is_better is not None:
        evidence = _as_stated(evidence, higher_is_better)
    settled = {}
    for place, group in grouped(evidence, lambda e: (e.task, e.metric.name)).items():
        known = {e.metric.higher_is_better: e for e in group if not e.metric.direction_assumed}
        if len(known) > 1:
            up, down = (f"{known[s].system}'s {_measure(known[s])}" for s in (True, False))
            raise HowsureError(
                f"higher is better for {up}, and lower for {down}, so they are not one metric; "
                "name the columns to compare with --column score=NAME or --metric"
            )
        settled[place] = next(iter(known), None)
    return [_with_direction(e, settled[e.task, e.metric.name]) for e in evidence]


def _as_stated(evidence: Sequence[Evidence], higher: bool) -> list[Evidence]:
    """Apply the flag to metrics whose direction is open; if none is, it overrules the names."""
    metrics = [e.metric for e in evidence if not is_fraction(e.metric.name)]
    if not (metrics or higher):
        raise HowsureError(
            f"higher is better for {evidence[0].metric.name}; leave out --lower-is-better"
        )
    fitting = [m for m in metrics if m.direction_assumed or m.higher_is_better == higher]
    names = {metric.name for metric in fitting or metrics}
    return [_with_direction(e, higher if e.metric.name in names else None) for e in evidence]


def _with_direction(entry: Evidence, higher: bool | None) -> Evidence:
    if higher is None:
        return entry
    metric = replace(entry.metric, higher_is_better=higher, direction_assumed=False)
    return replace(entry, metric=metric)


def _measure(entry: Evidence) -> str:
    return entry.column.name if entry.column else entry.metric.name
