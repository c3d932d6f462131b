"""`--fail-on`: whether any comparison should stop a merge."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from howsure.core.errors import HowsureError, listing
from howsure.core.findings import Comparison, Estimate, Gate
from howsure.core.grouping import grouped
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.core.scores import Evidence, Scores
from howsure.metrics.given import UNNAMED_METRIC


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
    for c in map(_as_named, titled):
        if failure := _failure(c, options.fail_on):
            failures.append(failure)
        elif excuse := _tolerated(c):
            tolerated.append(excuse)
    if options.fail_on == "unproven":
        sizes = {(e.system, e.task, e.metric): e.n for e in estimates if e.slice is None}
        failures += uncompared
        for c in () if options.until_decided else comparisons:
            if c.main and c.paired and (lacks := sizes[c.baseline, c.task, c.metric] - c.n):
                failures.append(f"{c.task}: {c.system} lacks {lacks:,} of {c.baseline}'s items.")
    return Gate(options.fail_on, tuple(failures), tolerated=tuple(tolerated))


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


def _worst_and_best(c: Comparison) -> tuple[float, float] | None:
    """The ends of the interval, as gains over the baseline."""
    if c.low is None or c.high is None:
        return None
    return (c.low, c.high) if c.higher_is_better else (-c.high, -c.low)


def _tolerated(c: Comparison) -> str | None:
    if not c.margin or not (ends := _worst_and_best(c)):
        return None
    worst, best = ends
    if best >= 0:
        return None
    margin = f"within the margin of {c.margin:.4g}"
    why = f"but {margin}" if worst > -c.margin else f"but may be {margin}"
    return f"{_where(c)}: {c.system} is worse than {c.baseline}, {why}, which is why it passed."


def _failure(c: Comparison, fail_on: str) -> str | None:
    where, margin = _where(c), c.margin or 0.0
    beyond = f" by more than {margin:.4g}" if margin else ""
    interval = "no interval"
    if ends := _worst_and_best(c):
        worst, best = ends
        interval = f"difference {c.value:+.4g} [{c.low:.4g}, {c.high:.4g}]"
        if best < -margin:
            return f"{where}: {c.system} is worse than {c.baseline}{beyond}; {interval}."
        if worst > -margin:
            return None
    elif c.slice is None:  # as when a model has collapsed to one answer
        return (
            f"{where}: {c.system} cannot be judged against {c.baseline}, as there is no interval."
        )
    if fail_on == "worse":
        return None
    return (
        f"{where}: the data are too few to show that {c.system} is not worse than "
        f"{c.baseline}{beyond}; {interval}, n = {c.n:,}."
    )
